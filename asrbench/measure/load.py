"""Sweeping concurrent live streams, and random arrivals of file requests."""

import math
import random
from collections.abc import Iterator, Mapping
from itertools import groupby, islice
from typing import NamedTuple

import msgspec
import numpy as np

from asrbench.analysis.load import doubt_of, judge
from asrbench.analysis.queueing import calls_needed
from asrbench.data.clip import Clip
from asrbench.measure.throughput import originals
from asrbench.results.capacity_records import Level, Traffic
from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task, shuffle_key
from asrbench.runner.warmup import WarmupCalls, warmup_audio_s
from asrbench.runner.worker.traffic import UNANSWERED
from asrbench.suite.capacity import LONGEST_S, SHORTEST_S, LoadSpec
from asrbench.suite.model import System

#: Traffic is drawn from about this much audio, which the client holds, and at most so many clips.
POOL_AUDIO_S, POOL_CLIPS = 1800, 200
#: Speakers join over this long, or a quarter of a shorter level, before anything is timed.
RAMP_S = 5
#: How long a level waits for its last answers, unless the suite has a `timeout_s`.
DRAIN_S = 60
#: Without `duration_s`, a level that is left undecided is played again, for this many calls.
SECOND_CALLS = 450


class Load(NamedTuple):
    """So many streams at once, or requests a second."""

    traffic: Traffic
    amount: float


def levels(spec: LoadSpec) -> list[Load]:
    streams = [Load("streams", count) for count in spec.streams]
    return streams + [Load("requests", rate) for rate in spec.requests_per_s]


def obstacle(traffic: Traffic, abilities: Abilities) -> str | None:
    """Why a system cannot take this traffic, if it cannot."""
    if traffic == "requests":
        return None if abilities.offline else "the adapter only streams"
    if not abilities.streams:
        return "the adapter does not stream"
    return None if abilities.remote else "concurrent streams need the engine behind a server"


def recorded(log: SampleLog, system: str, load: Load) -> Level | None:
    """The latest playing of a level, which is also the longest."""
    own = (record for record in reversed(log.all(Level)) if record.system == system)
    return next((record for record in own if (record.traffic, record.amount) == load), None)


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


class LevelPlan:
    """One playing of a level. Every system with the same datasets gets the same."""

    def __init__(self, job: Job, system: System, spec: LoadSpec, load: Load, duration_s: float):
        self.load, self.duration_s = load, duration_s
        live = load.traffic == "streams"
        count = int(load.amount) if live else round(load.amount * duration_s)
        clips = originals(job.clips_of(system))
        pool = typical_clips(clips, POOL_CLIPS if live else count, job.suite.seed)
        self.keys = list(dict.fromkeys(pool))
        self.task = Task("load", (), system.beam_size, chunk_ms=spec.chunk_ms if live else None)
        rng = random.Random(f"{job.suite.seed} {load.traffic} {load.amount:g}")
        places = [self.keys.index(key) for key in pool]
        if live:
            ramp_s = min(RAMP_S, duration_s / 4)
            self.crop_s: float | None = max(LONGEST_S, duration_s)
            self.window_s = (ramp_s, ramp_s + duration_s)
            #: A call that starts inside the window is played to its end.
            self.ends_s = self.window_s[1] + min(clips[pool[-1]].duration_s, self.crop_s)
            starts = [ramp_s * (n + rng.random()) / count for n in range(count)]
            self.schedule = [(at, rng.sample(places, len(places))) for at in starts]
            #: The most audio that is sent.
            self.audio_s = sum(self.ends_s - at for at in starts)
        else:
            # Given their number, Poisson arrivals are uniform. Fixing it makes the rate exact.
            self.crop_s, self.window_s, self.ends_s = None, (0, duration_s), duration_s
            starts = sorted(rng.uniform(*self.window_s) for _ in range(count))
            order = islice(_reshuffled(places, rng), count)
            self.schedule = [(at, [place]) for at, place in zip(starts, order, strict=True)]
            self.audio_s = job.audio_s(self.keys[n] for _, [n] in self.schedule)

    @property
    def tasks(self) -> list[Task]:
        """What warm-up calls are drawn from."""
        return [self.task._replace(clips=(key,)) for key in self.keys]


def _reshuffled(places: list[int], rng: random.Random) -> Iterator[int]:
    while True:
        yield from rng.sample(places, len(places))


def durations_s(job: Job, system: System, spec: LoadSpec, load: Load) -> list[float]:
    """How long a level is played for, and then again if that leaves it undecided."""
    if spec.duration_s:
        return [spec.duration_s]
    calls_per_s = load.amount
    if load.traffic == "streams":
        pool = typical_clips(originals(job.clips_of(system)), POOL_CLIPS, job.suite.seed)
        # A speaker also waits for each final text.
        calls_per_s /= job.audio_s(pool) / len(pool) + min(spec.p95_ms / 1000, 1)
    first = max(math.ceil(calls_needed(doubt_of(spec)) / calls_per_s), SHORTEST_S)
    if first > LONGEST_S:  # it cannot be shown to hold, but it may be seen to miss
        return [SHORTEST_S]
    second = min(math.ceil(SECOND_CALLS / calls_per_s), LONGEST_S)
    return [first, second] if second >= 1.5 * first else [first]


def plan(job: Job, system: System, abilities: Abilities | None) -> list[LevelPlan]:
    """Each playing of each level that a system can take or, if that is not known, of all."""
    spec = job.suite.measures(system).load
    if not spec:
        return []
    return [
        LevelPlan(job, system, spec, load, duration_s)
        for load in levels(spec)
        if not (abilities and obstacle(load.traffic, abilities))
        for duration_s in durations_s(job, system, spec, load)
    ]


def audio_sent_s(job: Job, system: System, abilities: Abilities | None = None) -> float:
    """The most audio that the sweep sends, warm-up included."""
    plans = plan(job, system, abilities)
    lightest = {each.load.traffic: each for each in reversed(plans)}
    warmups = (warmup_audio_s(job, each.tasks) for each in lightest.values())
    return sum(each.audio_s for each in plans) + sum(warmups)


def collect(bench: Bench) -> None:
    """One system at a time, lightest load first, so that no backlog reaches a lighter level."""
    for name, engine in bench.engines.items():
        plans = plan(bench.job, bench.job.launches[name].system, engine.abilities)
        for traffic, own in groupby(plans, lambda each: each.load.traffic):
            sweep = [list(playings) for _, playings in groupby(own, lambda each: each.load)]
            bench.progress.phase(f"load of {traffic} on {name}", len(sweep))
            try:
                _sweep(bench, name, sweep)
            except WorkerError as error:
                bench.fail(name, sweep[0][0].task, error)
                bench.retire([name])


def _sweep(bench: Bench, name: str, sweep: list[list[LevelPlan]]) -> None:
    spec = bench.job.suite.measures(bench.job.launches[name].system).load
    assert spec
    past_limit = False
    for playings in sweep:
        record = recorded(bench.log, name, playings[0].load)
        verdict = judge(record, spec) if record else None
        for each in playings[:1] if past_limit else playings:
            played_s = (record.duration_s or math.inf) if record else 0
            if name in bench.lost or (verdict and not verdict.needs_longer):
                break
            if each.duration_s > played_s:
                record = _measure(bench, name, each, must_answer=each is sweep[0][0])
                verdict = judge(record, spec)
        past_limit |= bool(verdict and verdict.meets is False)
        bench.progress.advance()


def _measure(bench: Bench, name: str, level: LevelPlan, must_answer: bool) -> Level:
    job, tasks = bench.job, level.tasks
    worker = bench.ready(name, tasks[0], WarmupCalls(tasks, job.audio_s))
    timeout_s = job.launches[name].system.timeout_s or job.suite.timeout_s or DRAIN_S
    values = worker.ask(
        "traffic",
        level.ends_s + 2 * timeout_s + DRAIN_S,
        sources=bench.caller.sources(tuple(level.keys)),
        languages=[job.clips[key].language for key in level.keys],
        beam_size=level.task.beam_size,
        chunk_ms=level.task.chunk_ms,
        crop_s=level.crop_s,
        schedule=level.schedule,
        window_s=level.window_s,
        timeout_s=timeout_s,
    )
    fields = {"system": name, "clips": level.keys, "duration_s": level.duration_s}
    record = msgspec.convert({**fields, **level.load._asdict(), **values}, Level)
    errors = [visit.error for visit in record.visits if visit.error is not None]
    # Errors under load are a result. Nothing but errors under the lightest load is an outage.
    if must_answer and errors and len(errors) == len(record.visits):
        raise WorkerError("error", f"every call failed at the lightest load: {errors[0]}")
    bench.log.append(record)
    if UNANSWERED in errors:
        bench.retire([name])
    return record
