"""The passes over every clip at batch 1, which accuracy, RTF and the beam sweep share."""

from asrbench.results.records import Abilities
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.tasks import Task
from asrbench.suite.model import System


def plan(job: Job, system: System, abilities: Abilities) -> list[Task]:
    if not abilities.offline:
        return []
    wanted = job.suite.measures(system)
    passes = {}
    if wanted.beam and abilities.beams:
        passes = dict.fromkeys(wanted.beam.sizes, wanted.beam.repeats)
    own = wanted.rtf.repeats if wanted.rtf else 1 if wanted.accuracy else 0
    passes[system.beam_size] = max(own, passes.get(system.beam_size, 0))
    return [
        Task("offline", (key,), beam_size, repeat)
        for key in job.clips_of(system)
        for beam_size, repeats in passes.items()
        for repeat in range(repeats)
    ]


def collect(bench: Bench) -> None:
    """Each pass has fresh workers, since two processes of the same code differ in speed."""
    tasks = bench.planned(plan)
    repeats = 1 + max((task.repeat for own in tasks.values() for task in own), default=-1)
    for repeat in range(repeats):
        block = {name: [t for t in own if t.repeat == repeat] for name, own in tasks.items()}
        if repeat:
            bench.pool.retire(name for name, own in block.items() if own)
        bench.interleave(block, f"every clip, pass {repeat + 1} of {repeats}")
