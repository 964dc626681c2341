"""The whole dataset through several workers at once, as an offline fleet would run it."""

import time
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import groupby
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple

from asrbench.data.clip import Clip
from asrbench.results.capacity_records import Fleet, fleet_measure
from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities, Call, Role, Stream
from asrbench.runner import gpu
from asrbench.runner.bench import MAX_FAILURES, Bench
from asrbench.runner.caller import WARMUP_CALL_S
from asrbench.runner.costs import Costs
from asrbench.runner.job import Job
from asrbench.runner.order import places
from asrbench.runner.process import Worker, WorkerError
from asrbench.runner.tasks import Task
from asrbench.runner.warmup import WarmupCalls, lengths_s, warmup_audio_s
from asrbench.suite.capacity import ThroughputSpec
from asrbench.suite.model import System

#: The smallest sample that a pass takes under a time limit.
FEWEST_CLIPS = 32


def beam_of(spec: ThroughputSpec, system: System, abilities: Abilities | None) -> int:
    return spec.beam_size if spec.beam_size and abilities and abilities.beams else system.beam_size


def originals(clips: Mapping[str, Clip]) -> Mapping[str, Clip]:
    """The user's own audio, without its degraded copies."""
    return {key: clip for key, clip in clips.items() if not clip.copy_of} or clips


def plan(
    job: Job, system: System, abilities: Abilities | None, most: int | None = None
) -> dict[int, list[Task]]:
    """For each number of workers: batches of one language, longest first for an even finish.

    With `most`, they hold a sample of so many clips.
    """
    spec = job.suite.measures(system).throughput
    if not spec or (abilities and not abilities.offline):
        return {}
    clips = originals(job.clips_of(system))
    if most is not None:
        place = places(job, clips, "first")
        clips = {key: clips[key] for key in sorted(clips, key=place.__getitem__)[:most]}
    ordered = sorted(clips, key=lambda key: (clips[key].language, -clips[key].duration_s))
    batches = []
    for _, group in groupby(ordered, lambda key: clips[key].language):
        keys = tuple(group)
        batches += [keys[at : at + spec.batch_size] for at in range(0, len(keys), spec.batch_size)]
    batches.sort(key=job.audio_s, reverse=True)
    beam_size = beam_of(spec, system, abilities)
    return {
        n: [Task(fleet_measure(n), batch, beam_size) for batch in batches] for n in spec.workers
    }


def audio_sent_s(job: Job, system: System, abilities: Abilities | None = None) -> float:
    """The most audio that all the passes send, each worker's warm-up included."""
    return sum(
        sum(job.audio_s(task.clips) for task in tasks)
        + (workers - 1) * job.audio_s(tasks[0].clips)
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
    """Under a time limit, every pass takes the largest sample that there is time for."""
    if not bench.deadline.limited:
        _collect(bench, None)
        return
    costs, most = Costs(bench.job, bench.log), len(bench.job.clips)
    if not all(costs.has_run(name) for name, passes in _plans(bench, 1).items() if passes):
        _collect(bench, FEWEST_CLIPS)  # to find out what they cost
    overrun = not bench.log.all(Fleet)
    while not bench.deadline.allows(_seconds(bench, costs, most), overrun and most <= FEWEST_CLIPS):
        if most <= FEWEST_CLIPS:
            return
        most = max(most // 2, FEWEST_CLIPS)
    _collect(bench, most)


def _plans(bench: Bench, most: int | None) -> dict[str, dict[int, list[Task]]]:
    return {
        name: plan(bench.job, bench.job.launches[name].system, engine.abilities, most)
        for name, engine in bench.engines.items()
        if name not in bench.lost
    }


def _is_due(bench: Bench, name: str, workers: int, tasks: list[Task]) -> bool:
    """A pass is one sample, so one that had fewer clips, or failures, is run again whole."""
    earlier, clips = last_pass(bench.log, name, workers), sum(len(task.clips) for task in tasks)
    if not earlier:
        return True
    tried = len(earlier.clips) + earlier.failed
    retry = earlier.failed and earlier not in bench.log.by_sitting(Fleet)[-1]
    return tried < clips or (tried == clips and bool(retry))


def _seconds(bench: Bench, costs: Costs, most: int) -> float:
    """Of the passes that are due, if more workers gain nothing."""
    return sum(
        costs.total_s(name, tasks) + workers * (costs.load_s(name) + costs.warmup_s(name, tasks[0]))
        for name, passes in _plans(bench, most).items()
        for workers, tasks in passes.items()
        if _is_due(bench, name, workers, tasks)
    )


def _collect(bench: Bench, most: int | None) -> None:
    for name, passes in _plans(bench, most).items():
        for workers, tasks in passes.items():
            if name in bench.lost or not _is_due(bench, name, workers, tasks):
                continue
            bench.progress.phase(f"{fleet_measure(workers)} of {name}", len(tasks))
            bench.retire()
            try:
                with ExitStack() as stack:
                    _Pass(bench, name, tasks).run(workers, stack)
            except WorkerError as error:
                bench.fail(name, tasks[0]._replace(clips=()), error)


class _Ended(NamedTuple):
    lane: Bench
    task: Task
    timed: bool
    outcome: Call | Stream | Exception
    #: As the parent saw it, with any waits and failed tries.
    wall_s: float


class _Pass:
    """Each lane is a bench with one worker. Its thread only waits; this one does the logging.

    A worker that runs out of work repeats batches, untimed, until the others end. Otherwise the
    last calls would have the device to themselves, which no call in a busy fleet has.

    On a GPU a lane also holds its next batch, which its worker gets ready during the call.
    """

    def __init__(self, bench: Bench, name: str, tasks: list[Task]) -> None:
        self.bench, self.name, self.tasks = bench, name, tasks
        self.todo = deque(tasks)
        self.fullest = _fullest(tasks)
        self.warmup_calls = WarmupCalls(self.fullest, bench.job.audio_s)
        self.ended: SimpleQueue[_Ended] = SimpleQueue()
        self.fleet = Fleet(system=name, busy_s=[], elapsed_s=0, clips=[], failed=0, retries=0)
        self.engine = engine = bench.engines[name]
        self.fleet.overlapped = not engine.abilities.remote and (
            engine.on_gpu or engine.device != "cpu"
        )
        self.held: dict[Bench, Task] = {}
        self.running: Counter[bool] = Counter()
        self.streak = 0
        #: The audio that untimed calls may still send.
        self.spare_s = 0.0

    def run(self, workers: int, stack: ExitStack) -> None:
        fleet = self.fleet
        lanes = [stack.enter_context(self.bench.sibling()) for _ in range(workers)]
        for lane in lanes:
            self._ready(lane)
        fleet.busy_s = [0.0] * workers
        self.spare_s = (workers - 1) * self.bench.job.audio_s(self.tasks[0].clips)
        self.spare_s *= 1 + fleet.overlapped
        self.held = {lane: self.todo.popleft() for lane in lanes if self.todo}
        energy = gpu.energy(self.engine)
        began, limited_s = time.perf_counter(), 0.0
        for lane in lanes:
            self._dispatch(lane)
        while self.running.total():
            ended = self.ended.get()
            self.running[ended.timed] -= 1
            if ended.timed:
                fleet.elapsed_s = time.perf_counter() - began
                spent_s = self._record(ended)
                fleet.busy_s[lanes.index(ended.lane)] += spent_s
                if spent_s and getattr(ended.outcome, "retries", 0):
                    limited_s = fleet.elapsed_s - spent_s
            if ended.timed or isinstance(ended.outcome, Call):
                self._dispatch(ended.lane)
        fleet.watts = gpu.watts_since(self.engine, energy)
        fleet.idle_watts = gpu.idle_watts(self.engine) if fleet.watts else None
        # While one worker waits out a limit the others run faster, so the limit sets the pace.
        fleet.lost_s = max(fleet.lost_s, workers * limited_s - sum(fleet.busy_s))
        self.bench.log.append(fleet)

    def _record(self, ended: _Ended) -> float:
        """Add a timed call to the pass, and return the time that it spent on finished clips."""
        bench, fleet, (lane, task, _, outcome, wall_s) = self.bench, self.fleet, ended
        spent_s = 0.0
        if isinstance(outcome, Call):
            bench.log.append(outcome)
            spent_s = outcome.stages.total + (outcome.setup_s or 0)
            fleet.clips += task.clips
            fleet.clip_s += [spent_s * each / sum(outcome.audio_s) for each in outcome.audio_s]
            self.streak = 0
        elif isinstance(outcome, WorkerError):
            bench.fail(self.name, task, outcome)
            if outcome.cause != "error":
                lane.retire()
            fleet.failed_clips += task.clips
            fleet.failed, self.streak = len(fleet.failed_clips), self.streak + 1
            if self.streak == MAX_FAILURES:
                raise WorkerError("error", f"given up, after {self.streak} failures in a row")
        else:
            raise outcome  # type: ignore[misc]
        if outcome.retries or not spent_s:
            fleet.lost_s += max(wall_s - spent_s, 0)
        fleet.retries += outcome.retries
        bench.progress.advance()
        return spent_s

    def _ready(self, lane: Bench) -> Worker:
        return lane.ready(self.name, self.fullest[0], self.warmup_calls)

    def _language(self, task: Task) -> str:
        return self.bench.job.clips[task.clips[0]].language

    def _filler(self) -> Task | None:
        """A middling batch, while timed calls run. It would take a rate limit's room from them."""
        task = self.tasks[len(self.tasks) // 2]
        self.spare_s -= sum(lengths_s(self.bench.job, task, WARMUP_CALL_S))
        return (
            task if self.running[True] and self.spare_s > -1e-6 and not self.fleet.retries else None
        )

    def _dispatch(self, lane: Bench) -> None:
        own = self.held.pop(lane, None) or (self.todo.popleft() if self.todo else None)
        timed = bool(own)
        if not (task := own or self._filler()):
            return
        worker, overlaps = self._ready(lane), timed and self.fleet.overlapped
        if overlaps and self.todo and self._language(self.todo[0]) == self._language(task):
            self.held[lane] = self.todo.popleft()
        following = self.held.get(lane)

        def call() -> None:
            began = time.perf_counter()
            outcome: Call | Stream | Exception
            try:
                if overlaps:
                    outcome = lane.caller.overlapped(self.name, worker, task, following)
                else:
                    role: Role = "timed" if timed else "warmup"
                    outcome = lane.caller.call(self.name, worker, task, role)
            except Exception as error:
                outcome = error
            self.ended.put(_Ended(lane, task, timed, outcome, time.perf_counter() - began))

        self.running[timed] += 1
        Thread(target=call, daemon=True).start()
