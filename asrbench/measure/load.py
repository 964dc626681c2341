"""Sweeping concurrent live calls, and random arrivals of file requests."""

import math
from collections.abc import Iterator
from typing import Any

from asrbench.analysis.load import has_too_few_calls, judge, seems_to_hold
from asrbench.data.speech import Span
from asrbench.measure import load_search
from asrbench.measure.load_plan import LevelPlan, Load, Planner
from asrbench.measure.load_workers import LoadWorkers
from asrbench.measure.turns import lack
from asrbench.results.capacity_records import Level, Traffic
from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task
from asrbench.runner.warmup import warmup_audio_s
from asrbench.runner.worker.turns import is_streamed
from asrbench.suite.capacity import STREAMS, LoadSpec
from asrbench.suite.model import System

#: The most trials that a search makes: it doubles the load, and then bisects.
MOST_TRIALS = 12


def levels(spec: LoadSpec) -> list[Load]:
    """The listed levels. For one who does not search, `auto` stands for the default ones."""
    counts = STREAMS if spec.streams == "auto" else spec.streams
    streams = [Load("streams", count) for count in counts]
    return streams + [Load("requests", rate) for rate in spec.requests_per_s]


def is_searched(spec: LoadSpec, traffic: Traffic) -> bool:
    return traffic == "streams" and spec.streams == "auto"


def obstacle(traffic: Traffic, abilities: Abilities, spec: LoadSpec | None = None) -> str | None:
    """Why a system cannot take this traffic, if it cannot."""
    if traffic == "requests":
        return None if abilities.offline else "the adapter only streams"
    if not abilities.streams and not (spec and spec.asks_for_calls):
        return "the adapter does not stream; name `streams` to give it calls as turns"
    why = spec and lack(spec, abilities)
    return f"the adapter {why}" if why else None


def recorded(log: SampleLog, system: str, load: Load, trial: bool = False) -> Level | None:
    """The latest playing of a level, which is also the longest."""
    own = (r for r in reversed(log.all(Level)) if (r.system, r.trial) == (system, trial))
    return next((record for record in own if (record.traffic, record.amount) == load), None)


def reported(log: SampleLog, system: str, spec: LoadSpec) -> list[Load]:
    """The levels that have rows: those that are listed, or that a search played in full."""
    listed = levels(spec)
    if spec.streams != "auto":
        return listed
    played = _played_in_full(log, system) or listed[:1]
    return played + [load for load in listed if load.traffic == "requests"]


def _played_in_full(log: SampleLog, system: str) -> list[Load]:
    own = (r for r in log.all(Level) if r.system == system and r.traffic == "streams")
    return sorted({Load("streams", record.amount) for record in own if not record.trial})


def most_streams(spec: LoadSpec, remote: bool) -> int:
    return spec.max_streams or (load_search.MOST_REMOTE if remote else load_search.MOST_LOCAL)


def _sweeps(spec: LoadSpec | None, can: Abilities | None) -> Iterator[tuple[Traffic, list[float]]]:
    """Each kind of traffic that a system can take, or all if that is not known, and its levels."""
    every = levels(spec) if spec else []
    for traffic in dict.fromkeys(load.traffic for load in every):
        if not (can and obstacle(traffic, can, spec)):
            yield traffic, [load.amount for load in every if load.traffic == traffic]


def plan(job: Job, system: System, abilities: Abilities | None) -> list[LevelPlan]:
    """Each playing that there may be. A search is taken to stay at its highest levels."""
    plans: list[LevelPlan] = []
    for traffic, amounts in _sweeps(spec := job.suite.measures(system).load, abilities):
        assert spec
        remote = not abilities or abilities.remote
        streamed = spec.mode != "file" and (not abilities or abilities.streams)
        planner = Planner(job, system, traffic, streamed=streamed, remote=remote)
        if is_searched(spec, traffic):
            rungs = load_search.ladder(most_streams(spec, remote))
            plans += map(planner.trial, rungs[-MOST_TRIALS:])
            amounts = [*rungs[-load_search.MOST_PLAYED :]]
        plans += [each for amount in amounts for each in planner.playings(amount)]
    return plans


def audio_sent_s(job: Job, system: System, abilities: Abilities | None = None) -> float:
    """The most audio that the sweep sends, warm-up included."""
    plans = plan(job, system, abilities)
    lightest = {each.load.traffic: each for each in reversed(plans)}
    warmups = (warmup_audio_s(job, each.tasks) for each in lightest.values())
    return sum(each.audio_s for each in plans) + sum(warmups)


def collect(bench: Bench) -> None:
    """One system at a time, and one kind of traffic at a time."""
    for name, engine in bench.engines.items():
        system = bench.job.launches[name].system
        for traffic, amounts in _sweeps(bench.job.suite.measures(system).load, engine.abilities):
            if name in bench.lost:
                break
            try:
                with LoadWorkers(bench, name) as workers:
                    _Sweep(bench, workers, _planner(bench, system, traffic), name).run(amounts)
            except WorkerError as error:
                bench.fail(name, Task("load", (), system.beam_size), error)
                bench.retire([name])


def _planner(bench: Bench, system: System, traffic: Traffic) -> Planner:
    job, name = bench.job, system.name
    spec, can = job.suite.measures(system).load, bench.engines[name].abilities
    assert spec

    def describe() -> dict[str, Any]:
        language = next(iter(job.clips_of(system).values())).language
        at = {"beam_size": system.beam_size, "chunk_ms": spec.chunk_ms, "language": language}
        return bench.worker(name).ask("describe", **at)

    def speech(key: str) -> list[Span]:
        return bench.caller.utterances.speech(key)[0]

    streamed = traffic == "streams" and is_streamed(spec.mode, can.streams, can.offline, describe)
    return Planner(job, system, traffic, streamed=streamed, remote=can.remote, speech=speech)


class _Sweep:
    """Plays the levels of one kind of traffic that the log lacks."""

    def __init__(self, bench: Bench, workers: LoadWorkers, planner: Planner, name: str) -> None:
        self._bench, self._workers, self._planner, self._name = bench, workers, planner, name
        self._spec, self._lightest = planner.spec, 1.0
        self._is_new = not _played_in_full(bench.log, name)

    def run(self, amounts: list[float]) -> None:
        progress, label = self._bench.progress, f"load of {self._planner.traffic} on {self._name}"
        if is_searched(self._spec, self._planner.traffic):
            progress.phase(label, MOST_TRIALS + load_search.MOST_PLAYED)
            rungs = load_search.ladder(most_streams(self._spec, self._planner.remote))
            load_search.search(rungs, self._seems_to_hold, self._holds)
            return
        progress.phase(label, len(amounts))
        self._lightest, past_limit = amounts[0], False
        for amount in amounts:  # lightest first, so that no backlog reaches a lighter level
            record = self._decide(amount, again=not past_limit)
            past_limit |= bool(record and judge(record, self._spec).meets is False)

    def _seems_to_hold(self, amount: int) -> bool | None:
        trial = self._planner.trial(amount)
        record = recorded(self._bench.log, self._name, trial.load, trial=True)
        # A trial that met an outage would mislead the resumed search.
        if not record or (self._is_new and all(call.error for call in record.visits)):
            record = self._play(trial)
        self._bench.progress.advance()
        return seems_to_hold(record, self._spec) if record else None

    def _holds(self, amount: int) -> bool | None:
        if not (record := self._decide(amount, again=True)):
            return None
        meets = judge(record, self._spec).meets
        # A lighter level would have fewer calls still.
        blind = has_too_few_calls(record, self._spec) and seems_to_hold(record, self._spec)
        return None if meets is None and blind else bool(meets)

    def _decide(self, amount: float, again: bool) -> Level | None:
        """Play a level, and `again` for longer if that may decide it."""
        first, *longer = self._planner.playings(amount)
        record = recorded(self._bench.log, self._name, first.load) or self._play(first)
        for each in longer if again else ():
            if not record or each.duration_s <= (record.duration_s or math.inf):
                break
            if judge(record, self._spec).needs_longer:
                record = self._play(each) or record
        self._bench.progress.advance()
        return record

    def _play(self, level: LevelPlan) -> Level | None:
        """None if the run's time limit leaves no room for it."""
        if not self._bench.deadline.allows(level.ends_s):
            return None
        record = self._workers.play(level)
        errors = [visit.error for visit in record.visits if visit.error is not None]
        # Errors under load are a result. Nothing but errors under the lightest load is an outage.
        lightest = level.load.amount == self._lightest and not level.trial
        if lightest and errors and len(errors) == len(record.visits):
            raise WorkerError("error", f"every call failed at the lightest load: {errors[0]}")
        self._bench.log.append(record)
        return record
