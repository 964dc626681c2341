"""The passes over the clips at batch 1, which accuracy, RTF and the beam sweep share.

The first takes every clip, and gives the transcripts. The later ones are for speed alone.
"""

import math
from collections.abc import Collection, Iterable
from itertools import count

from asrbench.analysis import rtf
from asrbench.measure import memory, repeats
from asrbench.results.records import Abilities, Call, Memory
from asrbench.results.samples import Samples
from asrbench.results.stats import MIN_WORKERS
from asrbench.runner import ration
from asrbench.runner.bench import Bench
from asrbench.runner.costs import Costs
from asrbench.runner.executor import Executor
from asrbench.runner.job import Job
from asrbench.runner.tasks import Task
from asrbench.suite.model import System

#: Systems, each with a dataset.
Focus = Collection[tuple[str, str]]


def passes(
    job: Job, system: System, abilities: Abilities, enough: int | None = None
) -> dict[int, int]:
    """How many each beam size has. `enough` is the number that met the precision target."""
    if not abilities.offline:
        return {}
    wanted = job.suite.measures(system)
    found = {}
    if wanted.beam and abilities.beams:
        found = dict.fromkeys(wanted.beam.sizes, wanted.beam.repeats)
    own = wanted.rtf.repeats if wanted.rtf else 1 if wanted.accuracy else 0
    if enough and wanted.rtf and wanted.rtf.target:
        own = min(own, enough)
    found[system.beam_size] = max(own, found.get(system.beam_size, 0))
    return found


def _pass(keys: Iterable[str], counts: dict[int, int], repeat: int) -> list[Task]:
    beam_sizes = [size for size, count in counts.items() if repeat < count]
    return [Task("offline", (key,), size, repeat) for key in keys for size in beam_sizes]


def plan(job: Job, system: System, abilities: Abilities) -> list[Task]:
    """The first pass."""
    return _pass(job.clips_of(system), passes(job, system, abilities), 0)


def plan_later(job: Job, system: System, abilities: Abilities) -> list[Task]:
    """What the later passes usually come to or, where audio is sent away, the most."""
    keys: Collection[str] = job.clips_of(system)
    counts = passes(job, system, abilities)
    if not abilities.remote:
        keys = sorted(repeats.chosen(job, system, keys, repeats.USUAL_NOISE))
    later = range(1, max(counts.values(), default=0))
    return [task for repeat in later for task in _pass(keys, counts, repeat)]


def is_timed(job: Job, system: System, abilities: Abilities) -> bool:
    """Whether a system's passes are for speed, and not for their transcripts alone."""
    wanted = job.suite.measures(system)
    return bool(wanted.rtf or wanted.batch or (wanted.beam and abilities.beams))


def collect(executor: Executor, focus: Focus | None = None) -> None:
    """The first pass."""
    tasks = within(executor.job, executor.planned(plan), focus)
    ration.interleave(executor, tasks, "transcribing", after=_read_memory)


def within(job: Job, tasks: dict[str, list[Task]], focus: Focus | None) -> dict[str, list[Task]]:
    if focus is None:
        return tasks
    return {
        name: [task for task in own if (name, job.clips[task.clips[0]].dataset) in focus]
        for name, own in tasks.items()
    }


def _read_memory(bench: Bench, name: str) -> None:
    """A reading takes the longest clip. Under a time limit, that is given only once for it."""
    job, deadline, worker = bench.job, bench.deadline, bench.live(name)
    if deadline.limited and worker:
        system = job.launches[name].system
        longest = job.longest(job.clips_of(system))
        own = (c for c in bench.log.all(Call) if (c.worker, c.role) == (worker.number, "timed"))
        repeats_of = {call.clips[0]: call.repeat for call in own}
        known = {record.repeat for record in bench.log.all(Memory) if record.system == name}
        seconds = Costs(job, bench.log).seconds(name, Task("offline", (longest,), system.beam_size))
        if longest in repeats_of:
            if repeats_of[longest] in known:
                return
        elif known or seconds > deadline.capped(math.inf) / (2 * len(bench.engines)):
            return
    memory.after_pass(bench, name)


def collect_later(executor: Executor) -> None:
    """Each pass has fresh workers, since two processes of the same code differ in speed."""
    deadline, enough = executor.deadline, None
    for repeat in count(1):
        if not enough and _precise_after(executor, repeat):
            enough = repeat
        most = _most_passes(executor, enough)
        if repeat >= most:
            return
        if not (tasks := _outstanding(executor, repeat, enough)):
            continue
        # Fewer than three passes do not show how far workers differ, so those share the time.
        with deadline.within(deadline.left_s() / max(min(most, MIN_WORKERS) - repeat, 1)):
            if deadline.limited and not deadline.allows(_seconds(executor, tasks, calls=1)):
                return
            executor.retire()
            label = f"timing again, pass {repeat + 1} of {most}"
            if repeat == 1 and not deadline.limited:
                # These show how much calls vary, and so how many more it takes.
                fewest = _outstanding(executor, repeat, enough, noise=0)
                executor.interleave(fewest, label, after=memory.after_pass)
                executor.interleave(_outstanding(executor, repeat, enough), label)
            else:
                ration.interleave(executor, tasks, label, after=_read_memory)


def later_s(executor: Executor, calls: int | None = None) -> float:
    """What the passes up to the third still need, or would with so many `calls` each."""
    later = range(1, min(_most_passes(executor), MIN_WORKERS))
    return sum(_seconds(executor, _outstanding(executor, repeat), calls) for repeat in later)


def _most_passes(executor: Executor, enough: int | None = None) -> int:
    return max((n for own in _counts(executor, enough).values() for n in own.values()), default=0)


def _counts(executor: Executor, enough: int | None) -> dict[str, dict[int, int]]:
    job = executor.job
    return {
        name: passes(job, job.launches[name].system, engine.abilities, enough)
        for name, engine in executor.engines.items()
    }


def _outstanding(
    executor: Executor, repeat: int, enough: int | None = None, noise: float | None = None
) -> dict[str, list[Task]]:
    """A later pass, unless all of it is done. Left out, `noise` is as the log has it."""
    job, tasks = executor.job, {}
    for name, counts in _counts(executor, enough).items():
        system = job.launches[name].system
        keys: Collection[str] = job.clips_of(system)
        if executor.deadline.limited:
            first = _pass(keys, counts, 0)
            keys = list({task.clips[0]: 0 for task in first if (name, task) in executor.done})
        own = repeats.measured_noise(executor.log, job, system, keys) if noise is None else noise
        tasks[name] = _pass(sorted(repeats.chosen(job, system, keys, own)), counts, repeat)
    undone = ((name, task) not in executor.done for name, own in tasks.items() for task in own)
    return tasks if any(undone) else {}


def _seconds(executor: Executor, tasks: dict[str, list[Task]], calls: int | None) -> float:
    """Of a pass in fresh workers, or of so many of its calls."""
    costs, total = Costs(executor.job, executor.log), 0.0
    for name, own in tasks.items():
        if todo := [task for task in own if (name, task) not in executor.done]:
            total += costs.load_s(name) + costs.warmup_s(name, todo[0])
            total += costs.total_s(name, todo) * min((calls or math.inf) / len(todo), 1)
    return total


def _precise_after(executor: Executor, made: int) -> bool:
    """Whether every precision target is met. Systems stop together, so their passes pair up."""
    suite = executor.job.suite
    aiming = {s.name: s for s in suite.systems if (spec := suite.measures(s).rtf) and spec.target}
    if made < MIN_WORKERS or not aiming:
        return False
    # A resumed run finishes the pass that it had begun.
    if any(
        (call.measure, call.role, call.repeat) == ("offline", "timed", made)
        for call in executor.log.all(Call)
        if call.system in aiming
    ):
        return False
    samples = Samples(executor.log)
    return not any(rtf.imprecise(samples, system) for system in aiming.values())
