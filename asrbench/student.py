"""Student's t intervals, and the log ratios that they are often taken of."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def reach(error: float, freedom: float, tail: float = 0.025) -> float:
    """How far a bound lies from an estimate, if the truth is past it with the chance `tail`."""
    return float(-stdtrit(freedom, tail) * error)


def mean_reach(values: ArrayLike, tail: float = 0.025) -> float:
    """`reach` for the mean of two or more independent values."""
    count = np.size(values)
    return reach(float(np.std(np.asarray(values), ddof=1)) / math.sqrt(count), count - 1, tail)


def log_ratio(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """The log of B over A, which stays finite where either is 0."""
    return np.log(np.maximum(b, 1e-9) / np.maximum(a, 1e-9))


def percent(log: float) -> float:
    """A log ratio as a change in percent."""
    return 100 * math.expm1(min(log, 40))
