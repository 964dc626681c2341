"""One block: a fresh worker for each side, and the same clips through both."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from asrbench.gate.questions import Pair, Setting
from asrbench.gate.stalls import Clips
from asrbench.measure.batch import smallest_unfit
from asrbench.measure.memory import read_peaks
from asrbench.results.log import SampleLog
from asrbench.results.records import Call, Failure, Memory, Sample, Stream
from asrbench.results.rows import Row
from asrbench.runner.bench import Bench
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task

#: The sides swap after each call, so that a burst of noise hits both alike.
SLOT = 1


class Step(NamedTuple):
    """Tasks for both sides, at one setting. A beam size of 0 is each side's own."""

    setting: Setting
    tasks: list[Task]
    #: A short task that is not timed, for the calls that are discarded.
    spare: Task | None = None
    #: No further task is begun after this time. Those that were not are taken out of `tasks`.
    until: float = math.inf


@dataclass
class Block:
    """What a block measured at each setting, as (baseline, candidate)."""

    number: int
    #: It holds calls that were made again because they stalled.
    rerun: bool = False
    samples: dict[Setting, list[tuple[Sample, Sample]]] = field(default_factory=dict)
    memory: dict[Setting, tuple[Memory, Memory]] = field(default_factory=dict)
    #: The rows that a report would have for a setting, by table. They are made when needed.
    rows: dict[Setting, dict[str, list[Row]]] = field(default_factory=dict)
    #: For each step: its setting, its seconds less warm-up calls, and its seconds of audio.
    costs: list[tuple[Setting, float, float]] = field(default_factory=list)


def run_steps(
    bench: Bench, pair: Pair, block: Block, steps: Iterable[Step], inspect: Callable[[str], None]
) -> None:
    """Fill a block, until a call fails. `inspect` sees each side's worker after its work."""
    log = bench.log
    before = {kind: len(log.all(kind)) for kind in (Call, Stream)}
    order = pair[::-1] if block.number % 2 else pair[:]
    taken: list[Step] = []
    memory: dict[Setting, dict[str, Memory]] = {}
    # Sides that do not fit in memory together take the same steps one after the other.
    for names in [order[:1], order[1:]] if bench.alone else [order]:
        for step in list(taken) or steps:
            if len(names) == 2 or names == order[:1]:
                taken.append(step)
            if any(unfit(log, pair, step.setting)):
                continue
            started, calls = time.monotonic(), len(log.all(Call))
            if step.setting.measure == "memory":
                for name in names:
                    with _blaming(bench, name):
                        memory.setdefault(step.setting, {})[name] = _read_memory(bench, name, step)
            else:
                leads = names[0] == order[0]
                _interleave(bench, names, step if leads else step._replace(until=math.inf), pair)
            audio_s = sum(bench.job.audio_s(task.clips) for task in step.tasks) * len(names) / 2
            warmup_s = sum(c.seconds for c in log.all(Call)[calls:] if c.role == "warmup")
            seconds = max(time.monotonic() - started - warmup_s, 0)
            block.costs.append((step.setting, seconds, audio_s))
            if faults(log):
                return
        for name in names:
            with _blaming(bench, name):
                inspect(name)
    settings = {step.tasks[0].repeat: step.setting for step in taken}
    for kind, count in before.items():
        for both in paired(log.all(kind)[count:], pair):
            block.samples.setdefault(settings[both[0].repeat], []).append(both)
    for setting, own in memory.items():
        if len(own) == 2:
            block.memory[setting] = own[pair.baseline], own[pair.candidate]


def faults(log: SampleLog) -> list[Failure]:
    """The failures that end a gate. A batch that does not fit in memory is a result."""
    return [failure for failure in log.failures if not failure.is_ceiling]


def unfit(log: SampleLog, pair: Pair, setting: Setting) -> list[bool]:
    """For each side, whether it has run out of memory at this batch size or a smaller one."""
    return [setting.batch_size >= smallest_unfit(log, name) for name in pair]


def paired(samples: Sequence[Sample], pair: Pair) -> list[tuple[Sample, Sample]]:
    """The timed samples that both sides have."""
    by_task: dict[tuple[str, int, Clips], dict[str, Sample]] = {}
    for sample in samples:
        if sample.role == "timed":
            task = sample.measure, sample.repeat, (*sample.clips,)
            by_task.setdefault(task, {})[sample.system] = sample
    return [(own[pair.baseline], own[pair.candidate]) for own in by_task.values() if len(own) == 2]


def _interleave(bench: Bench, names: Sequence[str], step: Step, pair: Pair) -> None:
    if step.setting.chunk_ms and _cause_no_waits(bench, pair):
        for name in names:
            with _blaming(bench, name):
                bench.worker(name).ask("ignore_contention")
    begun: set[Clips] = set()

    def skip(log: SampleLog, name: str, task: Task) -> bool:
        """A pair that has begun is finished, or a stall that used up the time would be lost."""
        if task.repeat != step.tasks[0].repeat:
            return True
        if not begun or time.monotonic() < step.until:
            begun.add(task.clips)
        return task.clips not in begun

    offered = [*filter(None, [step.spare]), *step.tasks]
    tasks = {name: [_own(task, bench, name) for task in offered] for name in names}
    bench.interleave(tasks, "", skip=skip, slot=SLOT)
    if begun:
        step.tasks[:] = [task for task in step.tasks if task.clips in begun]


@contextmanager
def _blaming(bench: Bench, name: str) -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        bench.fail(name, Task("gate", (), 1), error)


def _cause_no_waits(bench: Bench, pair: Pair) -> bool:
    """Whether both sides are seen to work on one thread, and so never to hold their own CPU."""
    log = bench.log
    if any(bench.engines[name].abilities.remote for name in pair) or any(
        stream.asynchronous for stream in log.all(Stream) if stream.system in pair
    ):
        return False
    known = ([c.queued_s is not None for c in log.all(Call) if c.system == name] for name in pair)
    return all(sum(side) > 0.9 * len(side) for side in known)


def _own(task: Task, bench: Bench, name: str) -> Task:
    return task._replace(beam_size=task.beam_size or bench.job.launches[name].system.beam_size)


def _read_memory(bench: Bench, name: str, step: Step) -> Memory:
    memory = read_peaks(bench, name, _own(step.tasks[0], bench, name), step.setting.batch_size)
    bench.log.append(memory)
    return memory
