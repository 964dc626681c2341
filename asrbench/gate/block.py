"""One block: a fresh worker for each side, and the same clips through both."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

from asrbench.gate.plan import Planner, Step
from asrbench.gate.questions import Pair, Question
from asrbench.results.records import Call, Memory, Stream
from asrbench.runner.bench import Bench
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task
from asrbench.runner.watch import Watch

#: The sides swap after each call, so that a burst of noise hits both alike.
TURN = 1

S = TypeVar("S", Call, Stream)


@dataclass
class Block:
    """A block's samples, as (baseline, candidate)."""

    asked: Sequence[Question]
    calls: list[tuple[Call, Call]] = field(default_factory=list)
    streams: list[tuple[Stream, Stream]] = field(default_factory=list)
    memory: tuple[Memory, Memory] | None = None


def run_block(
    bench: Bench,
    pair: Pair,
    planner: Planner,
    asked: Sequence[Question],
    number: int,
    inspect: Callable[[str], None],
) -> Block:
    """Measure what is asked. `inspect` sees each side's worker after its work."""
    log = bench.log
    before = {kind: len(log.all(kind)) for kind in (Call, Stream, Memory)}
    failures = len(log.failures)
    order = pair[::-1] if number % 2 else pair[:]
    taken: list[Step] = []
    uncontended = cache(lambda: planner.can_replay() and _single_threaded(log.all(Call), pair))
    # Sides that do not fit in memory together take the same steps one after the other.
    for names in [order[:1], order[1:]] if bench.alone else [order]:
        for step in list(taken) or planner.steps(asked, number, time.monotonic):
            taken.append(step)
            tasks = {name: _for_system(step, bench, name) for name in names}
            if step[0].chunk_ms and uncontended():
                for name in names:
                    with _blaming(bench, name):
                        bench.worker(name).ask("ignore_contention")
            if step[0].measure == "memory":
                for name in names:
                    with _blaming(bench, name):
                        _read_memory(bench, name, tasks[name][0])
            else:
                bench.interleave(tasks, f"block {number + 1}", turn=TURN)
            if len(log.failures) > failures:
                return Block(())
        for name in names:
            with _blaming(bench, name):
                inspect(name)
    memory = {record.system: record for record in log.all(Memory)[before[Memory] :]}
    return Block(
        asked,
        _paired(log.all(Call)[before[Call] :], pair),
        _paired(log.all(Stream)[before[Stream] :], pair),
        (memory[pair.baseline], memory[pair.candidate]) if memory else None,
    )


@contextmanager
def _blaming(bench: Bench, name: str) -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        bench.fail(name, Task("gate", (), 1), error)


def _single_threaded(calls: Sequence[Call], pair: Pair) -> bool:
    """Whether both sides' calls show that they cause none of their own waits for a CPU."""
    known = ([c.queued_s is not None for c in calls if c.system == name] for name in pair)
    return all(sum(side) > 0.9 * len(side) for side in known)


def _for_system(tasks: Sequence[Task], bench: Bench, name: str) -> list[Task]:
    beam_size = bench.job.launches[name].system.beam_size
    return [task._replace(beam_size=beam_size) for task in tasks]


def _read_memory(bench: Bench, name: str, task: Task) -> None:
    """Log a worker's peaks since it loaded. One more call shows any program that it starts."""
    with Watch() as watch:
        worker = bench.worker(name)
        watch.follow(worker.pid)
        bench.caller.call(name, worker, task, "warmup")
        own = worker.ask("memory")
    bench.log.append(
        Memory(
            system=name,
            batch_size=1,
            fits=True,
            peak_rss_bytes=own["peak_rss_bytes"] + watch.children_rss_bytes,
            peak_cuda_bytes=own["peak_cuda_bytes"],
        )
    )


def _paired(samples: Sequence[S], pair: Pair) -> list[tuple[S, S]]:
    by_task: dict[Task, dict[str, S]] = {}
    for sample in samples:
        if sample.role == "timed":
            by_task.setdefault(Task.behind(sample)._replace(beam_size=0), {})[sample.system] = (
                sample
            )
    return [(both[pair.baseline], both[pair.candidate]) for both in by_task.values()]
