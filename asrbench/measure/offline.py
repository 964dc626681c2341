"""The passes over every clip at batch 1, which accuracy, RTF and the beam sweep share."""

from functools import partial
from itertools import count

from asrbench.analysis import rtf
from asrbench.measure import memory
from asrbench.results.records import Abilities, Call
from asrbench.results.samples import Samples
from asrbench.results.stats import MIN_WORKERS
from asrbench.runner.executor import Executor
from asrbench.runner.job import Job
from asrbench.runner.tasks import Task
from asrbench.suite.model import System


def plan(job: Job, system: System, abilities: Abilities, enough: int | None = None) -> list[Task]:
    """`enough` is the number of passes that met the precision target, if any have."""
    if not abilities.offline:
        return []
    wanted = job.suite.measures(system)
    passes = {}
    if wanted.beam and abilities.beams:
        passes = dict.fromkeys(wanted.beam.sizes, wanted.beam.repeats)
    own = wanted.rtf.repeats if wanted.rtf else 1 if wanted.accuracy else 0
    if enough and wanted.rtf and wanted.rtf.target:
        own = min(own, enough)
    passes[system.beam_size] = max(own, passes.get(system.beam_size, 0))
    return [
        Task("offline", (key,), beam_size, repeat)
        for key in job.clips_of(system)
        for beam_size, repeats in passes.items()
        for repeat in range(repeats)
    ]


def is_timed(job: Job, system: System, abilities: Abilities) -> bool:
    """Whether a system's passes are for speed, and not for their transcripts alone."""
    wanted = job.suite.measures(system)
    return bool(wanted.rtf or wanted.batch or (wanted.beam and abilities.beams))


def collect(executor: Executor) -> None:
    """Each pass has fresh workers, since two processes of the same code differ in speed."""
    tasks = executor.planned(plan)
    settled = False
    for repeat in count():
        if not settled and (settled := _precise_after(executor, repeat)):
            tasks = executor.planned(partial(plan, enough=repeat))
        repeats = 1 + max((task.repeat for own in tasks.values() for task in own), default=-1)
        if repeat >= repeats:
            return
        block = {name: [t for t in own if t.repeat == repeat] for name, own in tasks.items()}
        if repeat:
            executor.retire(name for name, own in block.items() if own)
        executor.interleave(
            block, f"every clip, pass {repeat + 1} of {repeats}", after=memory.after_pass
        )


def _precise_after(executor: Executor, passes: int) -> bool:
    """Whether every precision target is met. Systems stop together, so their passes pair up."""
    suite = executor.job.suite
    aiming = {s.name: s for s in suite.systems if (spec := suite.measures(s).rtf) and spec.target}
    if passes < MIN_WORKERS or not aiming:
        return False
    # A resumed run finishes the pass that it had begun.
    if any(
        (call.measure, call.role, call.repeat) == ("offline", "timed", passes)
        for call in executor.log.all(Call)
        if call.system in aiming
    ):
        return False
    samples = Samples(executor.log)
    return not any(rtf.imprecise(samples, system) for system in aiming.values())
