"""Running both sides on one thread where other programs leave no room for more.

An engine's threads wait for each other, so one that has lost its CPU holds up all of them: calls
take many times as long, and by chance. A lone thread's waits are known, and are left out.
"""

import time
from collections.abc import Sequence

from asrbench.gate.matchups import Matchup
from asrbench.runner import neighbours

#: Other programs are watched for this long, which spans a bursty one's rests.
WATCH_S = 2
#: Less than this many cores is the machine's own housekeeping.
IDLE_CORES = 0.15


def crowded(
    matchups: Sequence[Matchup], since: neighbours.CpuCounters, has_gpu: bool
) -> list[Matchup]:
    """Those that leave `threads` to their engines, if the CPU has been too busy for that."""
    free = [
        matchup
        for matchup in matchups
        if all(
            side.system.threads is None and (side.system.device == "cpu" or not has_gpu)
            for side in (matchup.baseline, matchup.candidate)
        )
    ]
    others = other_cores(since) if free else 0
    return free if others >= IDLE_CORES and since.cores - others < max(2, since.cores / 2) else []


def other_cores(since: neighbours.CpuCounters) -> float:
    time.sleep(max(since.at + WATCH_S - time.monotonic(), 0))
    now = neighbours.read()
    own_s = sum(now.own_s.values()) - sum(since.own_s.values())
    return (now.busy_s - since.busy_s - own_s) / (now.at - since.at)
