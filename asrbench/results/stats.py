"""Statistics of timings. Repeats of a clip are not independent, and nor are a worker's calls."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtr

from asrbench import student
from asrbench.results.rows import Interval, Spread

#: The least n for which the largest of n values exceeds the p95 with 95% confidence.
P95_CLIPS = 59
#: The least n whose range holds the median with 95% confidence.
INTERVAL_CLIPS = 6
#: From this many clips an interval is computed, not resampled (Woodruff, 1952).
NORMAL_FROM = 2000
#: Pairs of fresh workers that it takes to call a difference real.
MIN_WORKERS = 3


def spread_ms(per_clip: Sequence[Sequence[float]], weights: ArrayLike | None = None) -> Spread:
    """Summarise delays in seconds, given clip by clip. `weights` has one for each clip."""
    values = np.array([value for clip in per_clip for value in clip]) * 1000
    if not len(values):
        return Spread()
    sizes = [len(clip) for clip in per_clip]
    each = None if weights is None else np.repeat(weights, sizes)
    return spread(values, int(np.count_nonzero(sizes)), each)


def spread(values: ArrayLike, clips: int, weights: ArrayLike | None = None) -> Spread:
    """Summarise values that come from so many distinct clips. `weights` has one for each value."""
    values = np.asarray(values, dtype=float)
    median, p95 = quantiles(values, [0.5, 0.95], weights)
    mean = np.average(values, weights=None if weights is None else np.asarray(weights))
    return Spread(n=len(values), mean=mean, median=median, p95=p95, p95_rough=clips < P95_CLIPS)


def quantiles(
    values: ArrayLike, points: Sequence[float], weights: ArrayLike | None = None
) -> list[float]:
    values, weight = np.asarray(values, dtype=float), np.asarray(1 if weights is None else weights)
    if not np.ptp(weight):
        return np.quantile(values, points).tolist()
    return np.quantile(values, points, weights=weight, method="inverted_cdf").tolist()


def bounds_p95(clips: ArrayLike, weights: ArrayLike | None = None) -> bool:
    """Whether values from these clips can bound a p95. Unequal weights make fewer, in effect."""
    first = np.unique(_codes(clips), return_index=True)[1]
    weight = np.ones(len(first)) if weights is None else np.asarray(weights, dtype=float)[first]
    return bool(len(first)) and weight.sum() ** 2 / (weight @ weight) >= P95_CLIPS - 1e-6


def quantile_intervals(
    values: ArrayLike,
    clips: ArrayLike,
    points: Sequence[float],
    seed: int = 0,
    weights: ArrayLike | None = None,
) -> list[Interval] | None:
    """95% intervals of quantiles, with whole clips as the unit. None from too few clips."""
    values, codes = np.asarray(values, dtype=float), _codes(clips)
    weight = np.ones(len(values)) if weights is None else np.asarray(weights, dtype=float)
    count = int(codes.max(initial=-1)) + 1
    if count < INTERVAL_CLIPS:
        return None

    def interval(point: float) -> Interval:
        if count >= NORMAL_FROM:
            return _large_sample_interval(values, codes, weight, point)
        if point > 0.5:
            return _tail_interval(values, codes, weight, point)
        (draws,) = resampled_quantiles(values, codes, weight, [point], resamples(count, seed))
        return percentiles(draws, count, quantiles(values, [point], weight)[0])

    return [*map(interval, points)]


def _tail_interval(
    values: np.ndarray, clips: np.ndarray, weights: np.ndarray, point: float
) -> Interval:
    """Resampling sees too little of a tail. This takes exact binomial limits, a trial a clip."""
    sizes = np.bincount(clips, weights)
    trials = sizes.sum() ** 2 / (sizes @ sizes)
    below, above = point * trials, (1 - point) * trials
    ends = [betaincinv(below, above + 1, 0.025), betaincinv(below + 1, above, 0.975)]
    low, high = quantiles(values, ends, weights)
    return low, high


def resamples(clips: int, seed: int) -> np.ndarray:
    """For each bootstrap resample, how often it holds each clip."""
    rows = 1000 if clips <= 400 else 200
    drawn = np.random.default_rng(seed).integers(clips, size=(rows, clips))
    drawn += np.arange(rows)[:, None] * clips
    return np.bincount(drawn.ravel(), minlength=rows * clips).reshape(rows, clips)


def resampled_quantiles(
    values: np.ndarray,
    clips: np.ndarray,
    weights: np.ndarray,
    points: Sequence[float],
    counts: np.ndarray,
) -> np.ndarray:
    """Each quantile in each of the `resamples`. `clips` are the values' columns in `counts`."""
    order = np.argsort(values)
    ranked, clips, weights = values[order], clips[order], weights[order]
    step, found = max(1, 200_000 // len(ranked)), []
    for start in range(0, len(counts), step):
        reached = (counts[start : start + step, clips] * weights).cumsum(axis=1)
        found.append([ranked[(reached < q * reached[:, -1:]).sum(axis=1)] for q in points])
    return np.concatenate(found, axis=1)


def percentiles(draws: np.ndarray, clips: int, point: float) -> Interval:
    """A bootstrap's 95% interval, widened by Student's t for few clips."""
    tail = ndtr(-student.reach(np.sqrt(clips / (clips - 1)), clips - 1))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return float(min(low, point)), float(max(high, point))


def _codes(labels: ArrayLike) -> np.ndarray:
    return pd.factorize(pd.Series(labels))[0]  # type: ignore[arg-type]


def _large_sample_interval(
    values: np.ndarray, clips: np.ndarray, weights: np.ndarray, point: float
) -> Interval:
    order = np.argsort(values)
    share = weights[order] / weights.sum()
    below = share.cumsum() - share < point
    half = 1.96 * np.linalg.norm(np.bincount(clips[order], share * (below - point)))
    low, high = quantiles(values, np.clip([point - half, point + half], 0, 1).tolist(), weights)
    return low, high


def ratio_across_workers(log_ratios: ArrayLike) -> tuple[float, Interval | None]:
    """A ratio and its 95% interval, from one log ratio for each pair of fresh workers."""
    logs = np.asarray(log_ratios, dtype=float)
    mean = logs.mean()
    if len(logs) < MIN_WORKERS:
        return float(np.exp(mean)), None
    half = student.mean_reach(logs)
    return float(np.exp(mean)), (float(np.exp(mean - half)), float(np.exp(mean + half)))
