"""Measuring how much CPU other programs use while a system is timed."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from asrbench.results.log import SampleLog
from asrbench.results.records import CpuUse
from asrbench.runner.cgroups import cpu_quota

#: A record covers about this long. The kernel's counters are too coarse for under SHORTEST_S.
WINDOW_S, SHORTEST_S = 10, 0.25


class CpuCounters(NamedTuple):
    """The CPU's counters at one moment."""

    at: float
    cores: float
    #: CPU time spent on those cores, by anyone.
    busy_s: float
    #: By process id, the CPU time of this process and all below it.
    own_s: dict[int, float]


class CpuMeter:
    """Logs `CpuUse` records. It reads counters between calls, and never runs during one."""

    def __init__(self, log: SampleLog) -> None:
        self._log = log
        self._since: CpuCounters | None = None
        self._timed_s = 0.0

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Goes around a timed call on this machine."""
        if self._since and time.monotonic() - self._since.at >= WINDOW_S:
            self.pause()
        self._since = self._since or read()
        began = time.monotonic()
        yield
        self._timed_s += time.monotonic() - began

    def pause(self) -> None:
        """A worker is about to end, or a service, which may be on this machine, to be called."""
        then, timed_s = self._since, self._timed_s
        self._since, self._timed_s = None, 0.0
        if not then or time.monotonic() - then.at < SHORTEST_S:
            return
        now = read()
        seconds, busy_s = now.at - then.at, now.busy_s - then.busy_s
        if then.own_s.keys() <= now.own_s.keys():  # or one of ours took its time with it
            own_s = sum(now.own_s.values()) - sum(then.own_s.values())
            self._log.append(
                CpuUse(
                    at=time.time(),
                    seconds=round(seconds, 3),
                    timed_s=round(timed_s, 3),
                    cores=now.cores,
                    own_cores=round(own_s / seconds, 2),
                    other_cores=round(max(busy_s - own_s, 0) / seconds, 2),
                )
            )


def read() -> CpuCounters:
    this, own_s = psutil.Process(), {}
    for process in this, *this.children(recursive=True):
        with suppress(psutil.Error):
            own_s[process.pid] = sum(process.cpu_times()[:4])
    times = psutil.cpu_times(percpu=True)
    if sys.platform == "linux":
        allowed = os.sched_getaffinity(0)
        times = [core for index, core in enumerate(times) if index in allowed]
    quota = cpu_quota()
    if quota and quota.cores < len(times) and (used_s := quota.used_s()):
        return CpuCounters(time.monotonic(), quota.cores, used_s, own_s)
    # What the hypervisor gave to other machines counts as other programs' time.
    busy_s = sum(c.user + c.nice + c.system + getattr(c, "steal", 0) for c in times)
    return CpuCounters(time.monotonic(), len(times), busy_s, own_s)
