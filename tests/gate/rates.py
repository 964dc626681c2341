"""How often whole simulated gates are right: `python -m tests.gate.rates ENGINE [TRIALS]`.

`slow` costs about what whisper-tiny does on one core, so few calls fit in the time limit. `quick`
costs what the elastic model does on an overloaded machine, and its calls are as noisy.
"""

import sys
from collections import Counter
from statistics import median

import numpy as np

from tests.gate.simulated import Engine, Machine, corpus, simulate

#: 40 clips, in the four bands.
CLIPS = corpus(np.r_[1.8:2.9:11j, 3.5:9.5:15j, 11:26:13j, 34].round(1))
#: A call's seconds by those of its audio; the seconds to load; and the machine.
ENGINES = {
    "slow": (lambda d: 0.4 + 0.08 * d, 8, {"luck": 0.005, "jitter": 0.02, "hiccups": 0.02}),
    "quick": (lambda d: 0.03 + 0.012 * d, 12, {"luck": 0.01, "jitter": 0.06}),
}
#: The candidate's time over the baseline's, by the call.
CASES = {
    "identical": lambda call: 1,
    "5% slower in one band": lambda call: 1.05 if 10 < call.d <= 30 else 1,
    "5% slower in every band": lambda call: 1.05,
    "10% slower on average, in stalls": lambda call: 2 if call.rng.random() < 0.1 else 1,
    "20% slower": lambda call: 1.2,
}


def gate(engine, factor, seed):
    seconds, load_s, noise = ENGINES[engine]
    old, new = (
        Engine(lambda call, f=f: seconds(call.d) * f(call), load_s=load_s, discarded_s=seconds)
        for f in (CASES["identical"], factor)
    )
    return simulate(CLIPS, old, new, Machine(**noise), seed)


if __name__ == "__main__":
    trials = int(sys.argv[2]) if sys.argv[2:] else 200
    for name, factor in CASES.items():
        gates = (gate(sys.argv[1], factor, seed) for seed in range(trials))
        verdicts, times = zip(*((ran.verdict, ran.seconds) for ran in gates), strict=True)
        took = f"median {median(times):.0f} s, max {max(times):.0f}"
        print(f"{name}: {dict(Counter(verdicts))}; {took}")
