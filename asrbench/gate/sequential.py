"""Intervals that stay valid however often the gate looks at them.

Each look is a Student t interval, and the looks share one error rate between them. A regression
in any metric fails the gate, so the lower bounds also share it between the metrics. A pass needs
every metric to pass, so the upper bounds need not. They keep part of it for the last look, which
the time limit sets: spread over endless looks, it would leave too little for the one that counts.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asrbench import student

#: The chance of a regression verdict if no metric is past its margin, and the chance of a pass
#: if one is.
ERROR_RATE = 0.05
#: For a pass: the share of it that the looks on the way spend, and the error of the last one.
INTERIM_SHARE, LAST_ERROR = 0.4, ERROR_RATE / 3
MIN_BLOCKS = 3
#: No pass rests on fewer calls. What affects one in ten shows among 30, 96% of the time.
MIN_CALLS = 30
#: A change that this many blocks would not settle is too close to its margin.
MOST_BLOCKS = 300
#: The time that a gate asks for is enough four times in five: so many standard errors to spare.
SPARE_ERRORS = 0.84

Decision = Literal["pass", "regression", "inconclusive"]


class Look(NamedTuple):
    """What sets the error of a look at the evidence, besides the number of blocks."""

    #: How many share the chance of a false regression.
    metrics: int = 1
    #: There is no time for another block. A gate has one such look at most.
    last: bool = False


class Bounds(NamedTuple):
    """An estimate of how much worse the candidate is. Unknown bounds are infinite."""

    value: float
    low: float = -math.inf
    high: float = math.inf

    def decide(self, allowed: float) -> Decision:
        if self.low > allowed:
            return "regression"
        return "pass" if self.high < allowed or self.high <= 0 else "inconclusive"

    def times(self, factor: float) -> "Bounds":
        return Bounds(*(factor * end for end in self))

    def plus(self, other: "Bounds") -> "Bounds":
        """The sum with an independent estimate."""
        value = self.value + other.value
        below = math.hypot(self.value - self.low, other.value - other.low)
        above = math.hypot(self.high - self.value, other.high - other.value)
        return Bounds(value, value - below, value + above)


class Estimate(NamedTuple):
    """Bounds on the change, and the figure of each side."""

    bounds: Bounds
    baseline: float
    candidate: float


def error_at(blocks: int) -> float:
    """The part of ERROR_RATE that the look after this block spends. The parts sum to it."""
    return ERROR_RATE * (MIN_BLOCKS - 1) / (blocks * (blocks - 1))


def around(value: float, error: float, freedom: float, blocks: int, look: Look) -> Bounds:
    """Bounds from a standard error, at the look after `blocks` blocks."""
    if blocks < MIN_BLOCKS:
        return Bounds(value)
    spent = error_at(blocks)
    rates = spent / look.metrics, LAST_ERROR if look.last else INTERIM_SHARE * spent
    below, above = (student.reach(error, max(freedom, 1), rate) for rate in rates)
    return Bounds(value, value - below, value + above)


def mean_bounds(per_block: ArrayLike, look: Look) -> Bounds:
    """Bounds on the mean of one difference from each block."""
    values = np.asarray(per_block, dtype=float)
    blocks = len(values)
    error = values.std(ddof=1) / math.sqrt(blocks) if blocks > 1 else 0
    return around(float(values.mean()), error, blocks - 1, blocks, look)


def ratio_bounds(per_block: ArrayLike, look: Look) -> Bounds:
    """Bounds, in percent, on the ratio of one (baseline, candidate) figure from each block."""
    logs = mean_bounds(student.log_ratio(*np.asarray(per_block, dtype=float).T), look)
    return Bounds(*(student.percent(end) if math.isfinite(end) else end for end in logs))


def blocks_to_settle(bounds: Bounds, allowed: float, blocks: int, look: Look) -> int | None:
    """About how many more blocks like these would decide. None if no likely number would."""
    if not math.isfinite(bounds.low):
        return max(MIN_BLOCKS - blocks, 1)
    end = 2 if bounds.value < allowed else 1

    def reach(count: int, look: Look) -> float:
        return abs(around(0, 1 / math.sqrt(count), count - 1, count, look)[end])

    spread = abs(bounds[end] - bounds.value) / reach(max(blocks, MIN_BLOCKS), look)
    # A change that may well be none is not held to where it happens to lie.
    gap = max(abs(allowed - bounds.value), allowed / 2 * (bounds.low < 0))
    counts = range(max(blocks + 1, MIN_BLOCKS), MOST_BLOCKS)
    last = look._replace(last=True)
    enough = (n for n in counts if spread * (reach(n, last) + SPARE_ERRORS / math.sqrt(n)) < gap)
    return next((count - blocks for count in enough), None)
