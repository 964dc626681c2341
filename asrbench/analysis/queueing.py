"""What a level's delays say of the steady state: whether its queue is stable, and its p95.

Calls that meet the same queue are alike, so they count for fewer than their number.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

#: The share of delays that lie over a p95.
TAIL = 0.05
#: A queue is level if its delays rose by less than this for each second of the level.
NO_GROWTH = 0.01
#: Or if it came and went this many times.
CYCLES = 15
#: A single worker's queue is played again this many times, with this many arrivals each.
REPLAYS, ARRIVALS = 100, 10_000


class Bounds(NamedTuple):
    """One-sided bounds on a p95. There is no upper one from too few calls."""

    low: float
    high: float | None


def calls_needed(doubt: float) -> int:
    """The least number of calls whose slowest exceeds the p95, but for a chance of `doubt`."""
    return math.ceil(math.log(doubt) / math.log(1 - TAIL))


def p95_bounds(calls: Sequence[Sequence[float]], doubt: float, span_s: float = math.inf) -> Bounds:
    """From each call's delays, in order of arrival, and the time over which they arrived.

    A call is one unit, however many delays it has.
    """
    count = len(calls)
    values = np.concatenate(calls)
    sizes = np.array([len(call) for call in calls])
    order = np.argsort(values)
    ranked, own_share = values[order], np.repeat(1 / sizes, sizes)[order]
    # The share of delays over each value, by answers and by calls.
    over = np.array(
        [1 - np.arange(1, len(ranked) + 1) / len(ranked), 1 - own_share.cumsum() / count]
    )
    most, least = over.max(axis=0).clip(0), over.min(axis=0).clip(0)
    apart = _independent_calls([float(np.mean(call)) for call in calls])
    # A level starts with an empty queue, which already leans against a miss.
    sure = _share_bound(1 - least, min(2 * apart, count), doubt) < 1 - TAIL
    low = float(ranked[sure.sum()])
    within = ranked[_share_bound(most, count, doubt) <= TAIL]
    if not len(within):
        return Bounds(low, None)
    # A queue's waits have an exponential tail, so a bound on the share over one value gives a
    # bound on the p95 even where few of the calls were independent.
    seen = np.quantile(ranked, 1 - TAIL)
    upper = ranked >= seen
    # Varied clips hide a queue from the autocorrelation, but calls that overlap share one.
    apart = max(min(apart, span_s / max(3 * seen, 1e-9)), 1)
    shares = _share_bound(most[upper], apart, doubt).clip(max=1 - 1e-9)
    stretch = np.maximum(math.log(TAIL) / np.log(shares), 1)
    high = ranked[0] + ((ranked[upper] - ranked[0]) * stretch).min()
    return Bounds(low, float(max(high, within[0])))


def stable(arrivals: Sequence[float], delays: Sequence[float]) -> bool | None:
    """Whether a server's queue stays level, from its calls' delays. None if they leave it open."""
    at, delay = np.asarray(arrivals), np.asarray(delays)
    if len(at) < 16 or not (span_s := np.ptp(at)):
        return None
    medians = np.array([np.median(part) for part in np.array_split(delay, 8)])
    if medians[-2:].max() - np.quantile(delay, 0.05) <= NO_GROWTH * span_s:
        return True
    # A stable queue that is nearly full wanders too, so the steps must agree, not only the ends.
    steps = np.diff(medians)
    if steps.mean() > stdtrit(6, 0.995) * steps.std(ddof=1) / math.sqrt(7):
        return False
    rising = np.corrcoef(at, delay)[0, 1] > 2 / math.sqrt(len(at))
    long_enough = span_s >= CYCLES * np.median(delay)
    return True if long_enough and not rising and _independent_calls(delay) >= CYCLES else None


def one_worker(
    service_s: Sequence[float], rate: float, doubt: float
) -> tuple[bool | None, Bounds | None]:
    """Whether a worker with these service times is stable at this rate, and if so its p95.

    Its queue follows from them, so long replays take the luck of one level's arrivals out of it.
    """
    service, count = np.asarray(service_s), len(service_s)
    if count < 6:
        return None, None
    half = stdtrit(count - 1, 1 - doubt) * service.std(ddof=1) / math.sqrt(count)
    if rate * (service.mean() - half) >= 1:
        return False, None
    rng, p95s = np.random.default_rng(0), []
    for _ in range(REPLAYS):
        work = rng.choice(rng.choice(service, count), ARRIVALS)
        owed = np.cumsum(work - rng.exponential(1 / rate, ARRIVALS))
        waits = owed - np.minimum.accumulate(np.minimum(owed, 0))
        p95s.append(np.quantile(waits[:-1] + work[1:], 1 - TAIL))
    low, high = map(float, np.quantile(p95s, [doubt / 2, 1 - doubt / 2]))
    if rate * (service.mean() + half) >= 1:
        return None, Bounds(low, None)
    return True, Bounds(low, high)


def _share_bound(share: np.ndarray, count: float, doubt: float) -> np.ndarray:
    """The Clopper-Pearson upper bound on a share that was seen in `count` calls."""
    seen = share * count
    return betaincinv(seen + 1, np.maximum(count - seen, 1e-9), 1 - doubt)


def _independent_calls(delays: Sequence[float] | np.ndarray) -> float:
    """How many independent calls these are worth, by their autocorrelation up to its first zero."""
    centred = np.asarray(delays) - np.mean(delays)
    count = len(centred)
    if np.ptp(centred) < 1e-6:
        return count
    covariances = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * count)) ** 2)[:count]
    positive = covariances[1 : np.argmax(covariances <= 0)]
    # The usual factor is 2, but a short series understates its own correlation.
    return max(count / (1 + 4 * positive.sum() / covariances[0]), 1)
