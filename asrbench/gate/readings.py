"""What one block says about one question, as (baseline, candidate) pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from msgspec.structs import replace

from asrbench.analysis.delays import delays
from asrbench.data.clip import Clip
from asrbench.gate.block import Block
from asrbench.gate.questions import MEMORY, Question
from asrbench.results.records import Call, StageTimes, Stream
from asrbench.scoring.timing import timeline
from asrbench.transcript import Word

Both = tuple[float, float]


@dataclass
class Reading:
    """Times are in milliseconds."""

    pairs: list[Both] = field(default_factory=list)
    #: Word delays where the spoken word's end is unknown, so that only the difference counts.
    unanchored: list[Both] = field(default_factory=list)
    #: The calls behind the pairs.
    calls: list[tuple[Call, Call]] = field(default_factory=list)
    #: The sides that have the metric at all.
    baseline: bool = False
    candidate: bool = False

    def add(self, old: Sequence[float], new: Sequence[float]) -> None:
        """Add like values. If their numbers differ, their means stand in for them."""
        self.baseline |= bool(old)
        self.candidate |= bool(new)
        if len(old) == len(new):
            self.pairs += zip(old, new, strict=True)
        elif old and new:
            self.pairs += [(fmean(old), fmean(new))] * min(len(old), len(new))


def read(block: Block, question: Question, clips: Mapping[str, Clip]) -> Reading:
    reading, family = Reading(), question.family
    if family in MEMORY:
        old, new = (getattr(side, family) for side in block.memory) if block.memory else (0, 0)
        reading.add([old] if old else [], [new] if new else [])
    elif not question.streams:
        measure, wanted = "offline" if family == "rtf" else "batch", set(question.clips)
        reading.calls = [
            c for c in block.calls if c[0].measure == measure and c[0].clips[0] in wanted
        ]
        reading.calls = [*map(_without_queueing, reading.calls)]
        for before, after in reading.calls:
            reading.add([1000 * before.seconds], [1000 * after.seconds])
    else:
        for streams in _streams(block, family):
            if family == "word_delay_ms":
                _add_words(reading, *streams, clips[streams[0].clips[0]].words or ())
            else:
                reading.add(*(_delays_ms(stream, family) for stream in streams))
    return reading


def _without_queueing(calls: tuple[Call, Call]) -> tuple[Call, Call]:
    """Leave out the waits for a CPU that other programs held, if both sides' waits are known."""
    if any(call.queued_s is None for call in calls):
        return calls

    def net(call: Call) -> Call:
        share = max(1 - (call.queued_s or 0) / max(call.stages.total, 1e-9), 0)
        stages = {stage: seconds * share for stage, seconds in call.stages.spent().items()}
        return replace(call, seconds=call.seconds * share, stages=StageTimes(**stages))

    return net(calls[0]), net(calls[1])


def _streams(block: Block, family: str) -> list[tuple[Stream, Stream]]:
    """First tokens come from paced streams, and other delays from replays if there are any."""
    replayed = any(old.clock == "replay" for old, _ in block.streams)
    clock = "replay" if replayed and family != "first_token_ms" else "paced"
    return [streams for streams in block.streams if streams[0].clock == clock]


def _delays_ms(stream: Stream, family: str) -> list[float]:
    found = delays(stream, None)
    return [1000 * s for s in (found.first_token if family == "first_token_ms" else found.final)]


def _add_words(reading: Reading, old: Stream, new: Stream, spoken: Sequence[Word]) -> None:
    """Pair the words that both sides end with, by when each appeared for good."""
    before, after = timeline(old.emissions), timeline(new.emissions)
    ends = {id(shown): said.end for said, shown in before.spoken(spoken)}
    # The baseline's words stand as a reference, with their index for a time.
    common = after.spoken([Word(shown.word, k, k) for k, shown in enumerate(before.words)])
    for word, later in common:
        earlier = before.words[int(word.end)]
        end = ends.get(id(earlier))
        zero = earlier.lasting if end is None else end
        pair = 1000 * (earlier.lasting - zero), 1000 * (later.lasting - zero)
        (reading.unanchored if end is None else reading.pairs).append(pair)
    reading.baseline |= bool(before.words)
    reading.candidate |= bool(after.words)
