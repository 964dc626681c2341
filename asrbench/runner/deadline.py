"""A run's time limit, and the slices of it that each step is given."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class OutOfTime(Exception):
    """A wait was broken off for the time limit. A worker that was waited for has been killed."""


class Deadline:
    """When work should end, and when it is broken off. With no `limit_s` it allows everything."""

    def __init__(
        self, limit_s: float | None = None, now: Callable[[], float] = time.monotonic
    ) -> None:
        self.limit_s, self.now = limit_s, now
        self.began = now()
        #: How often work has been turned down or broken off.
        self.refusals = 0
        self._end = self._cutoff = math.inf

    @property
    def limited(self) -> bool:
        return self.limit_s is not None

    def to_limit_s(self) -> float:
        return self.began + (self.limit_s or math.inf) - self.now()

    def left_s(self) -> float:
        """Of the current slice."""
        return self._end - self.now()

    def allows(self, seconds: float, overrun: bool = False) -> bool:
        """Whether work of this length fits in the slice or, with `overrun`, before its cutoff.

        Ask only of work that is wanted.
        """
        fits = seconds < (self._cutoff - self.now() if overrun else self.left_s())
        self.refusals += not fits
        return fits

    @contextmanager
    def within(self, seconds: float, cutoff_s: float = math.inf) -> Iterator[None]:
        """A slice of the current one. A wait that is still going after `cutoff_s` is broken off."""
        outer, now = (self._end, self._cutoff), self.now()
        self._end, self._cutoff = min(self._end, now + seconds), min(self._cutoff, now + cutoff_s)
        try:
            yield
        finally:
            self._end, self._cutoff = outer

    def capped(self, timeout_s: float) -> float:
        """A wait that ends by the cutoff."""
        return max(min(timeout_s, self._cutoff - self.now()), 0)

    def sleep(self, seconds: float) -> None:
        if self.capped(seconds) < seconds:
            raise OutOfTime
        time.sleep(seconds)
