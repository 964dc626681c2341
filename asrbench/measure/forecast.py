"""How long a run that is under way has left."""

import time
from collections import defaultdict

from asrbench.measure import batch
from asrbench.measure.catalogue import MEASUREMENTS, Measurement
from asrbench.measure.streaming import BOUNDED_SAMPLE_S
from asrbench.runner.costs import Costs, alike
from asrbench.runner.executor import Executor
from asrbench.runner.tasks import Config, Task

#: By system and kind of call: the length of each call's audio.
Planned = dict[tuple[str, Task], list[float]]


class Forecast:
    """The planned calls that have yet to be made, at what each system's calls have cost so far."""

    def __init__(self, executor: Executor) -> None:
        self._executor, self._costs = executor, Costs(executor.job, executor.log)
        self._planned: dict[str, Planned] = {}
        job = executor.job
        self._beam_sizes = {name: own.system.beam_size for name, own in job.launches.items()}
        #: By measurement and system: the waits, or else the audio, that are in no planned call.
        self._other: dict[str, dict[str, float]] = defaultdict(dict)
        passes: set[tuple[str, Task]] = set()
        for own in MEASUREMENTS:
            for name, engine in executor.engines.items():
                other = own.waits_s or own.audio_sent_s
                self._other[own.name][name] = other(
                    job, job.launches[name].system, engine.abilities
                )
            planned = self._planned[own.name] = defaultdict(list)
            for name, tasks in executor.planned(own.calls).items():
                for task in tasks:
                    if task.measure == "offline":
                        passes.add((name, task))
                    if task.measure != "batch" or (name, batch.as_pass(task)) not in passes:
                        planned[name, alike(task)].append(job.audio_s(task.clips))
        self._to_come, self._began = list(MEASUREMENTS), time.monotonic()

    def begin(self, measurement: Measurement) -> None:
        """Those before it are over."""
        self._to_come = MEASUREMENTS[MEASUREMENTS.index(measurement) :]
        self._began = time.monotonic()

    def left_s(self) -> float | None:
        """None until every system that is given files has had one, unless there is a limit."""
        executor = self._executor
        to_limit_s = executor.deadline.to_limit_s()
        failing = {failure.system for failure in executor.log.failures}
        given = {name for own in self._planned.values() for name, t in own if not t.chunk_ms}
        if not all(map(self._costs.has_run, given - failing)):
            return max(to_limit_s, 0) if executor.deadline.limited else None
        other_s = [*map(self._other_s, self._to_come)]
        other_s[0] = max(other_s[0] - (time.monotonic() - self._began), 0)
        calls_s = sum(self._calls_s(self._planned[own.name]) for own in self._to_come)
        return max(min(calls_s + sum(other_s), to_limit_s), 0)

    def _calls_s(self, planned: Planned) -> float:
        costs, total = self._costs, 0.0
        workers: dict[tuple[str, int], bool] = {}
        warmups: dict[tuple[str, Config, int], float] = {}
        for (name, task), lengths in planned.items():
            made = costs.made(name, task)
            left = max(len(lengths) - made, 0)
            mean_s = sum(lengths) / len(lengths)
            seconds = left * costs.seconds(name, task, mean_s)
            if task.chunk_ms and costs.rate(name, task.config) >= 1:  # it will be stopped
                seconds = min(seconds, BOUNDED_SAMPLE_S) * (task.clock == "paced")
            total += seconds
            repeat = task.repeat if task.measure == "offline" else 0
            if repeat or task.measure == "batch":
                workers[name, repeat] = workers.get((name, repeat), True) and not made
            key = name, task.config, repeat
            if made or key not in warmups:
                warmups[key] = 0 if made else costs.warmup_s(name, task, mean_s)
        loads_s = sum(costs.load_s(name) for (name, _), to_come in workers.items() if to_come)
        return total + loads_s + sum(warmups.values())

    def _other_s(self, own: Measurement) -> float:
        if own.waits_s:
            return sum(self._other[own.name].values())
        return sum(
            audio_s * self._costs.rate(name, Config(1, self._beam_sizes[name], None))
            for name, audio_s in self._other[own.name].items()
        )
