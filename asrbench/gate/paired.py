"""From paired measurements, block by block, to bounds on the candidate's change."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asrbench.gate.sequential import Bounds, mean_bounds

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    bounds: Bounds
    #: Each side's mean over all pairs.
    baseline: float
    candidate: float


def relative_change(blocks: Sequence[ArrayLike], metrics: int) -> Estimate:
    """The change in percent of the total. A block has a (baseline, candidate) row for each pair.

    A total, unlike a median, moves when one call in ten stalls.
    """
    pairs, starts = _joined(blocks)
    pairs = np.maximum(pairs, 1e-9)
    pairs = _tamed(pairs, float(np.median(pairs[:, 1] / pairs[:, 0])), len(starts))
    totals = np.add.reduceat(pairs, starts)
    logs = mean_bounds(np.log(totals[:, 1] / totals[:, 0]), metrics)
    percents = 100 * np.expm1(np.where(np.isfinite(logs), logs, 0))
    bounds = Bounds(*np.where(np.isfinite(logs), percents, logs).tolist())
    return Estimate(bounds, *pairs.mean(axis=0).tolist())


def absolute_change(blocks: Sequence[ArrayLike], metrics: int) -> Estimate:
    """The change of the mean, for delays, which may be near zero or below it."""
    pairs, starts = _joined(blocks)
    pairs = _tamed(pairs, 1.0, len(starts))
    sizes = np.diff([*starts, len(pairs)])
    bounds = mean_bounds(np.add.reduceat(pairs[:, 1] - pairs[:, 0], starts) / sizes, metrics)
    return Estimate(bounds, *pairs.mean(axis=0).tolist())


def _joined(blocks: Sequence[ArrayLike]) -> tuple[Floats, list[int]]:
    arrays = [np.asarray(block, dtype=float) for block in blocks]
    return np.concatenate(arrays), np.cumsum([0, *map(len, arrays[:-1])]).tolist()


def _tamed(pairs: Floats, usual_ratio: float, blocks: int) -> Floats:
    """Cap each side's rarest delays at its next worst.

    One hiccup of the machine would otherwise widen the interval for dozens of blocks. This caps
    at most 1 pair in 40 on each side, and no more pairs than there are blocks, so a stall that
    recurs keeps its weight.
    """
    excess = pairs[:, 1] - usual_ratio * pairs[:, 0]
    capped, ordered = min(len(excess) // 40, blocks), np.sort(excess)
    cut = excess - np.clip(excess, ordered[capped], ordered[-1 - capped])
    return pairs - np.stack([np.maximum(-cut, 0) / usual_ratio, np.maximum(cut, 0)], axis=1)
