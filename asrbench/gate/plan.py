"""Choosing the calls and streams of a block, for the questions that are still open."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, cycle, islice

from asrbench.data.clip import Clip
from asrbench.gate.deck import Deck
from asrbench.gate.questions import MEMORY, Question, batch_size, chunk_ms
from asrbench.gate.sequential import MIN_BLOCKS, MIN_SAMPLES
from asrbench.measure.batch import batch_clips
from asrbench.results.records import Clock
from asrbench.runner.tasks import Task
from asrbench.suite.measures import BatchSpec
from asrbench.suite.model import Suite, System

#: A round takes about this much audio from each band, and at most this many clips.
ROUND_S, ROUND_CLIPS = 10, MIN_SAMPLES // MIN_BLOCKS
PACED_S = 5
#: A p95 needs this many calls in each block.
P95_CALLS = 20

Timer = Callable[[], float]
#: Tasks for both sides.
Step = list[Task]


class Planner:
    def __init__(
        self,
        suite: Suite,
        system: System,
        clips: Mapping[str, Clip],
        *,
        repeat_s: float,
        most_s: float,
        offline: bool,
        can_replay: Callable[[], bool],
    ) -> None:
        """Each kind of work is repeated for `repeat_s`, or for up to `most_s` if it needs more."""
        self._suite, self._system, self._clips = suite, system, clips
        self._repeat_s, self._most_s = repeat_s, most_s
        self._offline, self.can_replay = offline, can_replay
        self._calls, self._streams, self._paced = (Deck(clips, suite.seed) for _ in range(3))
        self._repeats = count()

    def steps(self, asked: Sequence[Question], number: int, now: Timer) -> Iterator[Step]:
        """The steps of block `number`. Each is chosen once the one before it has been done."""

        def about(*families: str) -> list[Question]:
            return [question for question in asked if question.family in families]

        # A task's `repeat` says which side goes first, and the sides take turns to open a block.
        last = next(self._repeats)
        self._repeats = count(last + (last + number) % 2)
        memory, streaming = about(*MEMORY), [q for q in asked if q.streams]
        if about("rtf"):
            yield from self._offline_rounds(about("rtf"), now)
        elif memory and self._offline:
            yield self._step(self._calls.deal(self._clips, ROUND_CLIPS, 4 * ROUND_S))
        for question in about("wer"):
            yield from map(self._step, self._coverage(self._calls, question, number, now))
        if streaming or (memory and not self._offline):
            yield from self._stream_rounds(streaming, number, now)
        if memory:
            shortest = min(self._clips, key=lambda key: self._clips[key].duration_s)
            (task,) = self._step([shortest], None if self._offline else "paced")
            yield [task._replace(measure="memory")]
        if about("audio_s_per_s"):
            for _ in self._rounds(now):
                yield [Task("batch", self._batch(), 1, next(self._repeats))]

    def _rounds(self, now: Timer, short: Callable[[], bool] = bool) -> Iterator[None]:
        """Yield once a round. The first has the warm-up in it, and they come in twos if cheap."""
        started = now()
        yield
        warm, done = now(), 1
        while now() - started < self._most_s and (
            now() - warm < self._repeat_s or done % 2 or short()
        ):
            yield
            done += 1

    def _offline_rounds(self, asked: Sequence[Question], now: Timer) -> Iterator[Step]:
        bands = {question.where: question.clips for question in asked}
        tails = {question.where for question in asked if question.metric.endswith("p95")}
        calls: Counter[str] = Counter()

        def short() -> bool:
            return calls.total() < ROUND_CLIPS or any(calls[band] < P95_CALLS for band in tails)

        for _ in self._rounds(now, short):
            hands = {b: self._calls.deal(keys, ROUND_CLIPS, ROUND_S) for b, keys in bands.items()}
            calls.update({band: len(hand) for band, hand in hands.items()})
            yield self._step([key for hand in hands.values() for key in hand])

    def _stream_rounds(self, asked: Sequence[Question], number: int, now: Timer) -> Iterator[Step]:
        if not self.can_replay():
            yield self._step(self._streams.deal(self._clips, ROUND_CLIPS, PACED_S), "paced")
            return
        if any(question.family == "first_token_ms" for question in asked) or not number:
            fits_s = max(PACED_S, 1.5 * min(clip.duration_s for clip in self._clips.values()))
            short = [key for key, clip in self._clips.items() if clip.duration_s <= fits_s]
            yield self._step(self._paced.deal(short, ROUND_CLIPS, 0.8 * PACED_S), "paced")
        # Only now may an adapter have turned out to answer from another thread.
        if self.can_replay():
            if any(q.family in ("word_delay_ms", "final_delay_ms") for q in asked):
                for _ in self._rounds(now):
                    hand = self._streams.deal(self._clips, ROUND_CLIPS, ROUND_S)
                    yield self._step(hand, "replay")
            for question in asked:
                if question.family == "streamed_wer":
                    for hand in self._coverage(self._streams, question, number, now):
                        yield self._step(hand, "replay")

    def _coverage(
        self, deck: Deck, question: Question, number: int, now: Timer
    ) -> Iterator[list[str]]:
        """Hear a whole dataset over the first blocks, or as much of it as time allows."""
        keys, started = question.clips, now()
        due = min(len(keys), math.ceil(len(keys) * (number + 1) / MIN_BLOCKS))
        if number >= MIN_BLOCKS:
            yield deck.deal(keys, ROUND_CLIPS, 4 * ROUND_S)
        while (lacking := due - deck.heard(keys)) > 0 and now() - started < self._most_s / 2:
            yield deck.deal(keys, min(lacking, ROUND_CLIPS), 4 * ROUND_S)

    def _batch(self) -> tuple[str, ...]:
        spec = self._suite.measures(self._system).batch or BatchSpec()
        size = batch_size(self._suite, self._system)
        keys = batch_clips(self._clips, spec.model_copy(update={"sizes": range(1, size + 1)}))
        return tuple(islice(cycle(keys), size))

    def _step(self, keys: Sequence[str], clock: Clock | None = None) -> Step:
        task = Task("offline", (), 1, next(self._repeats))
        if clock:
            size = chunk_ms(self._suite, self._system)
            task = task._replace(measure="streaming", chunk_ms=size, clock=clock)
        return [task._replace(clips=(key,)) for key in keys]
