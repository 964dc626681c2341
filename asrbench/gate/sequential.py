"""Intervals that stay valid however often the gate looks at them.

Each look is a Student t interval, and the looks share one error rate between them. A regression
in any metric fails the gate, so the lower bounds also share it between the metrics. A pass needs
every metric to pass, so the upper bounds need not.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

#: The chance of a regression verdict if no metric is past its margin, and the chance of a pass
#: if one is.
ERROR_RATE = 0.05
MIN_BLOCKS = 3
#: No pass rests on fewer calls or clips. What affects one in ten shows among 30, 96% of the time.
MIN_SAMPLES = 30

Decision = Literal["pass", "regression", "inconclusive"]


class Bounds(NamedTuple):
    """An estimate of how much worse the candidate is. Unknown bounds are infinite."""

    value: float
    low: float = -math.inf
    high: float = math.inf

    def decide(self, allowed: float) -> Decision:
        if self.low > allowed:
            return "regression"
        return "pass" if self.high < allowed or self.high <= 0 else "inconclusive"


def error_at(blocks: int) -> float:
    """The part of ERROR_RATE that the look after this block spends. The parts sum to it."""
    return ERROR_RATE * (MIN_BLOCKS - 1) / (blocks * (blocks - 1))


def _around(value: float, error: float, freedom: int, blocks: int, metrics: int) -> Bounds:
    below, above = -stdtrit(freedom, [error_at(blocks) / metrics, error_at(blocks)]) * error
    return Bounds(value, value - float(below), value + float(above))


def mean_bounds(per_block: ArrayLike, metrics: int) -> Bounds:
    """Bounds on the mean of one difference from each block."""
    values = np.asarray(per_block, dtype=float)
    blocks, mean = len(values), float(values.mean())
    if blocks < MIN_BLOCKS:
        return Bounds(mean)
    return _around(mean, values.std(ddof=1) / math.sqrt(blocks), blocks - 1, blocks, metrics)


def rate_bounds(
    extra_errors: list[list[float]], words: ArrayLike, unheard: int, blocks: int, metrics: int
) -> Bounds:
    """Bounds, in points, on the change of the error rate over a whole dataset.

    For each clip heard, `extra_errors` has the candidate's errors minus the baseline's, once for
    each block that had the clip. The doubt comes from the clips not yet heard, and from
    transcripts that vary between workers. With neither, the change is exact.
    """
    sizes = np.asarray(words, dtype=float)
    means = np.array([sum(errors) / len(errors) for errors in extra_errors])
    heard, rate = len(means), float(means.sum() / sizes.sum())
    repeated = [errors for errors in extra_errors if len(errors) > 1]
    freedom = sum(len(errors) - 1 for errors in repeated)
    if blocks < MIN_BLOCKS or (heard < 2 and (unheard or not repeated)):
        return Bounds(100 * rate)
    covered = heard / (heard + unheard) if repeated else 0.0
    variance = 0.0
    if covered < 1:
        variance += (1 - covered) * heard * float(np.var(means - rate * sizes, ddof=1))
    if repeated:
        within = sum(float(np.var(errors)) * len(errors) for errors in repeated) / freedom
        variance += covered * within * sum(1 / len(errors) for errors in extra_errors)
    error = 100 * math.sqrt(variance) / sizes.sum()
    return _around(100 * rate, error, freedom if covered == 1 else heard - 1, blocks, metrics)
