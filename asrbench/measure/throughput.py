"""The whole dataset through several workers at once, as an offline fleet would run it."""

import time
from collections import deque
from contextlib import ExitStack
from itertools import groupby
from queue import SimpleQueue
from threading import Thread

from asrbench.results.capacity_records import Fleet
from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities, Call, Stream
from asrbench.runner.bench import MAX_FAILURES, Bench
from asrbench.runner.job import Job
from asrbench.runner.process import Worker, WorkerError
from asrbench.runner.tasks import Task
from asrbench.runner.warmup import Rehearsal, warmup_audio_s
from asrbench.suite.capacity import ThroughputSpec
from asrbench.suite.model import System


def label(workers: int) -> str:
    """The `measure` of one pass's samples."""
    return f"throughput with {workers} worker{'s' * (workers != 1)}"


def beam_of(spec: ThroughputSpec, system: System, abilities: Abilities | None) -> int:
    return spec.beam_size if spec.beam_size and abilities and abilities.beams else system.beam_size


def plan(job: Job, system: System, abilities: Abilities | None) -> dict[int, list[Task]]:
    """For each number of workers: batches of one language, longest first for an even finish."""
    spec = job.suite.measures(system).throughput
    if not spec or (abilities and not abilities.offline):
        return {}
    clips = job.clips_of(system)
    ordered = sorted(clips, key=lambda key: (clips[key].language, -clips[key].duration_s))
    batches = []
    for _, group in groupby(ordered, lambda key: clips[key].language):
        keys = tuple(group)
        batches += [keys[at : at + spec.batch_size] for at in range(0, len(keys), spec.batch_size)]
    batches.sort(key=job.audio_s, reverse=True)
    beam_size = beam_of(spec, system, abilities)
    return {n: [Task(label(n), batch, beam_size) for batch in batches] for n in spec.workers}


def audio_sent_s(job: Job, system: System, abilities: Abilities | None = None) -> float:
    """The audio that all the passes send, each worker's warm-up included."""
    return sum(
        sum(job.audio_s(task.clips) for task in tasks)
        + workers * warmup_audio_s(job, _fullest(tasks))
        for workers, tasks in plan(job, system, abilities).items()
    )


def _fullest(tasks: list[Task]) -> list[Task]:
    """The full batches, which workers warm up on."""
    size = max(len(task.clips) for task in tasks)
    return [task for task in tasks if len(task.clips) == size]


def last_pass(log: SampleLog, system: str, workers: int) -> Fleet | None:
    own = (fleet for fleet in reversed(log.all(Fleet)) if fleet.system == system)
    return next((fleet for fleet in own if len(fleet.busy_s) == workers), None)


def collect(bench: Bench) -> None:
    """A pass is one sample, so one that was cut short or had failures is run again whole."""
    for name, engine in bench.engines.items():
        passes = plan(bench.job, bench.job.launches[name].system, engine.abilities)
        for workers, tasks in passes.items():
            earlier = last_pass(bench.log, name, workers)
            if name in bench.pool.lost or (earlier and not earlier.failed):
                continue
            bench.progress.phase(f"{label(workers)} of {name}", len(tasks))
            bench.pool.retire()
            try:
                with ExitStack() as stack:
                    _Pass(bench, name, tasks).run(workers, stack)
            except WorkerError as error:
                bench.fail(name, tasks[0]._replace(clips=()), error)


class _Pass:
    """Each lane is a bench with one worker. Its thread only waits; this one does the logging."""

    def __init__(self, bench: Bench, name: str, tasks: list[Task]) -> None:
        self.bench, self.name = bench, name
        self.todo = deque(tasks)
        self.fullest = _fullest(tasks)
        self.rehearsal = Rehearsal(self.fullest, bench.job.audio_s)
        self.finished: SimpleQueue[tuple[Bench, Task, Call | Stream | Exception]] = SimpleQueue()

    def run(self, workers: int, stack: ExitStack) -> None:
        bench = self.bench
        busy_s = {self._new_lane(stack): 0.0 for _ in range(workers)}
        clips: list[str] = []
        failed = retries = streak = 0
        began = time.perf_counter()
        running = sum(self._dispatch(lane) for lane in busy_s)
        while running:
            lane, task, outcome = self.finished.get()
            if isinstance(outcome, Call):
                bench.log.append(outcome)
                busy_s[lane] += outcome.stages.total + (outcome.setup_s or 0)
                clips += task.clips
                streak = 0
            elif isinstance(outcome, WorkerError):
                bench.fail(self.name, task, outcome)
                if outcome.cause != "error":
                    lane.pool.retire()
                failed, streak = failed + len(task.clips), streak + 1
                if streak == MAX_FAILURES:
                    raise WorkerError("error", f"given up, after {streak} failures in a row")
            else:
                raise outcome  # type: ignore[misc]
            retries += outcome.retries
            bench.progress.advance()
            running += self._dispatch(lane) - 1
        bench.log.append(
            Fleet(
                system=self.name,
                busy_s=list(busy_s.values()),
                elapsed_s=time.perf_counter() - began,
                clips=clips,
                failed=failed,
                retries=retries,
            )
        )

    def _new_lane(self, stack: ExitStack) -> Bench:
        lane = stack.enter_context(Bench(self.bench.job, self.bench.log))
        lane.pool.engines, lane.pool.printed = self.bench.pool.engines, self.bench.pool.printed
        self._ready(lane)
        return lane

    def _ready(self, lane: Bench) -> Worker:
        return lane.ready(self.name, self.fullest[0], self.rehearsal)

    def _dispatch(self, lane: Bench) -> bool:
        if not self.todo:
            return False
        task, worker = self.todo.popleft(), self._ready(lane)

        def call() -> None:
            try:
                self.finished.put((lane, task, lane.caller.call(self.name, worker, task)))
            except Exception as error:
                self.finished.put((lane, task, error))

        Thread(target=call, daemon=True).start()
        return True
