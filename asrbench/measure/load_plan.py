"""One playing of a level of load: how long it lasts, and what is said when."""

import math
import random
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from asrbench.analysis.load import doubt_of
from asrbench.analysis.queueing import calls_needed
from asrbench.data.clip import Clip
from asrbench.data.speech import Span
from asrbench.measure.throughput import originals
from asrbench.results.capacity_records import Traffic
from asrbench.runner.job import Job
from asrbench.runner.tasks import Task, shuffle_key
from asrbench.runner.worker.traffic import Part
from asrbench.runner.worker.turns import cut
from asrbench.suite.capacity import LONGEST_S, SHORTEST_S, LoadSpec
from asrbench.suite.model import System

#: Traffic is drawn from about this much audio, which the client holds, and at most so many clips.
POOL_AUDIO_S, POOL_CLIPS = 1800, 200
#: Speakers join over this long, or a quarter of a shorter level, before anything is timed.
RAMP_S = 5
#: Without `duration_s`, a level that is left undecided is played again, for this many calls.
SECOND_CALLS = 450
#: Files also get this many times the budget, which a server that takes many at once needs to
#: show that it has room.
SECOND_BUDGETS = 40
#: How long a trial lasts. Turns come seconds apart, so theirs is longer.
TRIAL_S, TURNS_TRIAL_S = 4, 10
#: The silence that ends a turn, unless the suite says. A level's length allows for turns this long.
SILENCE_MS, TURN_S = 500, 10
#: The number of live calls in a level is left to chance, and some give no answer that is timed.
MARGIN = 1.1


class Load(NamedTuple):
    """So many streams at once, or requests a second."""

    traffic: Traffic
    amount: float


def typical_clips(clips: Mapping[str, Clip], most: int, seed: int) -> list[str]:
    """At most so many clips, whose lengths are spread as the whole dataset's are.

    They are its evenly spaced quantiles, so a clip that stands for many comes up more than once.
    """
    keys = sorted(clips, key=lambda key: (clips[key].duration_s, shuffle_key(seed, key)))
    lengths, weights = np.array([(clips[key].duration_s, clips[key].weight) for key in keys]).T
    count = min(most, POOL_CLIPS, len(keys) if np.ptp(weights) == 0 else POOL_CLIPS)
    if lengths.sum() > POOL_AUDIO_S:
        count = min(count, math.ceil(POOL_AUDIO_S / np.average(lengths, weights=weights)))
    middles = (np.arange(count) + 0.5) / count * weights.sum()
    return [keys[place] for place in np.searchsorted(weights.cumsum(), middles)]


class Planner:
    """Plans one system's levels of one kind of traffic.

    `speech` finds the speech in a clip. Without it, each clip counts as one turn.
    """

    def __init__(
        self,
        job: Job,
        system: System,
        traffic: Traffic,
        *,
        streamed: bool,
        remote: bool,
        speech: Callable[[str], list[Span]] | None = None,
    ) -> None:
        spec = job.suite.measures(system).load
        assert spec
        self.job, self.traffic, self.remote = job, traffic, remote
        self.spec: LoadSpec = spec
        self.clips = originals(job.clips_of(system))
        self.speech = speech or (lambda key: [(0, self.clips[key].duration_s)])
        live = traffic == "streams"
        self.task = Task(
            "load", (), system.beam_size, chunk_ms=spec.chunk_ms if live and streamed else None
        )
        self.silence_ms = (spec.silence_ms or (None if streamed else SILENCE_MS)) if live else None

    @cached_property
    def pool(self) -> list[str]:
        return typical_clips(self.clips, POOL_CLIPS, self.job.suite.seed)

    def calls_per_s(self, amount: float) -> float:
        """How often a request, a stream or a turn begins, at the least."""
        if self.traffic == "requests":
            return amount
        lengths = np.array([self.clips[key].duration_s for key in self.pool])
        if self.silence_ms:
            return amount / (MARGIN * lengths.clip(max=TURN_S).mean() + self.silence_ms / 1000)
        # A server's caller also waits for each final text.
        return amount / (MARGIN * lengths.mean() + min(self.spec.p95_ms / 1000, 1) * self.remote)

    def playings(self, amount: float) -> list["LevelPlan"]:
        """A level's first playing, and the one that follows if that leaves it undecided."""
        return [LevelPlan(self, amount, duration_s) for duration_s in self._durations_s(amount)]

    def trial(self, amount: float) -> "LevelPlan":
        duration_s = TURNS_TRIAL_S if self.silence_ms else TRIAL_S
        return LevelPlan(self, amount, min(duration_s, self.spec.duration_s or math.inf), True)

    def _durations_s(self, amount: float) -> list[float]:
        if self.spec.duration_s:
            return [self.spec.duration_s]
        calls_per_s = self.calls_per_s(amount)
        first = max(math.ceil(calls_needed(doubt_of(self.spec)) / calls_per_s), SHORTEST_S)
        if first > LONGEST_S:  # it cannot be shown to hold, but it may be seen to miss
            return [SHORTEST_S]
        least_s = 0 if self.task.chunk_ms else SECOND_BUDGETS * self.spec.p95_ms / 1000
        second = min(math.ceil(max(SECOND_CALLS / calls_per_s, least_s)), LONGEST_S)
        return [first, second] if second >= 1.5 * first else [first]


class LevelPlan:
    """One playing of a level. Systems that take the same datasets alike get the same."""

    def __init__(self, planner: Planner, amount: float, duration_s: float, trial: bool = False):
        self.planner, self.duration_s, self.trial = planner, duration_s, trial
        self.load, self.task = Load(planner.traffic, amount), planner.task
        seed = planner.job.suite.seed
        self._rng = random.Random(f"{seed} {planner.traffic} {amount:g}")
        #: How many requests, streams or turns to expect.
        self.calls = round(planner.calls_per_s(amount) * duration_s)
        live = planner.traffic == "streams"
        pool = planner.pool if live else typical_clips(planner.clips, self.calls, seed)
        self.keys = list(dict.fromkeys(pool))
        self._places = [self.keys.index(key) for key in pool]
        self.crop_s = max(LONGEST_S, duration_s) if live else math.inf
        self._lengths = [min(planner.clips[key].duration_s, self.crop_s) for key in self.keys]
        ramp_s = min(RAMP_S, duration_s / 4) if self.task.chunk_ms else 0
        self.window_s = (ramp_s, ramp_s + duration_s)
        #: When its audio has ended, at the latest. A stream that starts in the window is whole.
        self.ends_s = self.window_s[1]
        if self.task.chunk_ms and not trial:
            self.ends_s += max(self._lengths) + (planner.silence_ms or 0) / 1000

    @property
    def tasks(self) -> list[Task]:
        """What warm-up calls are drawn from."""
        return [self.task._replace(clips=(key,)) for key in self.keys]

    @property
    def audio_s(self) -> float:
        """The most audio that is sent."""
        if self.load.traffic == "requests":
            return sum(part.end_s for [part] in self.schedule)
        under_way_s = 0 if self.task.chunk_ms else max(self._lengths)
        return self.load.amount * (self.ends_s + under_way_s)

    @cached_property
    def speech(self) -> list[list[Span]]:
        """Of each clip, where calls are turns."""
        return [self.planner.speech(key) if self.planner.silence_ms else [] for key in self.keys]

    @cached_property
    def schedule(self) -> list[list[Part]]:
        """Lists of parts, in order of their starts. One list's parts follow one another."""
        rng, count = self._rng, int(self.load.amount)
        opens, closes = self.window_s
        if self.load.traffic == "requests":
            # Given their number, Poisson arrivals are uniform. Fixing it makes the rate exact.
            starts = sorted(rng.uniform(opens, closes) for _ in range(self.calls))
            order = zip(starts, islice(self._reshuffled(), self.calls), strict=True)
            return [[Part(at, place, 0, self._lengths[place])] for at, place in order]
        if not self.task.chunk_ms:
            # A file is sent when its turn ends, so callers can be in mid-turn from the start.
            early_s = 2 * max(self._lengths)
            said = (self._speaker(-rng.uniform(early_s, 2 * early_s)) for _ in range(count))
            sent = sorted(part._replace(at=part.ends) for parts in said for part in parts)
            return [[part] for part in sent if 0 <= part.at < closes]
        speakers = [[*self._speaker(opens * (n + rng.random()) / count)] for n in range(count)]
        if self.trial:  # they leave as they joined, so that their last answers do not collide
            speakers = [_until(own, own[0].at + self.duration_s) for own in speakers if own]
        if self.planner.silence_ms and self.planner.remote:  # a service takes turns side by side
            speakers = [[part] for parts in speakers for part in parts]
        return sorted(filter(None, speakers))

    @property
    def sent_share(self) -> float | None:
        """The share of a call's time that is in its turns."""
        if not self.planner.silence_ms:
            return None
        said = [self._said(place, 0) for place in self._places]
        sent_s = sum(part.end_s - part.start_s for parts, _ in said for part in parts)
        return sent_s / sum(ends for _, ends in said)

    def _speaker(self, at: float) -> Iterator[Part]:
        """One clip after another, or their turns, from this time until the level's end."""
        places = self._reshuffled()
        while at < self.ends_s:
            parts, at = self._said(next(places), at)
            yield from parts

    def _said(self, place: int, at: float) -> tuple[list[Part], float]:
        """The parts of a clip that starts then, and when the next clip may."""
        silence_s, length_s = (self.planner.silence_ms or 0) / 1000, self._lengths[place]
        spans = cut(self.speech[place], silence_s) if silence_s else [(0, length_s)]
        parts = [Part(at + a, place, a, min(b, self.crop_s)) for a, b in spans if a < length_s]
        return parts, max([at + length_s, *(part.ends for part in parts)])

    def _reshuffled(self) -> Iterator[int]:
        while True:
            yield from self._rng.sample(self._places, len(self._places))


def _until(parts: list[Part], moment: float) -> list[Part]:
    begun = (part for part in parts if part.at < moment - 0.1)
    return [part._replace(end_s=part.end_s - max(part.ends - moment, 0)) for part in begun]
