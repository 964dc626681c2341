"""Timing the same clips at each batch size."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Protocol

from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities, Call, Memory
from asrbench.runner import ration
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.tasks import Task, finished
from asrbench.suite.measures import BatchSpec
from asrbench.suite.model import System


class Spoken(Protocol):
    @property
    def duration_s(self) -> float: ...
    @property
    def language(self) -> str: ...
    @property
    def copy_of(self) -> object: ...


def batch_clips(clips: Mapping[str, Spoken], spec: BatchSpec) -> list[str]:
    """The clips nearest to `clip_s`, shortest first: enough for the largest size they can fill.

    A call has one language, so they come from the commonest. Degraded copies are a last resort.
    """
    by_language = defaultdict(list)
    clean = {key: clip for key, clip in clips.items() if not clip.copy_of}
    for key, clip in (clean or clips).items():
        by_language[clip.language].append(key)
    keys = max(by_language.values(), key=len)
    count = max((size for size in spec.sizes if size <= len(keys)), default=0)
    nearest = sorted(keys, key=lambda key: abs(clips[key].duration_s - spec.clip_s))[:count]
    return sorted(nearest, key=lambda key: clips[key].duration_s)


def buckets(keys: list[str], size: int) -> list[tuple[str, ...]]:
    """Full batches of neighbours in length. The last overlaps the one before, if it must."""
    starts = range(0, len(keys), size) if size <= len(keys) else ()
    return [tuple(keys[min(start, len(keys) - size) :][:size]) for start in starts]


def plan(job: Job, system: System, abilities: Abilities) -> list[Task]:
    spec = job.suite.measures(system).batch
    if not spec or not abilities.offline:
        return []
    keys = batch_clips(job.clips_of(system), spec)
    return [
        Task("batch", bucket, system.beam_size, repeat)
        for repeat in range(spec.repeats)
        for size in spec.sizes
        for bucket in buckets(keys, size)
    ]


def collect(bench: Bench) -> None:
    tasks = {}
    for name, own in bench.planned(plan).items():
        passes = _passes_beside_curve(bench, name, own)
        tasks[name] = [task for task in own if (name, as_pass(task)) not in passes]
    ration.interleave(bench, tasks, "batch curve", skip=_too_large)


def _passes_beside_curve(bench: Bench, name: str, curve: list[Task]) -> set[tuple[str, Task]]:
    """What was done in the sitting that began a system's curve. Another's speed may differ."""
    if bench.log.sittings < 2 or all(len(task.clips) == 1 for task in curve):
        return bench.done
    *earlier, now = bench.log.by_sitting(Call)
    began = (s for s in earlier if any((c.system, c.measure) == (name, "batch") for c in s))
    return finished(call for call in next(began, now) if call.system == name)


def as_pass(task: Task) -> Task:
    """The same call in a pass over every clip. For a batch of one, its sample serves both."""
    return task._replace(measure="offline")


def _too_large(log: SampleLog, name: str, task: Task) -> bool:
    return len(task.clips) >= smallest_unfit(log, name)


def smallest_unfit(log: SampleLog, system: str) -> float:
    """The smallest batch size that has run out of memory, or infinity."""
    sizes = [f.batch_size for f in log.failures if f.system == system and f.is_ceiling]
    sizes += [m.batch_size for m in log.all(Memory) if m.system == system and not m.fits]
    return min(sizes, default=float("inf"))
