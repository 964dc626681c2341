"""How the machine's speed changed between the sittings of a resumed run.

A system that joins a run late takes turns with an anchor: an earlier system, which repeats some of
its calls. How much longer those take is the slowdown of that sitting.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from asrbench.results.capacity_records import Fleet, Level
from asrbench.results.log import SampleLog
from asrbench.results.records import Call, Engine, Loaded, Stream
from asrbench.suite.model import Suite

#: The measurements whose samples are streams.
LIVE = ("streaming", "turns")


def samples_by_sitting(log: SampleLog) -> list[list[Call | Stream]]:
    both = zip(log.by_sitting(Call), log.by_sitting(Stream), strict=True)
    return [[*calls, *streams] for calls, streams in both]


def anchors_for(name: str, suite: Suite, engines: Mapping[str, Engine]) -> list[str]:
    """The systems whose speed may stand for this one's, best first.

    That is the baseline, unless another runs on the same kind of device and it does not. A service
    and this machine say nothing about each other.
    """
    own = engines[name]
    alike = [
        system.name
        for system in suite.systems
        if system.name in engines and engines[system.name].abilities.remote == own.abilities.remote
    ]
    return sorted(alike, key=lambda n: (engines[n].on_gpu != own.on_gpu, n != suite.baseline))


@dataclass(frozen=True)
class Slowdown:
    """How many times as long the same work took as in the sittings before."""

    factor: float = 1.0
    #: The system that it was measured on. None if it was not measured.
    anchor: str | None = None
    #: The sittings that it relates, whose times can therefore be compared.
    sittings: frozenset[int] = frozenset()
    #: For the passes over every clip that the anchor took part in.
    by_pass: dict[int | None, float] = field(default_factory=dict)

    def in_pass(self, repeat: int | None) -> float:
        return self.by_pass.get(repeat, self.factor)


class Sittings:
    """When each system was measured, and the slowdown then. Sittings are numbered from 0."""

    def __init__(self, log: SampleLog, suite: Suite, engines: Mapping[str, Engine]) -> None:
        self._log, self._suite, self._engines = log, suite, engines
        self._known: dict[tuple[str, int, bool], Slowdown] = {}

    def of(self, system: str, measure: str, beam_size: int | None = None) -> Counter[int]:
        """How many of these samples each sitting has. Only `offline` takes a beam size."""
        return self._counts.get((system, measure, beam_size), Counter()) if self.many else Counter()

    def slowdown(self, system: str, measure: str, beam_size: int | None = None) -> Slowdown:
        """Over all of these samples."""
        counts = self.of(system, measure, beam_size)
        each = [(self._in(system, n, measure in LIVE), count) for n, count in counts.items()]
        mean = sum(math.log(own.factor) * count for own, count in each) / max(counts.total(), 1)
        return Slowdown(
            math.exp(mean),
            next((own.anchor for own, _ in each if own.anchor), None),
            frozenset(n for own, _ in each for n in own.sittings),
        )

    def paired_seconds(self, system: str, calls: pd.DataFrame) -> np.ndarray:
        """The seconds of a system's rows of `Samples.calls`, with the slowdown taken out."""
        seconds = calls["seconds"].to_numpy(copy=True)
        if self._anchored:
            sittings, passes = self._of_timed_calls[calls.index], calls["repeat"].to_numpy()
            for sitting, repeat in set(zip(sittings.tolist(), passes.tolist(), strict=True)):
                factor = self._in(system, sitting, False).in_pass(repeat)
                seconds[(sittings == sitting) & (passes == repeat)] /= factor
        return seconds

    @property
    def many(self) -> bool:
        return self._log.sittings > 1

    def _in(self, system: str, sitting: int, live: bool) -> Slowdown:
        """From an anchor's samples of the same kind or, failing those, of the other."""
        key = system, sitting, live
        if key not in self._known:
            anchors = anchors_for(system, self._suite, self._engines)
            tried = (
                self._measured(sitting, self._anchored.get((anchor, sitting, kind), []))
                for kind in (live, not live)
                for anchor in anchors
            )
            self._known[key] = next(filter(None, tried), Slowdown(sittings=frozenset([sitting])))
        return self._known[key]

    def _measured(self, sitting: int, repeated: list[Call | Stream]) -> Slowdown | None:
        #: Seconds then and now, by pass. None stands for all samples.
        sums: dict[int | None, np.ndarray] = defaultdict(lambda: np.zeros(2))
        related = {sitting}
        for now in repeated:
            when, then = self._originals.get(_identity(now), (sitting, now))
            if when < sitting and min(_seconds(then), _seconds(now)) > 0:
                before = self._in(now.system, when, isinstance(now, Stream))
                repeat = now.repeat if now.measure == "offline" else None
                for key in {None, repeat}:
                    sums[key] += _seconds(then) / before.in_pass(repeat), _seconds(now)
                related |= before.sittings
        if not sums:
            return None
        factors = {key: float(now_s / then_s) for key, (then_s, now_s) in sums.items()}
        return Slowdown(factors.pop(None), repeated[0].system, frozenset(related), factors)

    def _samples(self, role: str) -> Iterable[tuple[int, Call | Stream]]:
        untimed = {loaded.worker for loaded in self._log.all(Loaded) if loaded.untimed_on}
        for sitting, samples in enumerate(samples_by_sitting(self._log)):
            for sample in samples:
                if sample.role == role and sample.worker not in untimed:
                    yield sitting, sample

    @cached_property
    def _anchored(self) -> dict[tuple[str, int, bool], list[Call | Stream]]:
        found = defaultdict(list)
        for sitting, sample in self._samples("anchor") if self.many else ():
            found[sample.system, sitting, isinstance(sample, Stream)].append(sample)
        return found

    @cached_property
    def _originals(self) -> dict[tuple, tuple[int, Call | Stream]]:
        """The timed samples that anchors repeated, each with its sitting."""
        wanted = {_identity(sample) for own in self._anchored.values() for sample in own}
        return {
            key: (sitting, sample)
            for sitting, sample in self._samples("timed")
            if (key := _identity(sample)) in wanted
        }

    @cached_property
    def _counts(self) -> dict[tuple[str, str, int | None], Counter[int]]:
        found: dict[tuple[str, str, int | None], Counter[int]] = defaultdict(Counter)
        for sitting, sample in self._samples("timed"):
            measure = re.split("[: ]", sample.measure)[0]
            beam_size = sample.beam_size if measure == "offline" else None
            if measure != "throughput":  # a pass that was cut short is made again whole
                found[sample.system, measure, beam_size][sitting] += 1
        both = zip(self._log.by_sitting(Level), self._log.by_sitting(Fleet), strict=True)
        for sitting, (levels, fleets) in enumerate(both):
            for level in levels:
                found[level.system, "load", None][sitting] += 1
            for fleet in fleets:
                found[fleet.system, "throughput", None][sitting] += 1
        return found

    @cached_property
    def _of_timed_calls(self) -> np.ndarray:
        counts = [sum(c.role == "timed" for c in own) for own in self._log.by_sitting(Call)]
        return np.repeat(np.arange(len(counts)), counts)


def _identity(sample: Call | Stream) -> tuple:
    live = (sample.chunk_ms, sample.clock, sample.silence_s) if isinstance(sample, Stream) else ()
    return sample.system, sample.measure, *sample.clips, sample.beam_size, sample.repeat, *live


def _seconds(sample: Call | Stream) -> float:
    """The time in a sample that depends on the machine's speed. 0 if there is none to read."""
    if isinstance(sample, Call):
        return sample.seconds
    if sample.stopped or not (sample.due and sample.emissions):
        return 0
    return sample.emissions[-1].at - sample.due[-1] if sample.asynchronous else sample.busy_s
