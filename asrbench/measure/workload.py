"""Every call that a run would make, worked out without making one."""

from collections import defaultdict
from dataclasses import dataclass, field

from asrbench.measure import batch
from asrbench.measure.catalogue import MEASUREMENTS
from asrbench.results.records import Abilities
from asrbench.runner.caller import crop_s
from asrbench.runner.job import Job
from asrbench.runner.tasks import Config, Task, slots
from asrbench.runner.warmup import WarmupCalls, lengths_s
from asrbench.suite.model import System


@dataclass
class Workload:
    #: Each call, discarded ones too, with the length of each clip in it.
    calls: list[tuple[Task, list[float]]] = field(default_factory=list)
    workers: int = 0

    @property
    def audio_s(self) -> float:
        return sum(sum(lengths) for _, lengths in self.calls)


def workload(job: Job, system: System, abilities: Abilities) -> Workload:
    """It assumes that nothing fails or stops early: no stream, and no repeats for precision."""
    work = Workload()

    def add(task: Task, limit_s: float = float("inf")) -> None:
        work.calls.append((task, lengths_s(job, task, limit_s)))

    tasks = [task for own in MEASUREMENTS for task in own.calls(job, system, abilities)]
    passes = {task for task in tasks if task.measure == "offline"}
    batches = [task for task in tasks if task.measure == "batch"]
    last = max((task.repeat for task in passes), default=0)
    # The largest batch's memory is read in a fresh worker, which goes on to all that follows.
    after_memory = last + bool(batches and not abilities.remote)
    by_worker: dict[tuple[int, Config], list[Task]] = defaultdict(list)
    for task in tasks:
        if task.measure != "batch" or batch.as_pass(task) not in passes:
            add(task)
            worker = task.repeat if task.measure == "offline" else after_memory
            by_worker[worker, task.config].append(task)
    hands_over = job.suite.warmup and len(job.suite.systems) > 1 and not abilities.remote
    for (_, config), own in by_worker.items():
        warmup_calls = WarmupCalls(own, job.audio_s)
        discarded = warmup_calls.warmup(job.suite.warmup, really_paced=abilities.remote)
        if hands_over and config.chunk_ms is None and config.beam_size == system.beam_size:
            # In balanced order, a system often follows itself.
            count = len(list(slots({system.name: own}, job.audio_s, job.suite.seed))) // 2
            discarded += [warmup_calls.handover()] * count
        for task in discarded:
            add(task, crop_s(task))
    work.workers = last + 1
    if not abilities.remote:
        for task in {len(task.clips): task for task in batches}.values():
            add(task)
            work.workers += 1
    return work
