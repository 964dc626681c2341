"""How long other programs kept a worker off the CPU. Only Linux tells."""

import resource
import threading
import time
from pathlib import Path
from typing import NamedTuple

THREAD = Path("/proc/thread-self")
#: Reading two clocks one after the other makes them disagree by up to this.
CLOCK_SLACK_S = 50e-6


class Usage(NamedTuple):
    at: float
    #: Time that this thread was ready to run, and was not running.
    queued_s: float
    #: CPU time of the worker's other threads, and of the programs that it ran.
    helpers_s: float


def usage() -> Usage | None:
    """None if the kernel does not say, or if a program that the worker started is still alive."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    helpers_s = time.process_time() - time.thread_time() + children.ru_utime + children.ru_stime
    try:
        if (THREAD / "children").read_bytes():
            return None
        while True:  # until no wait falls between reading the counter and reading the clock
            queued_s, at = _queued_s(), time.perf_counter()
            if queued_s == _queued_s():
                return Usage(at, queued_s, helpers_s)
    except OSError:
        return None


def queued_since(before: Usage | None, timed_s: float) -> float | None:
    """The wait for a CPU within a timed span, if one thread ran and so cannot have caused it."""
    now = usage()
    if not before or not now or (queued_s := _between(before, now)) is None:
        return None
    untimed_s = now.at - before.at - timed_s  # all of this may have been waiting
    return round(max(queued_s - untimed_s, 0), 9)


class UncontendedClock:
    """`time.perf_counter`, except that it stands still while this thread waits for a CPU."""

    def __init__(self) -> None:
        self._thread, self._last, self._left_out = threading.get_ident(), usage(), 0.0

    def __call__(self) -> float:
        now = None
        if threading.get_ident() == self._thread:
            now = usage()
            if self._last and now:
                self._left_out += _between(self._last, now) or 0
            self._last = now
        return (now.at if now else time.perf_counter()) - self._left_out


def _between(before: Usage, now: Usage) -> float | None:
    alone = abs(now.helpers_s - before.helpers_s) <= CLOCK_SLACK_S
    return now.queued_s - before.queued_s if alone else None


def _queued_s() -> float:
    return int((THREAD / "schedstat").read_bytes().split()[1]) / 1e9
