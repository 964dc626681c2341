"""The probe of a stream's delays, which are paired word by word or chunk by chunk."""

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

from asrbench.analysis.delays import delays
from asrbench.gate.block import Block
from asrbench.gate.order import Order
from asrbench.gate.probes.base import PACED_S, Context, hold
from asrbench.gate.probes.times import PairedProbe
from asrbench.gate.questions import PACED, Question, one_sided, stem
from asrbench.gate.sequential import MIN_BLOCKS, mean_bounds
from asrbench.gate.stalls import ONE_SIDED, RECURRENCES, Timing
from asrbench.gate.verdict import Check
from asrbench.results.records import Stream
from asrbench.scoring.timing import timeline
from asrbench.transcript import Word

#: Each delay's attribute of `Delays` or, for a word's, of `Shown`; and why a side may have none.
STREAM_DELAYS = {
    "first_token_ms": ("first_token", "gives no token that can be traced to a chunk"),
    "word_delay_ms": ("lasting", "streams no text"),
    "word_first_delay_ms": ("first", "streams no text"),
    "time_to_first_word_ms": ("to_first_word", "streams no text"),
    "final_delay_ms": ("final", "cannot keep up with real time"),
    "endpoint_delay_ms": ("endpoint", "marks no endpoint"),
}


class DelayProbe(PairedProbe):
    relative = False

    def __init__(self, question: Question, context: Context) -> None:
        super().__init__(question, context)
        self._attribute, self._lack = STREAM_DELAYS[stem(question.metric)]
        self._of_words = self._attribute in ("first", "lasting")
        #: The baseline's word delays, where the spoken word's end is known.
        self._known: list[float] = []
        self._streamed: set[int] = set()
        #: For each side: whether it has had this delay, and on how many streams it alone had none.
        self._has, self._lost = [False, False], [0, 0]
        self._silent, self._behind = True, [False, False]

    @cached_property
    def order(self) -> Order:
        clips, keys = self.context.clips, self.question.clips
        if stem(self.question.metric) in PACED and self.question.setting.clock == "paced":
            fits_s = max(PACED_S + 1, 1.5 * min(clips[key].duration_s for key in keys))
            keys = [key for key in keys if clips[key].duration_s <= fits_s]
        return self.context.order(self.question.setting, keys)

    @property
    def coverage(self) -> Order | None:
        return None if stem(self.question.metric) in PACED else super().coverage

    def add(self, block: Block) -> None:
        for streams in self.pairs(block):
            self._streamed.add(block.number)
            self._silent &= not streams[1].texts[0].strip()
            spoken = self.context.clips[streams[0].clips[0]].words or ()
            old, new = (self._words if self._of_words else self._delays)(
                streams[0], streams[1], spoken
            )
            for side, (own, other) in enumerate([(old, new), (new, old)]):
                self._behind[side] |= streams[side].stopped
                self._lost[side] += bool(other and not own and streams[side].texts[0].strip())
            if old and new:
                if len(old) != len(new):
                    old, new = ([fmean(own)] * min(len(old), len(new)) for own in (old, new))
                self.timings.append(
                    Timing(block.number, (*streams[0].clips,), old, new, block.rerun)
                )

    def check(self) -> Check:
        if absent := self._absent():
            return absent
        if not self.blocks:
            return self.unmeasured()
        if self.point:
            points = self.points()
            bounds = mean_bounds(points[:, 1] - points[:, 0], self.context.look)
            level: float | None = points[:, 0].mean()
        else:
            bounds, level, _ = self.mean_change()
            if self._of_words:
                level = fmean(self._known) if self._known else None
        scale = self.question.setting.chunk_ms if level is None else abs(level)
        levels = {} if level is None else {"baseline": level, "candidate": level + bounds.value}
        allowed = max(self.margin * scale, self.floor)
        check = self.decided(bounds, allowed, self.blocks, scale="ms", **levels)
        if self._lost[1] > ONE_SIDED * self._lost[0]:
            hold(check, f"the candidate sometimes {self._lack}")
        if self._behind == [False, True]:
            hold(check, "the candidate fell behind the audio")
        return check

    def _absent(self) -> Check | None:
        """The answer where the streams show that a side lacks the delay, always or often."""
        if len(self._streamed) < MIN_BLOCKS:
            return None
        old, new = self._has
        if old and not new and self._silent:
            return self.question.check("regression", reason="the candidate streams no text")
        if self._behind == [False, True] and self._attribute == "final":
            return self.question.check("regression", reason="the candidate cannot keep up")
        if new and self._lost[1] >= max(RECURRENCES, ONE_SIDED * self._lost[0] + 1):
            reason = f"on {self._lost[1]} streams, only the candidate {self._lack}"
            return self.question.check("regression", reason=reason)
        if old and new and not self.timings:
            why = "no word has a known time" if self.point else "the sides have none in common"
            return self.question.check("skipped", reason=why)
        return one_sided(self.question, None if old else self._lack, None if new else self._lack)

    def _delays(self, old: Stream, new: Stream, spoken: Sequence[Word]) -> list[list[float]]:
        sides = [getattr(delays(stream, spoken), self._attribute) for stream in (old, new)]
        self._has = [has or bool(own) for has, own in zip(self._has, sides, strict=True)]
        return [[1000 * seconds for seconds in own] for own in sides]

    def _words(self, old: Stream, new: Stream, spoken: Sequence[Word]) -> list[list[float]]:
        """Pair the words that both sides end with. Without word times only the change is known."""
        before, after = timeline(old.emissions), timeline(new.emissions)
        self._has = [self._has[0] or bool(before.words), self._has[1] or bool(after.words)]
        ends = {id(shown): said.end for said, shown in before.spoken(spoken)}
        sides: list[list[float]] = [[], []]
        # The baseline's words stand as a reference, with their index for a time.
        common = after.spoken([Word(shown.word, k, k) for k, shown in enumerate(before.words)])
        for word, later in common:
            earlier = before.words[int(word.end)]
            times = [getattr(shown, self._attribute) for shown in (earlier, later)]
            end = ends.get(id(earlier))
            if end is not None:
                self._known.append(1000 * (times[0] - end))
            if end is not None or not self.point:
                for own, at in zip(sides, times, strict=True):
                    own.append(1000 * (at - (times[0] if end is None else end)))
        return sides
