"""Bootstrap intervals for error rates, and for the difference between two systems' rates.

A speaker's clips are alike, so speakers are resampled where they are known. From few speakers
a plain percentile interval is far too narrow. Here it is widened by Student's t over the normal
quantile, and is never narrower than the interval from resampling clips.

With `weights`, the clips are a sample drawn band by band from a larger dataset, and the interval
is of that dataset's rate. Clips of one band have one weight.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, ndtri

from asrbench import student

RESAMPLES = 2000
MIN_CLIPS = 5
#: From this many units the resampled rate is as good as normal, so nothing is drawn.
NORMAL_FROM = 400
#: With fewer speakers than this, a difference is given for those speakers alone.
FEW_SPEAKERS = 10
#: A fault that spoils three clips in n is missing from 5% of samples of n.
UNHEARD_FAULTS = 3
_CELLS_AT_ONCE = 2_000_000

Groups = Iterable[Any] | None


def rate_interval(
    errors: ArrayLike,
    totals: ArrayLike,
    groups: Groups = None,
    *,
    weights: ArrayLike | None = None,
    level: float = 0.95,
    seed: int = 0,
) -> tuple[float, float] | None:
    """The interval of 100 * sum(errors) / sum(totals), or None from too little data."""
    wrong, words, unheard = _weighted(errors, totals, weights)
    interval = _interval(wrong, words, groups, level, seed)
    if interval is None:
        return None
    # Resampling sees no doubt in a count of 0, and too little in a small one. Poisson's does.
    count, tail = np.asarray(errors, dtype=float).sum(), (1 - level) / 2
    rate = 100 * wrong.sum() / words.sum()
    one = rate / count if count else 100 / np.asarray(totals, dtype=float).sum()
    least = one * gammaincinv(count, tail) if count else 0.0
    most = one * gammaincinv(count + 1, 1 - tail)
    below = np.hypot(rate - min(interval[0], least), UNHEARD_FAULTS * unheard * rate / 100)
    above = np.hypot(max(interval[1], most) - rate, UNHEARD_FAULTS * unheard)
    return float(max(0.0, rate - below)), float(rate + above)


def paired_difference(
    errors_a: ArrayLike,
    errors_b: ArrayLike,
    totals: ArrayLike,
    groups: Groups = None,
    *,
    weights: ArrayLike | None = None,
    level: float = 0.95,
    seed: int = 0,
) -> tuple[float, float | None, float | None]:
    """B's rate minus A's on the same clips, in points, with its interval. NaN with no words."""
    counted = np.asarray(errors_b, dtype=float) - np.asarray(errors_a, dtype=float)
    change, words, unheard = _weighted(counted, totals, weights)
    difference = float(100 * change.sum() / words.sum()) if words.sum() else float("nan")
    groups = groups if groups is None or isinstance(groups, pd.Series) else list(groups)
    interval = _interval(change, words, None if few_speakers(groups) else groups, level, seed)
    if interval is None:
        return difference, None, None
    low, high = interval
    # So few clips differ that they could all lean one way by chance.
    if 2.0 ** (1 - np.count_nonzero(counted)) > 1 - level:
        low, high = min(low, 0.0), max(high, 0.0)

    def widened(end: float, side: int) -> float:
        """An end that rules out 0 allows for one unheard fault, and any other for three."""
        one, three = (
            difference + side * float(np.hypot(end - difference, faults * unheard))
            for faults in (1, UNHEARD_FAULTS)
        )
        return end if not unheard else one if side * one < 0 else three

    return difference, widened(low, -1), widened(high, 1)


def few_speakers(groups: Groups) -> int | None:
    """The number of speakers, if they are too few for a difference to hold for other people."""
    units = _units(groups) if groups is not None else np.arange(0)
    count = int(units.max(initial=-1)) + 1
    return count if count < min(FEW_SPEAKERS, len(units)) else None


def _weighted(
    values: ArrayLike, totals: ArrayLike, weights: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Counts to resample, and the points that the unheard clips behind one heard clip make up.

    Each band's share is fixed by the draw, so the gaps between the bands' rates are taken out.
    """
    values, totals = np.asarray(values, dtype=float), np.asarray(totals, dtype=float)
    weight = np.ones(0) if weights is None else np.asarray(weights, dtype=float)
    if (weight == 1).all() or not totals.sum():
        return values, totals, 0.0
    band = np.unique(weight, return_inverse=True)[1]
    values, totals = values * weight, totals * weight
    clips, words = np.bincount(band)[band], np.bincount(band, totals)[band]
    rate, several = values.sum() / totals.sum(), (clips > 1) & (words > 0)
    within = values - np.bincount(band, values)[band] * totals / np.where(several, words, 1)
    centred = rate * totals + within * np.sqrt(clips / np.maximum(clips - 1, 1))
    values = np.where(several, centred, values)
    values += rate * totals - values.sum() * totals / totals.sum()
    return values, totals, float(100 * (totals**2 @ (1 - 1 / weight).clip(0)) / totals.sum() ** 2)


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
        half = student.reach(float(error), effective - 1, tail)
        return float(100 * (rate - half)), float(100 * (rate + half))
    if not values.any():
        return 0.0, 0.0
    if (idle := values == 0).sum() >= NORMAL_FROM:  # so many that only their sum matters
        totals = np.where(idle, totals[idle].mean(), totals)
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
    widen = student.reach(np.sqrt(effective / (effective - 1)), effective - 1, tail) / -ndtri(tail)
    # With few units the percentiles stop at the extreme unit, short of what the spread implies.
    least = -ndtri(tail) * np.std(sums.real / sums.imag) if size < 10 else 0.0
    below, above = max(rate - ends[0], least), max(ends[1] - rate, least)
    return float(100 * (rate - widen * below)), float(100 * (rate + widen * above))
