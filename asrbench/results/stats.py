"""Statistics of timings. Repeats of a clip are not independent, and nor are a worker's calls."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtr, stdtrit

from asrbench.results.rows import Interval, Spread

#: The least n for which the largest of n values exceeds the p95 with 95% confidence.
P95_CLIPS = 59
#: The least n whose range holds the median with 95% confidence.
INTERVAL_CLIPS = 6
#: From this many clips an interval is computed, not resampled (Woodruff, 1952).
NORMAL_FROM = 2000
#: Pairs of fresh workers that it takes to call a difference real.
MIN_WORKERS = 3

DRIFT_PERCENT = 10
DRIFT_P = 0.001


def spread_ms(per_clip: Sequence[Sequence[float]]) -> Spread:
    """Summarise delays in seconds, given clip by clip."""
    values = np.array([value for clip in per_clip for value in clip]) * 1000
    if not len(values):
        return Spread()
    median, p95 = np.percentile(values, [50, 95])
    clips = sum(1 for clip in per_clip if len(clip))
    return Spread(
        n=len(values), mean=values.mean(), median=median, p95=p95, p95_rough=clips < P95_CLIPS
    )


def quantile_intervals(
    values: ArrayLike, clips: ArrayLike, quantiles: Sequence[float], seed: int = 0
) -> list[Interval] | None:
    """95% bootstrap intervals of quantiles, resampling whole clips. None from too few clips."""
    order = np.argsort(values)
    ranked = np.asarray(values)[order]
    codes, distinct = pd.factorize(_codes(clips)[order])
    count = len(distinct)
    if count < INTERVAL_CLIPS:
        return None
    if count >= NORMAL_FROM:
        return [_large_sample_interval(ranked, codes, quantile) for quantile in quantiles]
    rng = np.random.default_rng(seed)
    estimates = []
    resamples = 1000 if len(ranked) <= 20_000 else 200
    step = max(1, 200_000 // len(ranked))
    for done in range(0, resamples, step):
        rows = min(step, resamples - done)
        drawn = rng.integers(count, size=(rows, count)) + np.arange(rows)[:, None] * count
        weights = np.bincount(drawn.ravel(), minlength=rows * count).reshape(rows, count)
        reached = weights[:, codes].cumsum(axis=1)
        estimates.append([ranked[(reached < q * reached[:, -1:]).sum(axis=1)] for q in quantiles])
    # From few clips, plain percentiles are too narrow. These are widened by Student's t.
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    intervals = []
    for quantile, draws in zip(quantiles, np.concatenate(estimates, axis=1), strict=True):
        low, high = np.quantile(draws, [tail, 1 - tail])
        point = np.quantile(ranked, quantile)
        intervals.append((float(min(low, point)), float(max(high, point))))
    return intervals


def _codes(labels: ArrayLike) -> np.ndarray:
    return pd.factorize(pd.Series(labels))[0]  # type: ignore[arg-type]


def _large_sample_interval(ranked: np.ndarray, clips: np.ndarray, quantile: float) -> Interval:
    below = np.arange(len(ranked)) < quantile * len(ranked)
    half = 1.96 * np.linalg.norm(np.bincount(clips, below - quantile)) / len(ranked)
    low, high = np.quantile(ranked, np.clip([quantile - half, quantile + half], 0, 1))
    return float(low), float(high)


def ratio_across_workers(log_ratios: ArrayLike) -> tuple[float, Interval | None]:
    """A ratio and its 95% interval, from one log ratio for each pair of fresh workers."""
    logs = np.asarray(log_ratios, dtype=float)
    mean = logs.mean()
    if len(logs) < MIN_WORKERS:
        return float(np.exp(mean)), None
    half = stdtrit(len(logs) - 1, 0.975) * logs.std(ddof=1) / np.sqrt(len(logs))
    return float(np.exp(mean)), (float(np.exp(mean - half)), float(np.exp(mean + half)))


def drift_percent(
    position: ArrayLike, seconds: ArrayLike, clips: ArrayLike, audio_s: ArrayLike
) -> float | None:
    """How much slower calls got from `position` 0 to 1, if that is both large and clear.

    Each clip is compared with itself. With one call for each, which come in random order, it is
    compared with clips of its length.
    """
    x = np.asarray(position, dtype=float)
    y = np.log(np.maximum(np.asarray(seconds, dtype=float), 1e-9))
    codes, distinct = pd.factorize(_codes(clips))
    if len(x) >= 1.5 * len(distinct):
        counts = np.bincount(codes)
        x, y = (v - (np.bincount(codes, v) / counts)[codes] for v in (x, y))
        freedom = len(x) - len(distinct) - 1
    else:
        length = np.vander(np.log(np.asarray(audio_s, dtype=float)), 3)
        x, y = (v - length @ np.linalg.lstsq(length, v)[0] for v in (x, y))
        freedom = len(x) - 4
    if freedom < 8 or x.std() < 1e-6:
        return None
    y = np.clip(y, *np.percentile(y, [2, 98]))  # one stall is no drift
    slope = x @ y / (x @ x)
    error = np.sqrt(np.square(y - slope * x).sum() / freedom / (x @ x))
    percent = 100 * np.expm1(slope)
    clear = stdtr(freedom, -slope / max(error, 1e-12)) < DRIFT_P
    return float(percent) if clear and percent >= DRIFT_PERCENT else None
