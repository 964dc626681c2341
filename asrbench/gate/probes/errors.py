"""The probe of rates that are counted in transcripts, such as WER."""

import math
from collections import defaultdict
from functools import cached_property

import numpy as np

from asrbench.gate.block import Block
from asrbench.gate.order import Order
from asrbench.gate.probes.base import ROUND_CLIPS, ROUND_S, Context, Probe
from asrbench.gate.questions import Question
from asrbench.gate.sequential import MIN_BLOCKS, Bounds, around
from asrbench.gate.verdict import Check
from asrbench.results.records import Stream

#: A difference is taken to repeat exactly once this many clips that differ have repeated it.
STEADY_CLIPS = 5


class ErrorProbe(Probe):
    """Its figure is a property of the suite's clips: exact once all are heard, if texts repeat."""

    def __init__(self, question: Question, context: Context) -> None:
        super().__init__(question, context)
        metric, keys = question.metric, [*question.clips]
        self._leading = context.scorer.leading[context.clips[keys[0]].dataset]
        self._count, total = metric.columns(self._leading) or ("", "")
        self._sign = -1 if metric.better == "higher" else 1
        counts = context.countable.loc[keys]
        counts = counts[(counts[total] > 0) | (counts[self._count] > 0)]
        self._totals: dict[str, float] = dict(zip(counts.index, counts[total], strict=True))
        #: For each clip, both sides' counts at each hearing.
        self._counts: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._dither: dict[str, object] = {}
        self._unsteady, self._allowed = False, self.floor
        self._blocks: set[int] = set()
        self._spoke = [False, False]

    @cached_property
    def order(self) -> Order:
        clips, heard = self.context.clips, self.context.heard[self.question.setting]
        sizes = {key: clips[key].weight * max(total, 1) for key, total in self._totals.items()}
        return Order(sizes, self.context.job.suite.seed, heard)

    @property
    def coverage(self) -> Order | None:
        return self.order

    @property
    def applies(self) -> bool:
        named = self.question.metric.name in self.context.job.suite.gate.metrics
        return bool(self._totals) or self.question.metric.is_leading or named

    def next_round(self) -> list[str]:
        """Clips on which the sides differ, to see whether they do so again."""
        again = [key for key in self._differing() if len(self._counts[key]) == 1]
        wanted = [] if self._steady() or self._unsteady else again[:STEADY_CLIPS]
        return wanted or self.context.within(self.order.least_heard(1), ROUND_S)

    def due(self, number: int) -> list[str]:
        """Where texts vary, each later block hears the clips once more."""
        if not self._unsteady or self.order.unheard:
            return super().due(number)
        heard = self.context.heard[self.question.setting]
        behind = self.order.least_heard(2 * ROUND_CLIPS)
        return [key for key in behind if heard[key] <= number + 1 - MIN_BLOCKS]

    def lacking(self) -> list[str]:
        allowed = self._allowed / self.question.metric.per
        return self.order.to_hear(0 if self._differing() else allowed)

    def add(self, block: Block) -> None:
        if not (pairs := self.pairs(block)):
            return
        self._blocks.add(block.number)
        counts = self.context.count(sample for both in pairs for sample in both)
        for both in pairs:
            if isinstance(both[0], Stream) and both[0].stopped:  # it has only part of the text
                continue
            for side, sample in enumerate(both):
                self._spoke[side] |= any(text.strip() for text in sample.texts)
            for index, key in enumerate(both[0].clips):
                if key in self._totals:
                    before, after = (counts[key, s.texts[index]][self._count] for s in both)
                    dither = [sample.dither and sample.dither[index] for sample in both]
                    self._hear(key, (before, after), dither)

    def _hear(self, key: str, counts: tuple[float, float], dither: object) -> None:
        """A repeat with other dither may differ by that alone. It counts if the first did."""
        earlier = self._counts[key]
        same_audio = self._dither.setdefault(key, dither) == dither
        if earlier and (same_audio or earlier[0][0] != earlier[0][1]):
            self._unsteady |= counts[1] - counts[0] != earlier[0][1] - earlier[0][0]
        earlier.append(counts)

    def check(self) -> Check:
        question, order = self.question, self.order
        if not any(self._totals.values()):
            if (
                len(self._blocks) >= MIN_BLOCKS
                and self._spoke == [True, False]
                and not self._totals
            ):
                return question.check("regression", reason="the candidate returns no text")
            texts = any(self.context.clips[key].text is not None for key in question.clips)
            reason = "the references hold nothing that it counts"
            return question.check("skipped", reason=reason if texts else "no reference transcripts")
        keys = [key for key in order.sample if key in self._counts]
        if not any(self._totals[key] for key in keys):
            if len(self._blocks) >= MIN_BLOCKS and not self._counts:
                return question.check("skipped", reason="the baseline cannot keep up")
            return self.unmeasured()
        bounds, baseline = self._estimate(keys)
        per, name = question.metric.per, question.metric.name
        self._allowed = max(self.margin * per * abs((self._sign < 0) - baseline), self.floor)
        check = self.decided(
            bounds.times(per),
            self._allowed,
            len(self._blocks),
            metric=name.replace("wer", self._leading) if question.metric.is_leading else name,
            scale="points" if question.metric.unit == "%" else "",
            baseline=per * baseline,
            candidate=per * max(baseline + self._sign * bounds.value, 0),
        )
        if check.status == "inconclusive" and check.low is not None and not self._unsteady:
            check.more_blocks = 1
            if order.unheard:
                check.reason = f"it has heard {check.heard:,} of {check.clips:,} clips"
        return check

    def _differing(self) -> list[str]:
        return [key for key, ((old, new), *_) in self._counts.items() if old != new]

    def _steady(self) -> bool:
        repeats = [len(self._counts[key]) > 1 for key in self._differing()]
        return not self._unsteady and sum(repeats) >= min(STEADY_CLIPS, len(repeats))

    def _estimate(self, keys: list[str]) -> tuple[Bounds, float]:
        """Bounds on the worsening over all the clips, from a sample; and the baseline's rate.

        The doubt comes from texts that vary between hearings, from the spread among the clips
        heard, and from the chance that some unheard ones go wholly wrong.
        """
        order, clips = self.order, self.context.clips
        # Clips that differed are heard more often, so all count for as many hearings as the least.
        passes = min(len(self._counts[key]) for key in keys) if self._unsteady else 1
        old, new = np.array([self._counts[key][:passes] for key in keys]).mean(axis=1).T
        more, totals = self._sign * (new - old), np.array([self._totals[key] for key in keys])
        chances = np.array([*map(order.chance, keys)])
        weights = np.array([clips[key].weight for key in keys]) / chances
        whole = weights @ totals
        rate = float(weights @ more / whole)
        variance = (1 - chances) * (more - rate * totals) ** 2
        if not self._steady():
            variance += chances * np.array([*map(self._noise, keys)]) / passes
        error = math.sqrt(weights**2 @ variance) / whole
        bounds = around(rate, error, len(keys) - 1, len(self._blocks), self.context.look)
        first = {key: self._sign * (own[0][1] - own[0][0]) for key, own in self._counts.items()}
        worst = max(1, *(errors / max(self._totals[key], 1) for key, errors in first.items()))
        unheard = worst * order.blind_spot
        high = rate + unheard / 2 + math.hypot(bounds.high - rate, unheard / 2)
        if unheard:  # other questions have had clips heard that this sample has not reached
            seen = sum(clips[key].weight * errors for key, errors in first.items())
            high = max(high, seen / order.total + unheard)
        return bounds._replace(high=high), float(weights @ old / whole)

    def _noise(self, key: str) -> float:
        """The variance of a clip's difference. One that was heard once may be all noise."""
        more = [new - old for old, new in self._counts[key]]
        return float(np.var(more, ddof=1)) if self._unsteady and len(more) > 1 else more[0] ** 2
