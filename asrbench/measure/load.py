"""Sweeping concurrent live streams, and random arrivals of file requests."""

import random
from typing import NamedTuple

import msgspec

from asrbench.measure.streaming import paced_clips
from asrbench.results.capacity_records import Level, Traffic
from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task
from asrbench.runner.warmup import Rehearsal, warmup_audio_s
from asrbench.runner.worker.traffic import UNANSWERED
from asrbench.suite.capacity import LoadSpec
from asrbench.suite.model import System

#: Traffic is drawn from this much audio, which the client holds in memory.
POOL_AUDIO_S = 600
#: Speakers join over this share of a level's duration, before anything is timed.
RAMP_SHARE = 0.25
#: How long a level waits for its last answers, unless the suite has a `timeout_s`.
DRAIN_S = 60


class Step(NamedTuple):
    traffic: Traffic
    amount: float


def levels(spec: LoadSpec) -> list[Step]:
    streams = [Step("streams", count) for count in spec.streams]
    return streams + [Step("requests", rate) for rate in spec.requests_per_s]


def obstacle(traffic: Traffic, abilities: Abilities) -> str | None:
    """Why a system cannot take this traffic, if it cannot."""
    if traffic == "requests":
        return None if abilities.offline else "the adapter only streams"
    if not abilities.streams:
        return "the adapter does not stream"
    return None if abilities.remote else "concurrent streams need the engine behind a server"


def recorded(log: SampleLog, system: str, level: Step) -> Level | None:
    own = (record for record in log.all(Level) if record.system == system)
    return next((record for record in own if (record.traffic, record.amount) == level), None)


class Trial:
    """One level's traffic. Every system with the same datasets gets the same."""

    def __init__(self, job: Job, system: System, spec: LoadSpec, level: Step) -> None:
        self.level = level
        self.keys = paced_clips(job.clips_of(system), POOL_AUDIO_S, job.suite.seed)
        live = level.traffic == "streams"
        self.task = Task("load", (), system.beam_size, chunk_ms=spec.chunk_ms if live else None)
        rng = random.Random(f"{job.suite.seed} {level.traffic} {level.amount:g}")
        places = range(len(self.keys))
        if live:
            count, ramp_s = int(level.amount), RAMP_SHARE * spec.duration_s
            # So that every speaker finishes an utterance while the window is open.
            self.crop_s: float | None = spec.duration_s / 2
            self.window_s = (ramp_s, ramp_s + spec.duration_s)
            starts = [ramp_s * (n + rng.random()) / count for n in range(count)]
            self.schedule = [(at, rng.sample(places, len(places))) for at in starts]
            #: The most audio that is sent.
            self.audio_s = sum(self.window_s[1] - at for at in starts)
        else:
            # Given their number, Poisson arrivals are uniform. Fixing it makes the rate exact.
            count = round(level.amount * spec.duration_s)
            self.crop_s, self.window_s = None, (0, spec.duration_s)
            starts = sorted(rng.uniform(*self.window_s) for _ in range(count))
            self.schedule = [(at, [n % len(places)]) for n, at in enumerate(starts)]
            self.keys = self.keys[:count]
            self.audio_s = job.audio_s(self.keys[n] for _, [n] in self.schedule)

    @property
    def tasks(self) -> list[Task]:
        """What warm-up calls are drawn from."""
        return [self.task._replace(clips=(key,)) for key in self.keys]


def plan(job: Job, system: System, abilities: Abilities | None) -> list[Trial]:
    """The levels that a system can take or, if its abilities are not known, all of them."""
    spec = job.suite.measures(system).load
    if not spec:
        return []
    possible = [
        level for level in levels(spec) if not (abilities and obstacle(level.traffic, abilities))
    ]
    return [Trial(job, system, spec, level) for level in possible]


def audio_sent_s(job: Job, system: System, abilities: Abilities | None = None) -> float:
    """The most audio that the sweep sends, warm-up included."""
    trials = plan(job, system, abilities)
    lightest = {trial.level.traffic: trial for trial in reversed(trials)}
    warmups = (warmup_audio_s(job, trial.tasks) for trial in lightest.values())
    return sum(trial.audio_s for trial in trials) + sum(warmups)


def collect(bench: Bench) -> None:
    """One system at a time, lightest load first, so that no backlog reaches a lighter level."""
    for name, engine in bench.engines.items():
        trials = plan(bench.job, bench.job.launches[name].system, engine.abilities)
        todo = [trial for trial in trials if not recorded(bench.log, name, trial.level)]
        if todo:
            bench.progress.phase(f"load on {name}", len(todo))
        broken = set()
        for trial in todo:
            if name not in bench.pool.lost and trial.level.traffic not in broken:
                lightest = next(t for t in trials if t.level.traffic == trial.level.traffic)
                try:
                    _measure(bench, name, trial, must_answer=trial is lightest)
                except WorkerError as error:
                    bench.fail(name, trial.task, error)
                    bench.pool.retire([name])
                    broken.add(trial.level.traffic)
            bench.progress.advance()


def _measure(bench: Bench, name: str, trial: Trial, must_answer: bool) -> None:
    job, tasks = bench.job, trial.tasks
    worker = bench.ready(name, tasks[0], Rehearsal(tasks, job.audio_s))
    timeout_s = job.launches[name].system.timeout_s or job.suite.timeout_s or DRAIN_S
    values = worker.ask(
        "traffic",
        trial.window_s[1] + 2 * timeout_s + DRAIN_S,
        sources=bench.caller.sources(tuple(trial.keys)),
        languages=[job.clips[key].language for key in trial.keys],
        beam_size=trial.task.beam_size,
        chunk_ms=trial.task.chunk_ms,
        crop_s=trial.crop_s,
        schedule=trial.schedule,
        window_s=trial.window_s,
        timeout_s=timeout_s,
    )
    fields = {"system": name, "clips": trial.keys, **trial.level._asdict(), **values}
    record = msgspec.convert(fields, Level)
    errors = [visit.error for visit in record.visits if visit.error is not None]
    # Errors under load are a result. Nothing but errors under the lightest load is an outage.
    if must_answer and len(errors) == len(record.visits):
        raise WorkerError("error", f"every call failed at the lightest load: {errors[0]}")
    bench.log.append(record)
    if UNANSWERED in errors:
        bench.pool.retire([name])
