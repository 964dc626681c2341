"""How often whole simulated gates are right: `python -m tests.gate.rates [TRIALS [JITTER]]`.

The engine costs what whisper-tiny does on a slow CPU, so that few calls fit in the time limit.
"""

import sys
from collections import Counter
from statistics import median

import numpy as np

from tests.gate.simulated import Engine, Machine, corpus, simulate

#: 40 clips, in the four bands.
CLIPS = corpus(np.r_[1.8:2.9:11j, 3.5:9.5:15j, 11:26:13j, 34].round(1))
#: The candidate's time over the baseline's, by the call.
CASES = {
    "identical": lambda call: 1,
    "5% slower in one band": lambda call: 1.05 if 10 < call.d <= 30 else 1,
    "5% slower in every band": lambda call: 1.05,
    "10% slower on average, in stalls": lambda call: 2 if call.rng.random() < 0.1 else 1,
    "20% slower": lambda call: 1.2,
}


def seconds(audio_s):
    return 0.4 + 0.08 * audio_s


def gate(factor, seed, jitter):
    old, new = (
        Engine(lambda call, f=f: seconds(call.d) * f(call), load_s=8, discarded_s=seconds)
        for f in (CASES["identical"], factor)
    )
    machine = Machine(luck=0.005, jitter=jitter, hiccups=0.02)
    return simulate(CLIPS, old, new, machine, seed)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 200
    jitter = float(sys.argv[2]) if sys.argv[2:] else 0.02
    for name, factor in CASES.items():
        gates = (gate(factor, seed, jitter) for seed in range(trials))
        verdicts, times = zip(*((ran.verdict, ran.seconds) for ran in gates), strict=True)
        took = f"median {median(times):.0f} s, max {max(times):.0f}"
        print(f"{name}: {dict(Counter(verdicts))}; {took}")
