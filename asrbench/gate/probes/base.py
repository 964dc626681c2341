"""What every probe does: choose clips, take blocks, and answer its question."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from asrbench.gate.block import Block
from asrbench.gate.order import Order
from asrbench.gate.questions import Pair, Question, Setting
from asrbench.gate.sequential import MIN_BLOCKS, MIN_CALLS, Bounds, Look, blocks_to_settle
from asrbench.gate.stalls import Clips
from asrbench.gate.verdict import Check
from asrbench.metrics import METRICS
from asrbench.results.log import SampleLog
from asrbench.results.records import Sample, Stream
from asrbench.runner.job import Job
from asrbench.scoring.scorer import Scorer

#: A round takes about this much audio for each question, and at most this many clips.
ROUND_S, ROUND_CLIPS = 10, MIN_CALLS // MIN_BLOCKS
#: A round of really paced streams takes about this much.
PACED_S = 4
#: Where there is no time to hear every clip, a pass allows for unheard ones that take this many
#: times longer. A margin under the default does not ask for more clips.
UNHEARD_SLOWDOWN, LEAST_BLIND_SPOT = 10, 0.005
COUNTED = sorted({metric.counts[0] for metric in METRICS.values() if metric.counts})


class Context:
    """What the probes of one baseline and its candidate share."""

    def __init__(self, job: Job, log: SampleLog, pair: Pair) -> None:
        self.job, self.log, self.pair = job, log, pair
        self.clips = job.clips_of(job.launches[pair.candidate].system)
        #: How often each clip has been run, at each setting.
        self.heard: dict[Setting, Counter[str]] = defaultdict(Counter)
        self.look = Look()
        #: Whether there is time to hear every clip.
        self.time_for_all = True
        self._counts: dict[tuple[str, str], dict[str, float]] = {}

    @cached_property
    def scorer(self) -> Scorer:
        job = self.job
        return Scorer.of(job.suite, job.clips, self.log.run.keywords, base_dir=job.base_dir)

    @cached_property
    def countable(self) -> pd.DataFrame:
        """By key, each clip's counts for a wrong transcript: its totals, and what it can lose."""
        keys = [*self.clips]
        return self.scorer.count(keys, ["zzz"] * len(keys)).set_axis(keys)

    def count(self, samples: Iterable[Sample]) -> Mapping[tuple[str, str], dict[str, float]]:
        """The counts of each clip and text so far, these samples' among them."""
        texts = (own for sample in samples for own in zip(sample.clips, sample.texts, strict=True))
        if new := [own for own in dict.fromkeys(texts) if own not in self._counts]:
            counts = self.scorer.count([key for key, _ in new], [text for _, text in new])
            rows = (
                dict(zip(COUNTED, row, strict=True)) for row in counts[COUNTED].to_numpy().tolist()
            )
            self._counts.update(zip(new, rows, strict=True))
        return self._counts

    def is_paced(self, setting: Setting) -> bool:
        """Whether its streams take real time. An engine that answers from another thread's do."""
        streams = (s for s in self.log.all(Stream) if s.system in self.pair)
        return bool(setting.chunk_ms) and (
            setting.clock == "paced" or any(stream.asynchronous for stream in streams)
        )

    def order(self, setting: Setting, keys: Iterable[str]) -> Order:
        """These clips, by their share of the audio."""
        sizes = {key: self.clips[key].weight * self.clips[key].duration_s for key in keys}
        return Order(sizes, self.job.suite.seed, self.heard[setting])

    def within(self, keys: Iterable[str], audio_s: float) -> list[str]:
        """The first of these clips, as many as it takes to fill `audio_s`."""
        taken = []
        for key in keys:
            taken.append(key)
            if (audio_s := audio_s - self.clips[key].duration_s) <= 0:
                break
        return taken


class Probe(ABC):
    """Gathers the evidence for one question, and answers it."""

    def __init__(self, question: Question, context: Context) -> None:
        self.question, self.context = question, context
        self.margin, self.floor = context.job.suite.gate.tolerance(question.metric.name)

    @abstractmethod
    def add(self, block: Block) -> None:
        """Take what a block says about the question, if anything."""

    @abstractmethod
    def check(self) -> Check:
        """The answer so far."""

    @cached_property
    def order(self) -> Order:
        """The clips that it samples."""
        return self.context.order(self.question.setting, self.question.clips)

    @property
    def coverage(self) -> Order | None:
        """The clips that a pass speaks for, and should have heard."""
        return None

    @property
    def blind_spot(self) -> float:
        return order.blind_spot if (order := self.coverage) else 0

    @property
    def applies(self) -> bool:
        """False if the question is not even worth listing as skipped."""
        return True

    def next_round(self) -> list[str]:
        """The clips to run next."""
        if self.question.setting.batch_size > 1:  # the clip brings its batch
            return self.order.least_heard(1)
        audio_s = PACED_S if self.context.is_paced(self.question.setting) else ROUND_S
        return self.context.within(self.order.least_heard(ROUND_CLIPS), audio_s)

    def wants_rounds(self, calls: Counter[str]) -> bool:
        """Whether a block that has run these clips is still too small."""
        return False

    def is_noisy(self, calls: Counter[str]) -> bool:
        """Whether a block that has run these clips would gain much from running them again."""
        return False

    def due(self, number: int) -> list[str]:
        """The next clips to hear in this block, so that the first blocks hear them all."""
        if not (order := self.coverage):
            return []
        later = len(order.sizes) * max(MIN_BLOCKS - 1 - number, 0) // MIN_BLOCKS
        return order.unheard[: -later or None][: 2 * ROUND_CLIPS]

    def reruns(self) -> list[Clips]:
        """The calls to make again, before the block's workers end."""
        return []

    def lacking(self) -> list[str]:
        """The unheard clips that a pass needs, however long they take."""
        blind_spot = max(self.margin / UNHEARD_SLOWDOWN, LEAST_BLIND_SPOT)
        return order.to_hear(blind_spot) if (order := self.coverage) else []

    def decided(self, bounds: Bounds, allowed: float, blocks: int, **found: Any) -> Check:
        """The answer that these bounds give. What is unheard holds a pass back."""
        if math.isfinite(bounds.low):
            resolvable = allowed + bounds.value - bounds.low
            found.update(low=bounds.low, high=bounds.high, resolvable=resolvable)
        check = self.question.check(
            bounds.decide(allowed), change=bounds.value, allowed=allowed, blocks=blocks, **found
        )
        if check.status == "inconclusive":
            check.more_blocks = blocks_to_settle(bounds, allowed, blocks, self.context.look)
        if order := self.coverage:
            check.clips = len(order.sizes)
            check.heard = check.clips - len(order.unheard)
            if check.heard < check.clips and (self.context.time_for_all or self.lacking()):
                hold(check, f"it has heard {check.heard:,} of {check.clips:,} clips")
        return check

    def unmeasured(self) -> Check:
        reason = "nothing to compare has been measured"
        return self.question.check("inconclusive", reason=reason, more_blocks=MIN_BLOCKS)

    def pairs(self, block: Block) -> Sequence[Any]:
        """A block's samples of the question's setting and clips."""
        own = block.samples.get(self.question.setting, ())
        return [both for both in own if both[0].clips[0] in self._clips]

    @cached_property
    def _clips(self) -> set[str]:
        return set(self.question.clips)


def hold(check: Check, reason: str) -> None:
    """Keep a check from passing yet."""
    if check.status == "pass":
        check.status, check.reason, check.more_blocks = "inconclusive", reason, 1
