"""Bootstrap intervals for error rates, and for the difference between two systems' rates.

A speaker's clips are alike, so speakers are resampled where they are known. From few speakers
a plain percentile interval is far too narrow. Here it is widened by Student's t over the normal
quantile, and is never narrower than the interval from resampling clips.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, ndtri, stdtrit

RESAMPLES = 2000
MIN_CLIPS = 5
#: From this many units the resampled rate is as good as normal, so nothing is drawn.
NORMAL_FROM = 400
_CELLS_AT_ONCE = 2_000_000

Groups = Iterable[Any] | None


def rate_interval(
    errors: ArrayLike,
    totals: ArrayLike,
    groups: Groups = None,
    *,
    level: float = 0.95,
    seed: int = 0,
) -> tuple[float, float] | None:
    """The interval of 100 * sum(errors) / sum(totals), or None from too little data."""
    wrong, words = np.asarray(errors, dtype=float), np.asarray(totals, dtype=float)
    interval = _interval(wrong, words, groups, level, seed)
    if interval is None:
        return None
    # Resampling sees no doubt in a count of 0, and too little in a small one. Poisson's does.
    count, tail = wrong.sum(), (1 - level) / 2
    least = 100 * gammaincinv(count, tail) / words.sum() if count else 0.0
    most = 100 * gammaincinv(count + 1, 1 - tail) / words.sum()
    return float(max(0.0, min(interval[0], least))), float(max(interval[1], most))


def paired_difference(
    errors_a: ArrayLike,
    errors_b: ArrayLike,
    totals: ArrayLike,
    groups: Groups = None,
    *,
    level: float = 0.95,
    seed: int = 0,
) -> tuple[float, float | None, float | None]:
    """B's rate minus A's on the same clips, in points, with its interval. NaN with no words."""
    change = np.asarray(errors_b, dtype=float) - np.asarray(errors_a, dtype=float)
    words = np.asarray(totals, dtype=float)
    difference = float(100 * change.sum() / words.sum()) if words.sum() else float("nan")
    interval = _interval(change, words, groups, level, seed)
    if interval is None:
        return difference, None, None
    low, high = interval
    # So few clips differ that they could all lean one way by chance.
    if 2.0 ** (1 - np.count_nonzero(change)) > 1 - level:
        low, high = min(low, 0.0), max(high, 0.0)
    return difference, low, high


def interval_basis(clips: int, groups: Groups = None) -> str:
    """What an interval rests on, or why there is none, to print beside it."""
    if clips < MIN_CLIPS:
        return f"none from fewer than {MIN_CLIPS} clips"
    units = int(_units(groups).max()) + 1 if groups is not None else clips
    if units == 1:
        return "resampling the clips of one speaker, so it holds for that speaker only"
    return "resampling clips" if units == clips else f"resampling {units:,} speakers"


def _units(groups: Iterable[Any]) -> np.ndarray:
    """Each clip's group as a number from 0. A clip with no speaker is a group by itself."""
    labels = groups if isinstance(groups, pd.Series) else pd.Series(list(groups), dtype=object)
    codes, names = pd.factorize(labels.mask(labels == ""))
    unknown = codes < 0
    codes[unknown] = len(names) + np.arange(unknown.sum())
    return codes


def _interval(
    values: np.ndarray, totals: np.ndarray, groups: Groups, level: float, seed: int
) -> tuple[float, float] | None:
    if len(values) != len(totals):
        raise ValueError("errors and totals differ in length")
    if len(values) < MIN_CLIPS or np.count_nonzero(totals) < 2:
        return None
    low, high = _bootstrap(values, totals, level, seed)
    if groups is not None:
        units = _units(groups)
        sums = np.bincount(units, values), np.bincount(units, totals)
        if np.count_nonzero(sums[1]) > 1 and len(sums[1]) < len(values):
            by_group = _bootstrap(*sums, level, seed)
            low, high = min(low, by_group[0]), max(high, by_group[1])
    return low, high


def _bootstrap(
    values: np.ndarray, totals: np.ndarray, level: float, seed: int
) -> tuple[float, float]:
    rate, tail = values.sum() / totals.sum(), (1 - level) / 2
    # Where a few units hold most of the words, there are fewer in effect (Kish).
    effective = max(totals.sum() ** 2 / np.square(totals).sum(), 2.0)
    if min(effective, np.count_nonzero(values)) >= NORMAL_FROM:
        error = np.linalg.norm(values - rate * totals) / totals.sum()
        half = -stdtrit(effective - 1, tail) * error
        return float(100 * (rate - half)), float(100 * (rate + half))
    # Units with equal counts are interchangeable, so draw how many of each kind a resample has.
    kinds, counts = np.unique(values + 1j * totals, return_counts=True)
    size, rng = len(values), np.random.default_rng(seed)
    step = max(1, _CELLS_AT_ONCE // len(kinds))
    sums = np.concatenate(
        [
            rng.multinomial(size, counts / size, min(step, RESAMPLES - done)) @ kinds
            for done in range(0, RESAMPLES, step)
        ]
    )
    sums = sums[sums.imag > 0]
    ends = np.quantile(sums.real / sums.imag, [tail, 1 - tail])
    widen = stdtrit(effective - 1, tail) / ndtri(tail) * np.sqrt(effective / (effective - 1))
    # With few units the percentiles stop at the extreme unit, short of what the spread implies.
    least = -ndtri(tail) * np.std(sums.real / sums.imag) if size < 10 else 0.0
    below, above = max(rate - ends[0], least), max(ends[1] - rate, least)
    return float(100 * (rate - widen * below)), float(100 * (rate + widen * above))
