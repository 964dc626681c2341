"""A bursty CPU hog. It spins and rests for 50 ms to 1 s each, until its input is closed."""

import random
import select
import sys
import time

rng = random.Random(sys.argv[1])
while not select.select([sys.stdin], [], [], rng.uniform(0.05, 1))[0]:
    until = time.monotonic() + rng.uniform(0.05, 1)
    while time.monotonic() < until:
        pass
