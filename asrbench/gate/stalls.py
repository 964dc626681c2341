"""The change in a time, with the stalls of an engine told from the hiccups of the machine.

A pair of calls has stalled if one side is far slower than the other pairs predict. The gate runs
it again. A stall that recurs on its clip, or keeps to one side, counts in full. Any other is a
hiccup, and the second run takes its place.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from asrbench.gate.sequential import MIN_BLOCKS, Bounds, Estimate, Look, around, mean_bounds

#: A stall is off by this many standard deviations, by this share, and by this long.
STALL_DEVIATIONS, STALL_SHARE, STALL_MS = 5, 0.25, 1
#: A clip is slow once it has stalled on one side this often, and in most of its runs.
RECURRENCES = 3
#: Stalls keep to one side if it has this many times as many as the other, or so many standard
#: deviations more.
ONE_SIDED, ONE_SIDED_DEVIATIONS = 4, 2.5

Clips = tuple[str, ...]


class Timing(NamedTuple):
    """Both sides' milliseconds for one call or stream: one value each, or one for each word."""

    block: int
    clips: Clips
    old: Sequence[float]
    new: Sequence[float]
    #: It was run because of a stall, so it is no part of the random sample.
    rerun: bool = False


class Stalls:
    """The timings of one metric, sorted into ordinary pairs, slow clips and hiccups."""

    def __init__(self, timings: Sequence[Timing], relative: bool) -> None:
        """`relative` is for times, which change by a factor. Delays may be zero or negative."""
        self._timings, self._relative = timings, relative
        self._old, self._new = np.array([(sum(t.old), sum(t.new)) for t in timings]).T
        self._sizes = np.array([len(t.old) for t in timings])
        self._sampled = np.array([not t.rerun for t in timings])
        self._runs: dict[Clips, list[int]] = defaultdict(list)
        for index, timing in enumerate(timings):
            self._runs[timing.clips].append(index)
        #: `deviation` is that of an ordinary pair's change: of its log, for times.
        self._excess, self._side, self.deviation = self._find()
        stalled = {timings[index].clips for index in np.flatnonzero(self._side).tolist()}
        #: The clips that stall every time, or nearly.
        self.slow = sorted(filter(self._recurs, stalled))
        self._loose = [
            index
            for index in np.argsort(-abs(self._excess)).tolist()
            if self._side[index] and timings[index].clips not in self.slow
        ]
        #: The timings that count, each with the one whose values it takes.
        self._counted = {index: index for index in np.flatnonzero(self._sampled).tolist()}
        self._counted |= self._hiccups()

    def to_run_again(self) -> list[Clips]:
        """The clips whose last run stalled, worst first; and slow ones, for a fresh worker."""
        clips = [self._timings[index].clips for index in self._loose]
        latest = self._timings[-1].block
        blocks = {own: {self._timings[n].block for n in self._runs[own]} for own in self.slow}
        return [
            *(own for own, n in zip(clips, self._loose, strict=True) if self._runs[own][-1] == n),
            *(own for own, seen in blocks.items() if latest not in seen and len(seen) < MIN_BLOCKS),
        ]

    def slower(self) -> list[str]:
        """The clips that stall on the candidate, worst first."""
        added = {own: self._excess[self._runs[own]].mean() for own in self.slow}
        return [own[0] for own in sorted(added, key=lambda own: -added[own]) if added[own] > 0]

    def by_block(self) -> list[np.ndarray]:
        """Each block's (baseline, candidate) values, without the hiccups."""
        blocks: dict[int, list[tuple[float, float]]] = defaultdict(list)
        for index, source in self._counted.items():
            values = self._timings[source]
            blocks[self._timings[index].block] += zip(values.old, values.new, strict=True)
        return [*map(np.array, blocks.values())]

    def change(
        self, weight: Callable[[Clips], float], chance: Callable[[Clips], float], look: Look
    ) -> Estimate:
        """The change of the total in percent or, for delays, of the mean.

        A clip stands for `weight` like it, and had `chance` of being heard by now.
        """
        base = self._old if self._relative else self._sizes
        stands_for = {clips: weight(clips) / chance(clips) for clips in self._runs}

        def total(values: np.ndarray, among: Sequence[Clips]) -> float:
            return sum(stands_for[own] * float(values[self._runs[own]].mean()) for own in among)

        used = {n: s for n, s in self._counted.items() if self._timings[n].clips not in self.slow}
        slow = self.slow if used else []
        used = used or self._counted
        sources = [*used.values()]
        weights = np.array([stands_for[self._timings[index].clips] for index in used])
        blocks = np.unique([self._timings[index].block for index in used], return_inverse=True)[1]
        more, per = (weights * values[sources] for values in (self._new - self._old, base))
        # Each block counts alike, since a worker's luck is the same however long it works.
        rest = np.bincount(blocks, more - more.sum() / per.sum() * per) / np.bincount(blocks)
        bounds = mean_bounds(more.sum() / per.sum() + rest / per.mean(), look)
        level = float(weights @ self._old[sources] / (weights @ self._sizes[sources]))
        if slow:
            whole = total(base, [*self._runs])
            apart = self._slow_total(weight, chance, int(blocks.max()) + 1, look)
            bounds = bounds.times(1 - total(base, slow) / whole).plus(apart.times(1 / whole))
            level = total(self._old, [*self._runs]) / total(self._sizes, [*self._runs])
        # Nothing passes whose stalls came to more than the margin, bar the longest on each side.
        dropped = weights * (self._excess[[*used]] - self._excess[sources])
        net = dropped.sum() - dropped.max(initial=0) - dropped.min(initial=0)
        bounds = bounds._replace(high=max(bounds.high, bounds.value + net / per.sum()))
        if self._relative:
            return Estimate(bounds.times(100), level, level * (1 + bounds.value))
        return Estimate(bounds, level, level + bounds.value)

    def _slow_total(
        self,
        weight: Callable[[Clips], float],
        chance: Callable[[Clips], float],
        blocks: int,
        look: Look,
    ) -> Bounds:
        """The time that slow clips add, with those like them that are still unheard."""
        runs = [weight(own) * (self._new - self._old)[self._runs[own]] for own in self.slow]
        added, chances = np.array([r.mean() for r in runs]), np.array([*map(chance, self.slow)])
        unheard = added * (1 / chances - 1)
        doubt = math.sqrt(added**2 @ ((1 - chances) / chances**2))
        guess = around(float(unheard.sum()), doubt, len(self._runs) - 1, blocks, look)
        # There may be no more of them, but not fewer than none.
        low = max(guess.low, 0) if (added > 0).all() else guess.low
        high = min(guess.high, 0) if (added < 0).all() else guess.high
        noise = math.sqrt(sum(r.var(ddof=1) / len(r) for r in runs))
        heard = around(float(added.sum()), noise, sum(len(r) - 1 for r in runs), blocks, look)
        return heard.plus(Bounds(guess.value, low, high))

    def _find(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Each pair's excess on the candidate and its stalled side (1 candidate, -1 baseline)."""
        old, new = self._old / self._sizes, self._new / self._sizes
        if self._relative:
            old, new = np.maximum(old, 1e-9), np.maximum(new, 1e-9)
            gaps, least = np.log(new / old), math.log1p(STALL_SHARE)
        else:
            gaps, least = new - old, STALL_SHARE * abs(np.median(old))
        usual = np.median(gaps[self._sampled])
        deviation = 1.4826 * np.median(abs(gaps[self._sampled] - usual))
        excess = new - (old * math.exp(usual) if self._relative else old + usual)
        far = abs(gaps - usual) > max(STALL_DEVIATIONS * deviation, least)
        return excess * self._sizes, np.sign(excess) * (far & (abs(excess) > STALL_MS)), deviation

    def _recurs(self, clips: Clips) -> bool:
        sides = self._side[self._runs[clips]]
        most = max((sides > 0).sum(), (sides < 0).sum())
        return bool(most >= RECURRENCES and 2 * most > len(sides))

    def _hiccups(self) -> dict[int, int]:
        """For each stall that neither recurred nor is one of many on its side, its clean rerun."""
        recurring = self._one_sided()
        clean = {}
        for index in self._loose:
            later = (n for n in self._runs[self._timings[index].clips] if n > index)
            rerun = next((n for n in later if not self._side[n]), None)
            if self._sampled[index] and index not in recurring and rerun is not None:
                clean[index] = rerun
        return clean

    def _one_sided(self) -> set[int]:
        """The longest stalls, as far down as they keep to one side.

        A lone one on the candidate counts until some more blocks have passed without another.
        """
        sides = self._side[self._loose]
        found: set[int] = set()
        for side in 1, -1:
            own, other = np.cumsum(sides == side), np.cumsum(sides == -side)
            surely = own - other >= ONE_SIDED_DEVIATIONS * np.sqrt(own + other)
            if len(ends := np.flatnonzero(surely | (own > 1) & (own >= ONE_SIDED * other))):
                longest = self._loose[: ends[-1] + 1]
                hiccup = next((n for n in longest if self._side[n] != side), None)
                found |= {*longest} - {hiccup}  # which could outweigh all the rest
        worst = next((index for index in self._loose if self._side[index] > 0), None)
        if worst is not None and self._timings[-1].block < self._timings[worst].block + MIN_BLOCKS:
            found.add(worst)
        return found
