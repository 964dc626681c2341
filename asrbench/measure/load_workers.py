"""The workers that play a level of load together, within the machine's memory."""

import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread
from typing import Any

import msgspec
import psutil

from asrbench.measure.load_plan import LevelPlan
from asrbench.results.capacity_records import Level
from asrbench.results.records import Loaded
from asrbench.runner import gpu
from asrbench.runner.bench import Bench
from asrbench.runner.hardware import memory, usable_cores
from asrbench.runner.pool import FREE_SHARE
from asrbench.runner.process import MIN_FREE_SHARE, Worker, WorkerError
from asrbench.runner.warmup import WarmupCalls
from asrbench.runner.worker.traffic import UNANSWERED

#: How long a level waits for its last answers, unless the suite has a `timeout_s`.
DRAIN_S = 60
HEAD_START_S = 0.2
#: One more worker is loaded if the GPU has this many times the others' mean use free.
GPU_HEADROOM = 1.5
MEMORY_POLL_S = 0.1
#: A level of streams is given up once this share of its calls, and at least so many, were late.
#: Half of a late call's answers are over the budget, so it could no longer be met.
LATE_SHARE, LATE_CALLS = 0.15, 4


class LoadWorkers(ExitStack):
    """One system's workers for a sweep: a server's one client, or a local engine's processes."""

    def __init__(self, bench: Bench, name: str) -> None:
        super().__init__()
        self._bench, self._name, self._engine = bench, name, bench.engines[name]
        self._lanes = [bench]
        self._most = math.inf
        #: The most calls that one of them has had at once, which its memory may still show.
        self._fullest = 0
        self._gpu_bytes: int | None = None

    def play(self, level: LevelPlan) -> Level:
        """Blocks until the level is over. One that does not fit in memory is a result."""
        can = self._engine.abilities
        fields = {
            "system": self._name,
            "clips": level.keys,
            "duration_s": level.duration_s,
            "trial": level.trial,
            "silence_ms": level.planner.silence_ms,
            "whole_turns": bool(level.planner.silence_ms and not level.task.chunk_ms),
            "sent_share": level.sent_share,
            "serving": None if can.remote else self._concurrency(level) or "workers",
            "visits": [],
            "client_lag": [],
            "client_cpu": None,
            **level.load._asdict(),
        }
        try:
            fields |= self._play(level, self._ready(level))
        except WorkerError as error:
            if error.cause != "out of memory" or can.remote:
                raise
            fields["out_of_memory"] = str(error)
        record = msgspec.convert(fields, Level)
        if any(visit.error == UNANSWERED for visit in record.visits):
            self._retire()
        return record

    def _concurrency(self, level: LevelPlan) -> str | None:
        """File requests take their turn, and only the steps of streams are batched."""
        declared = self._engine.abilities.concurrency
        if level.load.traffic == "requests" or (declared == "batched" and not level.task.chunk_ms):
            return None
        return declared

    def _counts(self, level: LevelPlan) -> tuple[int, int]:
        """How many workers the level needs, and how many it can use."""
        engine, calls = self._engine, int(level.load.amount)
        concurrency = self._concurrency(level)
        if engine.abilities.remote or level.load.traffic == "requests" or concurrency == "shared":
            return 1, 1
        if level.task.chunk_ms and not concurrency:
            return calls, calls
        # Each computes one thing at a time, so it takes this many to use the machine.
        cores = usable_cores()
        filling = 1 if engine.device != "cpu" else int(cores / (engine.threads or cores))
        return 1, min(max(filling, 1), calls)

    def _ready(self, level: LevelPlan) -> list[Worker]:
        needed, wanted = self._counts(level)
        each = math.ceil(level.load.amount / wanted)
        if not self._engine.abilities.remote:
            if not self._fullest or (each < self._fullest and not level.trial):
                self._retire()
                self._gpu_bytes, self._fullest = gpu.used_bytes(self._engine), 0
            self._fullest = max(self._fullest, each)
        tasks, workers = level.tasks, list[Worker]()
        while needed <= self._most and len(workers) < min(wanted, self._most):
            if len(workers) == len(self._lanes) and not self._add_lane(workers):
                self._most = len(workers)
                continue
            warmup_calls = WarmupCalls(tasks, self._bench.job.audio_s)
            workers.append(self._lanes[len(workers)].ready(self._name, tasks[0], warmup_calls))
        if needed > self._most:
            problem = f"each stream needs a worker of its own, and memory holds {self._most}"
            raise WorkerError("out of memory", problem)
        if not level.trial:
            self._retire(keep=len(workers))
        return workers

    def _add_lane(self, workers: list[Worker]) -> bool:
        """Load one more worker, if that leaves enough memory free."""
        loads = (own for own in self._bench.log.all(Loaded) if own.system == self._name)
        peaks = [workers[0].ask("memory")["peak_rss_bytes"], *(o.peak_rss_bytes for o in loads)]
        total, free = memory()
        if free - max(peaks) - _private_bytes(workers[0].children()) < FREE_SHARE * total:
            return False
        each = self._gpu_growth() / len(workers)
        if each and (gpu.free_bytes(self._engine) or 0) < GPU_HEADROOM * each:
            return False
        lane = self.enter_context(self._bench.sibling())
        try:
            lane.worker(self._name)
        except WorkerError as error:
            if error.cause != "out of memory":
                raise
            return False
        self._lanes.append(lane)
        return True

    def _gpu_growth(self) -> int:
        return max((gpu.used_bytes(self._engine) or 0) - (self._gpu_bytes or 0), 0)

    def _retire(self, keep: int = 0) -> None:
        for lane in self._lanes[keep:]:
            lane.retire()
        del self._lanes[max(keep, 1) :]

    def _play(self, level: LevelPlan, workers: list[Worker]) -> dict[str, Any]:
        job, spec, remote = self._bench.job, level.planner.spec, self._engine.abilities.remote
        timeout_s = job.launches[self._name].system.timeout_s or job.suite.timeout_s or DRAIN_S
        closes = level.window_s[1]
        timed = (part for parts in level.schedule for part in parts if part.at < closes)
        may_stop = level.load.traffic == "streams" and (
            spec.streams == "auto" or not spec.duration_s
        )
        plan = {
            "sources": self._bench.caller.sources(tuple(level.keys)),
            "languages": [job.clips[key].language for key in level.keys],
            "speech": level.speech if level.planner.silence_ms else None,
            "beam_size": level.task.beam_size,
            "chunk_ms": level.task.chunk_ms,
            "window_s": level.window_s,
            "ends_s": max([closes, *(part.ends for part in timed if level.task.chunk_ms)]),
            "timeout_s": timeout_s,
            "threads": remote or bool(self._concurrency(level)),
            "clients": int(level.load.amount) if level.task.chunk_ms else 1,
        }
        most_late = max(math.ceil(LATE_SHARE * level.calls), LATE_CALLS) if may_stop else math.inf
        with tempfile.NamedTemporaryFile() as tally, self._within_memory(workers):
            for place, worker in enumerate(workers):
                own = [[*map(tuple, parts)] for parts in level.schedule[place :: len(workers)]]
                late = tally.name, spec.p95_ms / 1000, most_late
                worker.send("cue", schedule=own, tally=late, **plan)
            for worker in workers:
                worker.receive(job.suite.load_timeout_s)
            starts_at = time.time() + HEAD_START_S
            for worker in workers:
                worker.send("play", starts_at=starts_at)
            results = [w.receive(level.ends_s + 2 * timeout_s + DRAIN_S) for w in workers]
        if remote:
            return results[0]
        visits = [visit for own in results for visit in own["visits"]]
        stops = [own["played_s"] for own in results if own["played_s"] is not None]
        return {
            "visits": sorted(visits, key=lambda visit: visit["began_s"]),
            "played_s": max(stops, default=None),
            "workers": len(workers),
            "peak_rss_bytes": _peak_bytes(workers, sum(own["audio_bytes"] for own in results)),
            "peak_gpu_bytes": self._gpu_growth() or None,
        }

    @contextmanager
    def _within_memory(self, workers: list[Worker]) -> Iterator[None]:
        """End the workers before the machine runs out. After any error, all are retired."""
        over, full = Event(), Event()

        def watch() -> None:
            while not (full.is_set() or over.wait(MEMORY_POLL_S)):
                total, free = memory()
                if free < MIN_FREE_SHARE * total:
                    full.set()
                    for worker in workers:
                        worker.kill()

        watcher = Thread(target=watch, daemon=True)
        if self._engine.abilities.remote:
            over.set()
        watcher.start()
        try:
            try:
                yield
            finally:
                over.set()
                watcher.join()
            if full.is_set():
                raise WorkerError("crash", "")
        except WorkerError:
            self._retire()
            if full.is_set():
                raise WorkerError("out of memory", "the machine's memory ran out") from None
            raise


def _peak_bytes(workers: list[Worker], audio_bytes: int) -> int | None:
    """Their peaks, with shared pages counted once and without the level's audio.

    It is not known for an engine whose programs come and go.
    """
    if workers[0].ask("has_run_programs"):
        return None
    first, *others = (worker.ask("memory") for worker in workers)
    passed = sum(own["peak_rss_bytes"] - own["rss_bytes"] for own in others)
    processes = [psutil.Process(worker.pid) for worker in workers[1:]]
    processes += [child for worker in workers for child in worker.children()]
    return first["peak_rss_bytes"] + passed + _private_bytes(processes) - audio_bytes


def _private_bytes(processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            try:
                total += process.memory_full_info().uss
            except psutil.AccessDenied:
                total += process.memory_info().rss
    return total
