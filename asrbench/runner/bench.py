"""Running tasks fairly: in turns, after warm-up, with each sample and failure logged."""

import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, nullcontext
from pathlib import Path

from asrbench.results.log import SampleLog
from asrbench.results.records import Alone, Call, Engine, Failure, Role, Settings
from asrbench.runner.caller import Caller
from asrbench.runner.deadline import Deadline
from asrbench.runner.executor import After, Executor, Skip, Tasks
from asrbench.runner.job import Job
from asrbench.runner.novelty import Novelty
from asrbench.runner.pool import Pool
from asrbench.runner.process import Worker, WorkerError
from asrbench.runner.progress import Progress
from asrbench.runner.settling import Settling
from asrbench.runner.tasks import SLOT_CALLS, Config, Task, slots
from asrbench.runner.warmup import WarmupCalls

#: A system is given up, at one configuration, after this many failures in a row.
MAX_FAILURES = 10


class Bench(Executor):
    """The `Executor` that is this machine. It warms up workers, and has them take turns."""

    def __init__(
        self,
        job: Job,
        log: SampleLog,
        progress: Progress | None = None,
        deadline: Deadline | None = None,
    ) -> None:
        super().__init__(job, log, progress, deadline)
        self._pool = Pool(job, log, self.deadline)
        self.engines, self.printed = self._pool.engines, self._pool.printed
        #: Systems that could not be loaded, or loaded again.
        self.lost = self._pool.lost
        #: The order of whole blocks, where systems cannot be interleaved. Each use reverses it.
        self.block_order = list(job.launches)
        self._scratch = tempfile.TemporaryDirectory(prefix="asrbench-")
        novelty = Novelty(job, self.engines, log.all(Call))
        self.caller = Caller(job, Path(self._scratch.name), novelty, self.deadline)
        self.settling = Settling(job, self.deadline)
        self._described = {(s.system, s.beam_size, s.chunk_ms) for s in log.all(Settings)}
        self._is_sibling = False
        self._fatal: set[tuple[str, Task]] = set()
        self._failures_in_a_row: Counter[tuple[str, Config]] = Counter()

    def __exit__(self, *error: object) -> None:
        with self._scratch, ExitStack() as last:
            if not self._is_sibling:
                last.callback(self._pool.templates.close)
            self.retire()

    @property
    def alone(self) -> bool:
        """Whether only one system may be in memory at a time."""
        return self._pool.alone

    def load(self, together: bool = False) -> None:
        """`together` loads the systems at once, which is quicker but spoils their load times."""
        self._pool.load_all(together, self.progress)

    def worker(self, name: str, independent: bool = True) -> Worker:
        """A system's worker, loaded and runnable, but not warmed up: `ready` does that.

        A new one is quicker to start if it need not be an `independent` reading of the spread
        between workers.
        """
        return self._pool.take(name, independent and not self._is_sibling)[0]

    def live(self, name: str) -> Worker | None:
        """A system's worker, if it has one. Nothing is started or resumed."""
        return self._pool.workers.get(name)

    def has_neighbours(self, name: str) -> bool:
        """Whether another system's worker is in memory."""
        return self._pool.has_neighbours(name)

    def sibling(self) -> "Bench":
        """Another bench with this one's job, log and engines, whose workers run beside its own."""
        other = Bench(self.job, self.log, deadline=self.deadline)
        other.engines = other._pool.engines = self.engines
        other.printed = other._pool.printed = self.printed
        other._is_sibling, other._pool.templates = True, self._pool.templates
        other.settling = self.settling
        other.caller.novelty = self.caller.novelty
        return other

    def carry_on(self, engines: Mapping[str, Engine], lost: Iterable[str]) -> None:
        """Start from what an earlier bench of this run found out."""
        self.engines.update(engines)
        self.lost.update(lost)
        self._pool.alone = bool(self.log.all(Alone))

    def retire(self, names: Iterable[str] | None = None) -> None:
        self._pool.retire(names)

    def on_one_bench(self, collect: Callable[["Bench"], None], label: str) -> None:
        collect(self)

    def interleave(
        self,
        tasks: Tasks,
        label: str,
        *,
        skip: Skip | None = None,
        after: After | None = None,
        slot: int = SLOT_CALLS,
    ) -> None:
        tasks = self.anchored(tasks, skip)
        queue = deque(
            (name, todo)
            for name, own in slots(tasks, self.job.audio_s, self.job.suite.seed, slot)
            if (todo := [task for task in own if (name, task) not in self.done])
        )
        if not queue:
            return
        self.progress.phase(label, sum(len(own) for _, own in queue))
        peers: dict[tuple[str, Config], list[Task]] = defaultdict(list)
        for name, own_tasks in tasks.items():
            for task in own_tasks:
                peers[name, task.config].append(task)
        warmups_of = {key: WarmupCalls(own, self.job.audio_s) for key, own in peers.items()}
        slots_left = Counter(name for name, _ in queue)
        in_blocks = False
        while queue:
            if self._pool.alone and not in_blocks:
                in_blocks = True
                self.block_order.reverse()
                queue = deque(sorted(queue, key=lambda own: self.block_order.index(own[0])))
            name, own = queue.popleft()
            self.progress.turn(name)
            for task in own:
                if name not in self._pool.lost and not (skip and skip(self.log, name, task)):
                    self._attempt(name, task, warmups_of[name, task.config])
                self.progress.advance()
            slots_left[name] -= 1
            if after and not slots_left[name] and name in self._pool.workers:
                after(self, name)

    def fail(self, name: str, task: Task, error: WorkerError, role: Role = "timed") -> None:
        self.log.append(
            Failure(
                system=name,
                measure=task.measure,
                cause=error.cause,
                message=str(error),
                clips=list(task.clips),
                role=role,
                retries=error.retries,
                **task.config._asdict(),
            )
        )

    def _attempt(self, name: str, task: Task, warmup_calls: WarmupCalls) -> None:
        streak = name, task.config
        if (name, task._replace(repeat=0)) in self._fatal:
            return
        if self._failures_in_a_row[streak] >= MAX_FAILURES:
            message = f"not tried, after {MAX_FAILURES} failures in a row"
            self.fail(name, task, WorkerError("error", message), task.role)
            return
        try:
            self._measure_with_room(name, task, warmup_calls)
            self._failures_in_a_row[streak] = 0
        except WorkerError as error:
            self.fail(name, task, error, task.role)
            self._failures_in_a_row[streak] += 1
            if error.cause in ("crash", "timeout"):
                self._fatal.add((name, task._replace(repeat=0)))

    def _measure_with_room(self, name: str, task: Task, warmup_calls: WarmupCalls) -> None:
        """Blame a system for running out of memory only if it does so alone.

        A batch size gets a fresh worker too, since other sizes may have fragmented its memory.
        """
        try:
            self._measure(name, task, warmup_calls)
        except WorkerError as error:
            crowded = self._pool.has_neighbours(name)
            if error.cause != "out of memory" or not (crowded or task.measure == "batch"):
                raise
            self._pool.retire()
            self._measure(name, task, warmup_calls)
            if crowded:
                self._pool.go_alone(f"{name} ran out of memory beside the others, but not alone")

    def _measure(self, name: str, task: Task, warmup_calls: WarmupCalls) -> None:
        worker = self.ready(name, task, warmup_calls)
        if (
            self._settles(name)
            and self.engines[name].on_gpu
            and self.settling.try_out(worker, task)
        ):
            self._call(name, worker, task, "warmup")
        self._call(name, worker, task, task.role)
        self.done.add((name, task))

    def ready(self, name: str, task: Task, warmup_calls: WarmupCalls) -> Worker:
        """Return a runnable, warm worker. A clip that fails to warm it up gives way to another."""
        while True:
            worker, handed_over = self._take(name, task)
            if task.config not in worker.warm:
                self._describe(name, worker, task)
            for call, role in self._discarded(name, worker, task, warmup_calls, handed_over):
                try:
                    self._call(name, worker, call, role)
                except WorkerError as error:
                    no_fault = task.measure == "batch" or self._pool.has_neighbours(name)
                    if error.cause == "out of memory" and no_fault:
                        raise
                    self.fail(name, call, error, role)
                    optional = role == "warmup" and self.settling.do_without(name, worker, call)
                    if not optional and not warmup_calls.reject(call, error):
                        raise
                    break
            else:
                worker.warm.add(task.config)
                return worker

    def _discarded(
        self, name: str, worker: Worker, task: Task, warmup_calls: WarmupCalls, handed_over: bool
    ) -> Iterator[tuple[Task, Role]]:
        engine, count = self.engines[name], self.job.suite.warmup
        remote = engine.abilities.remote
        calls: Iterable[Task] = ()
        if self._settles(name):
            calls = self.settling.calls(name, worker, task.config, warmup_calls, engine.on_gpu)
        elif task.config not in worker.warm:
            calls = warmup_calls.warmup(count, really_paced=remote)
        for call in calls:
            handed_over = False
            yield call, "warmup"
        if handed_over and count and not remote and task.chunk_ms is None:
            yield warmup_calls.handover(), "handover"

    def _settles(self, name: str) -> bool:
        """A service has been running for a while, and its calls cost money."""
        return self.job.suite.warmup == "auto" and not self.engines[name].abilities.remote

    def _take(self, name: str, task: Task) -> tuple[Worker, bool]:
        try:
            # Only the passes over every clip are read for the spread between workers.
            return self._pool.take(name, independent=task.measure == "offline")
        except WorkerError as error:
            if error.cause != "out of memory" or not self._pool.has_neighbours(name):
                self._pool.lose(name, error)
            raise

    def _call(self, name: str, worker: Worker, task: Task, role: Role) -> None:
        meter = self._pool.meter
        if remote := self.engines[name].abilities.remote:
            meter.pause()
        try:
            with meter.timing() if role == "timed" and not remote else nullcontext():
                samples = self.caller.checked(name, worker, task, role)
            self._pool.note_imports(name, worker)
            self.log.extend(samples)
            self.settling.note(worker, task, samples[0])
        except WorkerError as error:
            if error.cause == "out of memory" or not worker.alive:
                self._pool.retire([name])
            raise

    def _describe(self, name: str, worker: Worker, task: Task) -> None:
        if (name, task.beam_size, task.chunk_ms) not in self._described:
            at = {"beam_size": task.beam_size, "chunk_ms": task.chunk_ms}
            language = self.job.clips[task.clips[0]].language
            values = worker.ask("describe", language=language, **at)
            self.log.append(
                Settings(
                    system=name, beam_size=task.beam_size, chunk_ms=task.chunk_ms, values=values
                )
            )
            self._described.add((name, task.beam_size, task.chunk_ms))
