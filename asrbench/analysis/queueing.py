"""What a level's delays say of the steady state: whether its queue is stable, and its p95.

Calls that meet the same queue are alike, so they count for fewer than their number.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from asrbench.student import mean_reach

#: The share of delays that lie over a p95.
TAIL = 0.05
#: A queue is level if its delays rose by less than this for each second of the level.
NO_GROWTH = 0.01
#: Or if it came and went this many times.
CYCLES = 15
#: A server has room to spare if it answered this many deviations faster than calls arrive.
SPARE_DEVIATIONS = 2.5
#: A local engine's queue is played again this many times, with this many arrivals each.
REPLAYS, ARRIVALS = 100, 10_000


class Bounds(NamedTuple):
    """One-sided bounds on a p95. There is no upper one from too few calls."""

    low: float
    high: float | None
    #: The p95 itself, where replays give a better one than the level's own delays.
    likely: float | None = None


#: From the places of some measured calls: the arrivals of a replay, and their service times.
Draw = Callable[[np.random.Generator, np.ndarray], tuple[np.ndarray, np.ndarray]]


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
    # A stable queue that is nearly full wanders too, so the steps must agree, not only the ends.
    steps = np.diff(medians)
    steady = steps.mean() > mean_reach(steps, 0.005)
    if medians[-2:].max() - np.quantile(delay, 0.05) <= NO_GROWTH * span_s:
        return None if steady and medians[-1] > 1.1 * medians[0] else True
    if steady:
        return False
    rising = np.corrcoef(at, delay)[0, 1] > 2 / math.sqrt(len(at))
    long_enough = span_s >= CYCLES * np.median(delay)
    return True if long_enough and not rising and _independent_calls(delay) >= CYCLES else None


def has_room(arrivals: Sequence[float], delays: Sequence[float], rate: float) -> bool:
    """Whether a server was seen to answer faster than `rate`, while busy or busier than usual.

    Level delays do not show that: a server just past its capacity is slow to build a queue.
    """
    at = np.asarray(arrivals)
    moments = np.concatenate([at, at + np.asarray(delays)])
    order = np.argsort(moments, kind="stable")
    changes = np.where(order < len(at), 1, -1)
    in_flight, gaps = changes.cumsum()[:-1], np.diff(moments[order])
    usual = in_flight @ gaps / (gaps.sum() or 1)
    for busy in in_flight >= 1, in_flight >= usual:
        answered, due = (changes[1:][busy] < 0).sum(), rate * gaps[busy].sum()
        if answered - due > SPARE_DEVIATIONS * math.sqrt(due):
            return True
    return False


@lru_cache(maxsize=256)
def one_worker(
    service_s: tuple[float, ...], rate: float, doubt: float
) -> tuple[bool | None, Bounds | None]:
    """Whether a worker with these service times is stable at this rate, and if so its p95.

    Its queue follows from them, so long replays take the luck of one level's arrivals out of it.
    """
    service = np.asarray(service_s)

    def draw(rng: np.random.Generator, calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        work, gaps = service[rng.choice(calls, ARRIVALS)], rng.exponential(1 / rate, ARRIVALS)
        return gaps.cumsum() - gaps, work

    return _replayed(rate * service, draw, 1, doubt)


@lru_cache(maxsize=256)
def callers(
    service_s: tuple[float, ...],
    lasted_s: tuple[float, ...],
    count: int,
    workers: int,
    doubt: float,
) -> tuple[bool | None, Bounds | None]:
    """The same for so many callers, whose turns go to the workers in rotation.

    `lasted_s` is how much of a call each turn took up, with its share of the pauses.
    """
    service, lasted = np.asarray(service_s), np.asarray(lasted_s)
    shape = count, max(ARRIVALS // count, 40)

    def draw(rng: np.random.Generator, calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turns = rng.choice(calls, shape)
        # Pauses vary, so that even callers with turns of one length drift past each other.
        at = (lasted[turns] * rng.uniform(0.7, 1.3, shape)).cumsum(axis=1)
        at -= rng.uniform(0, 10 * lasted.mean(), (count, 1))
        all_talk = (at > at[:, 0].max()) & (at <= at[:, -1].min())
        order = np.argsort(at[all_talk])
        return at[all_talk][order], service[turns[all_talk]][order]

    # Each turn's part in the ratio of the two sums.
    ratio = service.sum() / lasted.sum()
    busy = count / workers * (ratio + (service - ratio * lasted) / lasted.mean())
    return _replayed(busy, draw, workers, doubt)


def _replayed(
    busy: np.ndarray, draw: Draw, workers: int, doubt: float
) -> tuple[bool | None, Bounds | None]:
    """The mean of `busy`, which has a value for each measured call, is a worker's utilisation."""
    if (count := len(busy)) < 6:
        return None, None
    if busy.mean() - mean_reach(busy, doubt) >= 1:
        return False, None
    rng, p95s = np.random.default_rng(0), []
    for _ in range(REPLAYS):
        drawn = draw(rng, rng.choice(count, count))
        at, work = (own[: len(own) // workers * workers].reshape(-1, workers) for own in drawn)
        owed = np.cumsum(work[:-1] - np.diff(at, axis=0), axis=0)
        waits = owed - np.minimum.accumulate(np.minimum(owed, 0))
        p95s.append(np.quantile(waits + work[1:], 1 - TAIL) if len(waits) else work.max(initial=0))
    low, likely, high = map(float, np.quantile(p95s, [doubt / 2, 0.5, 1 - doubt / 2]))
    # A sample that is short of rare slow calls understates both the mean and its error.
    padded = np.append(busy, busy.max())
    if padded.mean() + mean_reach(padded, doubt) >= 1:
        return None, Bounds(low, None, likely)
    return True, Bounds(low, high, likely)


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
