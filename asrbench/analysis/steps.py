"""Finding where a series moved to a new level and stayed there."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from asrbench.results.rows import Interval

#: A value is a spike if it stands this many deviations of the noise beyond both neighbours.
SPIKE = 4
#: A level that was left again must have held for this many values.
BETWEEN = 3
MOST_STEPS = 8


class Step(NamedTuple):
    #: The place of the first value at the new level.
    start: int
    before: float
    after: float


def steps(
    values: Sequence[float],
    least: float,
    doubt: float,
    lasting: int = 2,
    intervals: Sequence[Interval | None] | None = None,
) -> list[Step]:
    """The steps of over `least` that hold for `lasting` values. Noise gives one by chance `doubt`.

    Values with `intervals` also show a step by those lying clear of each other.
    """
    y = np.asarray(values, dtype=float)
    kept = _without_spikes(y, least)
    y = y[kept]
    ends = np.array([(intervals and intervals[n]) or (-np.inf, np.inf) for n in kept])
    first = 1 if intervals else 2
    cuts: list[int] = []
    while len(cuts) < MOST_STEPS and (cut := _best_cut(y, cuts, first, lasting)):
        cuts = sorted([*cuts, cut])
    while cuts:
        for n in range(len(cuts)):
            others = cuts[:n] + cuts[n + 1 :]
            cuts[n] = _best_cut(y, others, first, lasting, within=n) or cuts[n]
        parts = np.split(np.arange(len(y)), cuts)
        freedom = len(y) - len(parts)
        noise = np.sqrt(sum(y[part].var() * len(part) for part in parts) / max(freedom, 1))
        sizes, passed = [], []
        for a, b in pairwise(parts):
            gap = abs(y[b].mean() - y[a].mean())
            sizes.append(gap / np.sqrt(1 / len(a) + 1 / len(b)))
            # Any place could have been the step, which multiplies the chance of finding one.
            chance = 2 * stdtr(max(freedom, 1), -sizes[-1] / max(noise, 1e-12)) * len(y)
            clear = ends[a, 1].max() < ends[b, 0].min() or ends[b, 1].max() < ends[a, 0].min()
            old, new = np.median(y[a]), np.median(y[b])
            # Two spikes close together move a short stretch's median, but do not last.
            held = (abs(y[b[:BETWEEN]] - new) < abs(y[b[:BETWEEN]] - old)).all()
            held &= (abs(y[a[-lasting:]] - old) < abs(y[a[-lasting:]] - new)).all()
            passed.append(held and abs(new - old) > least and (clear or chance < doubt))
        if all(passed):
            return [
                Step(kept[b[0]], float(np.median(y[a])), float(np.median(y[b])))
                for a, b in pairwise(parts)
            ]
        del cuts[int(np.argmin(np.where(passed, np.inf, sizes)))]
    return []


def _without_spikes(y: np.ndarray, least: float) -> list[int]:
    """The places of all but the few values that stand alone. Many such are the noise itself."""
    kept = list(range(len(y)))
    for _ in range(max(len(y) // 5, 1) if len(y) > 3 else 0):
        rises = np.diff(y[kept])
        left, right = np.append(-rises[0], rises), np.append(-rises, rises[-1])
        alone = np.minimum(abs(left), abs(right)) * (left * right > 0)
        # The lower quartile of the differences is 0.45 deviations, and ignores steps and spikes.
        if alone.max() <= max(least, SPIKE * np.quantile(abs(rises), 0.25) / 0.45):
            break
        # An end that only differs from a spike beside it is not one itself.
        del kept[int(np.argmax((alone > 0.5 * alone.max()) * abs(y[kept] - _around(y[kept]))))]
    return kept


def _around(y: np.ndarray) -> np.ndarray:
    """The median of each value's nearest three."""
    middles = np.median(np.lib.stride_tricks.sliding_window_view(y, 3), axis=1)
    return np.pad(middles, 1, mode="edge")


def _best_cut(
    y: np.ndarray, cuts: list[int], first: int, lasting: int, within: int | None = None
) -> int | None:
    """The further cut that explains the most variance, anywhere or within one stretch."""
    best, most = None, 0.0
    for n, (start, end) in enumerate(pairwise([0, *cuts, len(y)])):
        last = lasting if end == len(y) else BETWEEN
        places = np.arange(BETWEEN if start else first, end - start - last + 1)
        if within in (None, n) and len(places):
            sums = np.cumsum(y[start:end] - y[start:end].mean())[places - 1]
            gains = sums**2 / (places * (1 - places / (end - start)))
            if gains.max() > most:
                best, most = start + int(places[gains.argmax()]), gains.max()
    return best
