"""The paired comparison: how B differs from A on the same clips, and what that decides.

Arrays have an entry for each clip. A `Change` is in points for a rate, in milliseconds for a
delay, and otherwise in percent of A's value.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from asrbench import student
from asrbench.metrics import Metric
from asrbench.results import stats
from asrbench.results.rows import Interval
from asrbench.scoring.intervals import MIN_CLIPS, Groups, few_speakers, paired_difference

Verdict = Literal["better", "worse", "same", "undecided"]

#: Times, memory and delays within this many percent are the same.
SAME_PERCENT = 5
#: A smaller change of a time or of memory is never called better or worse.
LEAST_PERCENT = 1
#: Word times are no finer than this, so a smaller gap between two word delays decides nothing.
WORD_MS = 10
#: With too few fresh workers to measure their spread, they are taken to differ by this factor.
WORKER_SPREAD = {"time": 1.3, "delay": 1.3, "memory": 1.03}
#: Among very many clips, quantiles are compared in this many groups rather than resampled.
_GROUPS = 20
#: More passes than this are not worth suggesting.
MOST_REPEATS = 30


@dataclass(frozen=True)
class Change:
    """B against A."""

    a: float
    b: float
    change: float
    interval: Interval | None
    clips: int = 0
    #: The pairs of fresh workers behind a time.
    workers: int | None = None
    #: The number of speakers that it holds for, where they are too few to stand for others.
    speakers: int | None = None
    #: What more of would narrow the interval most. A `repeat` is of the whole measurement.
    needs: Literal["clips", "speakers", "workers", "repeat"] = "clips"
    #: About how many clips `limit` left out.
    unheard: int = 0
    #: Where too few clips bound a p95: the interval of the mean change in each clip's own.
    by_clip: Interval | None = None


def rates(
    a: ArrayLike,
    b: ArrayLike,
    totals: ArrayLike,
    speakers: Groups = None,
    weights: ArrayLike | None = None,
) -> Change | None:
    """Two counts, such as of errors, over the same totals. None if those are all 0."""
    weight = np.ones(np.size(totals)) if weights is None else np.asarray(weights, dtype=float)
    if not (whole := weight @ np.asarray(totals, dtype=float)):
        return None
    first, second = (float(100 * (weight @ np.asarray(own, dtype=float)) / whole) for own in (a, b))
    change, low, high = paired_difference(a, b, totals, speakers, weights=weights)
    interval = None if low is None or high is None else (low, high)
    found = Change(first, second, change, interval, len(weight), speakers=few_speakers(speakers))
    if speakers is None or found.speakers or not interval or not interval[0] <= 0 <= interval[1]:
        return found
    _, low, high = paired_difference(a, b, totals, weights=weights)
    alike = 2 * ((high or 0) - (low or 0)) < interval[1] - interval[0]
    return replace(found, needs="speakers") if alike else found


def totals(
    a: np.ndarray, b: np.ndarray, per: np.ndarray, weights: np.ndarray, same_workers: bool = False
) -> Change | None:
    """Two sums, such as of seconds, each over the sum of `per`. None with no clip in common.

    `a` and `b` have a column for each fresh worker, and NaN where a call is missing. The interval
    covers both the choice of clips and the spread between workers, unless both ran in the same.
    """
    passes = min(a.shape[1], b.shape[1])
    both = ~np.isnan(a[:, :passes] + b[:, :passes])
    if not (kept := both.any(axis=1)).any():
        return None
    both, weights = both[kept], weights[kept]
    a, b = (np.where(both, own[kept, :passes], 0) * weights[:, None] for own in (a, b))
    used = both.any(axis=0)
    by_worker = student.log_ratio(a.sum(axis=0)[used], b.sum(axis=0)[used])
    a, b = (own.sum(axis=1) / both.sum(axis=1) for own in (a, b))
    left_out = student.log_ratio(a.sum() - a, b.sum() - b) if len(a) > 1 else np.zeros(1)
    over_clips = _jackknife(left_out, weights * per[kept])
    over_workers = 0.0 if same_workers else _across_workers(by_worker, "time")
    whole = weights @ per[kept]
    found = _ratio(a.sum() / whole, b.sum() / whole, math.hypot(over_clips, over_workers))
    needs: Literal["clips", "workers"] = "workers" if over_workers > over_clips else "clips"
    return replace(found, clips=len(a), workers=len(by_worker), needs=needs)


def readings(metric: Metric, a: Sequence[float], b: Sequence[float]) -> Change:
    """A figure that each fresh worker gives once, such as its peak memory."""
    first, second = float(np.median(a)), float(np.median(b))
    pairs = student.log_ratio(
        *(np.array(own[: min(len(a), len(b))], dtype=float) for own in (a, b))
    )
    if metric.kind == "errors":
        return Change(first, second, second - first, None, needs="repeat")
    half = _across_workers(pairs, metric.kind)
    needs: Literal["workers", "repeat"] = "workers" if metric.kind == "memory" else "repeat"
    if metric.kind != "delay":
        return replace(_ratio(first, second, half), workers=len(pairs), needs=needs)
    change, doubt = second - first, math.expm1(half) * min(abs(first), abs(second))
    interval = change - doubt, change + doubt
    return Change(first, second, change, interval, workers=len(pairs), needs=needs)


def spreads(
    a: Sequence[Sequence[float]],
    b: Sequence[Sequence[float]],
    weights: np.ndarray,
    point: float | None,
    seed: int = 0,
) -> Change | None:
    """The difference in a quantile, or with no `point` the mean, of each clip's several values."""
    kept = [n for n, (x, y) in enumerate(zip(a, b, strict=True)) if len(x) and len(y)]
    if not kept:
        return None
    weights, sides = weights[kept], [[own[n] for n in kept] for own in (a, b)]
    flat = [
        (np.concatenate(own), np.repeat(np.arange(len(own)), [len(clip) for clip in own]))
        for own in sides
    ]
    return _means(flat, weights) if point is None else _quantile(flat, weights, point, seed)


def _quantile(
    sides: Sequence[tuple[np.ndarray, np.ndarray]], weights: np.ndarray, point: float, seed: int = 0
) -> Change:
    """The difference in a quantile. Each side is its values, and the number of each one's clip."""

    def of(part: np.ndarray) -> list[float]:
        own = ((values[part[clips]], weights[clips[part[clips]]]) for values, clips in sides)
        return [stats.quantiles(values, [point], weight)[0] for values, weight in own]

    count = len(weights)
    first, second = of(np.ones(count, bool))
    found = Change(first, second, second - first, None, count)
    rough = point > 0.5 and not stats.bounds_p95(np.arange(count), weights)
    if rough or count < stats.INTERVAL_CLIPS:
        each = [
            (pd.Series(values).groupby(clips).quantile(point).to_numpy(), np.arange(count))
            for values, clips in sides
        ]
        return replace(found, by_clip=_means(each, weights).interval)
    if count >= stats.NORMAL_FROM:
        group = np.random.default_rng(seed).permutation(count) % _GROUPS
        half = student.mean_reach(
            np.diff([of(group == number) for number in range(_GROUPS)]).ravel()
        )
        return replace(found, interval=(found.change - half, found.change + half))
    counts = stats.resamples(count, seed)
    before, after = (
        stats.resampled_quantiles(values, clips, weights[clips], [point], counts)[0]
        for values, clips in sides
    )
    return replace(found, interval=stats.percentiles(after - before, count, found.change))


def ratio_of_quantiles(
    a: np.ndarray,
    b: np.ndarray,
    weights: np.ndarray,
    point: float,
    seed: int = 0,
    same_workers: bool = False,
) -> Change | None:
    """The ratio of a quantile of the calls. The arguments are as for `totals`."""
    passes = min(a.shape[1], b.shape[1])
    both = ~np.isnan(a[:, :passes] + b[:, :passes])
    if not (kept := both.any(axis=1)).any():
        return None
    (clip, worker), weights = np.nonzero(both[kept]), weights[kept]
    logs = [np.log(own[kept][clip, worker]) for own in (a, b)]
    found = _quantile([(own, clip) for own in logs], weights, point, seed)
    by_worker = np.array([np.median((logs[1] - logs[0])[worker == n]) for n in np.unique(worker)])
    half = 0.0 if same_workers else _across_workers(by_worker, "time")

    def widened(interval: Interval | None) -> Interval | None:
        if interval is None:
            return None
        middle = min(max(found.change, interval[0]), interval[1])
        below, above = (math.hypot(end - middle, half) for end in interval)
        return student.percent(middle - below), student.percent(middle + above)

    interval, by_clip = widened(found.interval), widened(found.by_clip)
    first, second = math.exp(found.a), math.exp(found.b)
    change = student.percent(found.change)
    return Change(first, second, change, interval, found.clips, len(by_worker), by_clip=by_clip)


def total(
    values: np.ndarray, per: np.ndarray, weights: np.ndarray
) -> tuple[float, Interval | None]:
    """One side's figure in `totals`, with its interval over clips and, from 3, over workers."""
    few = values.shape[1] < stats.MIN_WORKERS
    found = totals(np.repeat(per[:, None], values.shape[1], 1), values, per, weights, few)
    assert found and found.interval
    low, high = (1 + end / 100 for end in found.interval)
    return found.b, (low, high) if found.clips >= stats.INTERVAL_CLIPS else None


def scaled(found: Change, factor: float) -> Change:
    interval = found.interval and (found.interval[0] * factor, found.interval[1] * factor)
    a, b, change = (factor * value for value in (found.a, found.b, found.change))
    return replace(found, a=a, b=b, change=change, interval=interval)


def verdict(metric: Metric, found: Change) -> Verdict:
    """Whether B is better than A, worse, as good to within what matters, or not yet known."""
    if not (interval := found.interval or found.by_clip):
        return "undecided"
    least, same = _margins(metric, found)
    low, high = interval
    for sign, near in (1, low), (-1, high):
        if sign * near > 0 and sign * found.change > least:
            return "better" if (sign > 0) == (metric.better == "higher") else "worse"
    return "same" if -same <= low and high <= same else "undecided"


def to_settle(metric: Metric, found: Change) -> str:
    """What to run next for an undecided change: enough to show it, or that it does not matter."""
    if found.needs == "repeat":
        return "run `asrbench gate`, which repeats what a run measures once"
    if found.needs == "workers" and (found.workers or 0) < stats.MIN_WORKERS:
        return f"`rtf.repeats` of {stats.MIN_WORKERS} or more would measure how far workers differ"
    if not found.interval:
        fewest = stats.P95_CLIPS if metric.name.endswith(".p95") else MIN_CLIPS + 1
        return f"it takes at least {max(fewest - found.clips, 1)} more clips"
    half, size = (found.interval[1] - found.interval[0]) / 2, abs(found.change)
    room = max(size, _margins(metric, found)[1] - size)
    # At this much more, the interval would exclude what it must four times in five.
    times = max(2 * (half / room) ** 2, 1.5)
    if found.needs == "workers":
        workers = found.workers or stats.MIN_WORKERS
        # Student's t falls quickly with more of them.
        narrower = student.reach(1, 10) / student.reach(1, min(workers - 1, 10))
        repeats = _round(max(times * narrower**2, 2) * workers)
        gate = "run `asrbench gate`, whose pairs of calls show less of this machine's noise"
        return f"about {repeats} `rtf.repeats` would settle it" if repeats <= MOST_REPEATS else gate
    if found.unheard and (times - 1) * found.clips >= found.unheard:
        return "first hear the clips that `limit` leaves out"
    others = " from other speakers" if found.needs == "speakers" else ""
    return f"about {_round((times - 1) * found.clips):,} more clips{others} would settle it"


def _margins(metric: Metric, found: Change) -> tuple[float, float]:
    """The least change that is called real, and the most that is called the same."""
    if metric.kind == "errors":
        return 0.0, metric.floor
    if metric.kind != "delay":
        return LEAST_PERCENT, SAME_PERCENT
    least = WORD_MS if metric.from_word_times else metric.floor
    return max(least, abs(found.a) * LEAST_PERCENT / 100), max(
        least, abs(found.a) * SAME_PERCENT / 100
    )


def _means(sides: Sequence[tuple[np.ndarray, np.ndarray]], weights: np.ndarray) -> Change:
    sums = [(weights * np.bincount(c, values), weights * np.bincount(c)) for values, c in sides]
    first, second = (float(total.sum() / count.sum()) for total, count in sums)
    found = Change(first, second, second - first, None, len(weights))
    if len(weights) < 3:
        return found
    before, after = ((total.sum() - total) / (count.sum() - count) for total, count in sums)
    half = _jackknife(after - before, sums[0][1])
    return replace(found, interval=(found.change - half, found.change + half))


def _jackknife(left_out: np.ndarray, sizes: np.ndarray) -> float:
    """Half a 95% interval, from a figure with each clip left out in turn."""
    count = len(left_out)
    # Where a few clips hold most of the audio, there are fewer in effect (Kish).
    effective = max(sizes.sum() ** 2 / (sizes @ sizes), 2.0)
    return float(student.reach(np.sqrt((count - 1) * left_out.var()), effective - 1))


def _across_workers(log_ratios: np.ndarray, kind: str) -> float:
    """Half a 95% interval of the log ratio, from one for each pair of fresh workers."""
    if len(log_ratios) >= stats.MIN_WORKERS:
        return student.mean_reach(log_ratios)
    return math.log(WORKER_SPREAD[kind]) + float(np.ptp(log_ratios))


def _ratio(a: float, b: float, half: float) -> Change:
    log = float(student.log_ratio(np.array(a), np.array(b)))
    return Change(
        float(a),
        float(b),
        student.percent(log),
        (student.percent(log - half), student.percent(log + half)),
    )


def _round(count: float) -> int:
    """Up, to two significant digits."""
    step = 10 ** max(len(str(int(count))) - 2, 0)
    return math.ceil(count / step) * step
