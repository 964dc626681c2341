"""How long a run will take, from a few calls to each local system."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from asrbench.measure.streaming import BOUNDED_SAMPLE_S
from asrbench.measure.uploads import Upload, upload
from asrbench.measure.workload import Workload, workload
from asrbench.results.records import Abilities, Call, Loaded
from asrbench.runner.bench import Bench
from asrbench.runner.costs import WORKER_S
from asrbench.runner.job import Job
from asrbench.runner.process import WorkerError
from asrbench.runner.provenance import new_log
from asrbench.runner.tasks import Config, Task
from asrbench.runner.warmup import WarmupCalls


@dataclass(frozen=True)
class Estimate:
    system: str
    #: None if it could not be tried, for the reason in `problem`.
    seconds: float | None = None
    load_s: float | None = None
    problem: str | None = None
    abilities: Abilities | None = None


def estimates(job: Job, names: list[str]) -> Iterator[Estimate | Upload]:
    """Load these systems one at a time. One that turns out to be remote gets no audio."""
    log = new_log(job)
    for name in names:
        with Bench(replace(job, launches={name: job.launches[name]}), log) as bench:
            bench.load()
            engine = bench.engines.get(name)
            if engine is None:
                yield Estimate(name, problem=log.failures[-1].message)
            elif engine.abilities.remote:
                host = engine.settings.get("server", "a host that its adapter does not name")
                yield upload(job, job.launches[name].system, engine.abilities, host)
            else:
                work = workload(job, job.launches[name].system, engine.abilities)
                load_s = log.all(Loaded)[-1].seconds
                try:
                    seconds = _calls_s(bench, name, work) + work.workers * (load_s + WORKER_S)
                except WorkerError as error:
                    yield Estimate(
                        name, load_s=load_s, problem=str(error), abilities=engine.abilities
                    )
                else:
                    yield Estimate(name, seconds, load_s, abilities=engine.abilities)


def _calls_s(bench: Bench, name: str, work: Workload) -> float:
    worker = bench.worker(name)

    def probe(task: Task) -> tuple[float, float]:
        sample = bench.caller.call(name, worker, task, "warmup")
        if isinstance(sample, Call):
            return sum(sample.audio_s), sample.stages.total
        return sample.due[-1], sample.busy_s

    by_config: dict[Config, list[tuple[Task, list[float]]]] = defaultdict(list)
    for call in work.calls:
        by_config[call[0].config].append(call)
    total = 0.0
    for index, (config, calls) in enumerate(by_config.items()):
        warmup_calls = WarmupCalls([task for task, _ in calls], bench.job.audio_s)
        tries = warmup_calls.warmup(1 if config.chunk_ms or config.batch_size > 1 else 3, False)
        if index == 0:
            probe(tries[-1])  # the first call is slow
        lengths, seconds = np.array([probe(task) for task in tries]).T
        audio_s = np.array([sum(clips) for _, clips in calls])
        if np.ptp(lengths) > 1:
            busy_s = np.polyval(np.polyfit(lengths, seconds, 1), audio_s).clip(seconds.min())
        else:
            busy_s = audio_s * seconds.sum() / lengths.sum()
        if config.chunk_ms and seconds.sum() > lengths.sum():
            warmup_s = len(warmup_calls.warmup(bench.job.suite.warmup, False)) * seconds.sum()
            total += min(busy_s.sum(), warmup_s + BOUNDED_SAMPLE_S)
        else:
            paced = np.array([bool(task.chunk_ms) and task.clock == "paced" for task, _ in calls])
            total += np.where(paced, audio_s, busy_s).sum()
    return float(total)
