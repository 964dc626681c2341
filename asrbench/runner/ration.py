"""Doing as many tasks as a slice of the time limit has room for, in an order that keeps a sample.

Tasks go in rounds, each planned from the costs that the last has shown.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from asrbench.results.log import SampleLog
from asrbench.results.stats import INTERVAL_CLIPS
from asrbench.runner.bench import Bench
from asrbench.runner.costs import Costs
from asrbench.runner.deadline import OutOfTime
from asrbench.runner.executor import After, Executor, Skip, Tasks
from asrbench.runner.order import places
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task

#: A round is planned to fill this share of the time that is left, since predictions err.
FILL = 0.6
#: A call that is broken off has hung if it took this many times what was predicted, and this
#: share of the limit.
HUNG_FACTOR, HUNG_SHARE = 10, 0.1

Entry = tuple[str, Task]
#: A system, and a beam size.
Lane = tuple[str, int]


def interleave(
    executor: Executor,
    tasks: Tasks,
    label: str,
    *,
    skip: Skip | None = None,
    after: After | None = None,
) -> None:
    """`Executor.interleave`, as far as the current slice goes. `after` follows each round."""
    if not executor.deadline.limited:
        executor.interleave(tasks, label, skip=skip, after=after)
        return
    assert isinstance(executor, Bench)
    _Ration(executor, label, skip).run(tasks, after)


@contextmanager
def breakable(executor: Executor) -> Iterator[None]:
    """Carry on after work that the time limit breaks off."""
    try:
        yield
    except OutOfTime:
        executor.deadline.refusals += 1
        executor.retire()


class _Group(NamedTuple):
    """Tasks that are taken together: all systems' on one clip, or at one batch size."""

    #: A lane that cannot afford one group of a series takes no later one. Otherwise its short
    #: clips would crowd out its long ones.
    series: tuple[Any, ...]
    entries: list[Entry]


class _Ration:
    def __init__(self, bench: Bench, label: str, skip: Skip | None) -> None:
        self.bench, self.label, self.skip = bench, label, skip
        self.deadline, self.costs = bench.deadline, Costs(bench.job, bench.log)
        self._closed: set[tuple[Lane, tuple[Any, ...]]] = set()
        #: How many samples each row has been given.
        self._begun: Counter[tuple[str, Any]] = Counter()
        #: The count to show, until the first round has.
        self._steps = 0
        self._latest: tuple[str, Task, float, float] | None = None

    def run(self, tasks: Tasks, after: After | None) -> None:
        groups = deque(self._groups(tasks))
        pending = [entry for group in groups for entry in group.entries]
        self._steps = len(pending)
        self._first_calls(pending)
        while entries := self._next_round(groups):
            self._do(entries, after)

    def _groups(self, tasks: Tasks) -> list[_Group]:
        job, done = self.bench.job, self.bench.done
        entries = [(name, task) for name, own in tasks.items() for task in own]
        if later := {task.clips[0] for _, task in entries if task.repeat}:
            place = places(job, later | {task.clips[0] for _, task in entries}, "repeat")
        else:
            place = places(job, job.clips, "first")
        failed = {
            (f.system, f.measure, tuple(f.clips), f.beam_size, f.chunk_ms)
            for f in self.bench.log.failures
            if f.is_loss
        }
        groups: dict[tuple, _Group] = {}
        for name, task in entries:
            key: tuple[Any, ...]
            series: tuple[Any, ...]
            if task.measure == "batch":
                key, series = (task.repeat, len(task.clips)), (len(task.clips),)
            else:
                own, setting = place[task.clips[0]], (-(task.chunk_ms or 0), task.silence_s)
                key, series = (own, setting), (own.dataset, own.band, setting)
            if (name, task) in done:
                self._begun[self._row(name, task)] += 1
            elif (name, task.measure, task.clips, task.beam_size, task.chunk_ms) not in failed:
                groups.setdefault(key, _Group(series, [])).entries.append((name, task))
        return [groups[key] for key in sorted(groups)]

    def _row(self, name: str, task: Task) -> tuple[str, Any]:
        """What the task gives a figure for."""
        dataset = self.bench.job.clips[task.clips[0]].dataset if task.measure != "batch" else ""
        return name, (dataset, task.config, task.silence_s)

    def _first_calls(self, entries: Sequence[Entry]) -> None:
        """Nothing tells what a system's first call will cost, so each has a share for it."""
        firsts = dict(reversed(entries))
        new = [name for name in reversed(firsts) if not self.costs.has_run(name)]
        for count, name in enumerate(new):
            share_s = self.deadline.capped(math.inf) / (len(new) - count)
            with self.deadline.within(math.inf, share_s):
                self._do([(name, firsts[name])], None)

    def _next_round(self, groups: deque[_Group]) -> list[Entry]:
        taken: list[Entry] = []
        started: set[tuple[str, Any]] = set()
        spent_s = 0.0
        while groups:
            series, entries = groups[0]
            entries = [entry for entry in entries if self._is_wanted(*entry, series)]
            costs, starts = self._costs(entries, started)
            total_s = spent_s + sum(costs.values())
            if taken and entries and total_s > FILL * self.deadline.left_s():
                break
            if entries and not taken and not self._affords(entries, total_s):
                self._closed.add((max(costs, key=costs.__getitem__), series))
                continue
            groups.popleft()
            taken += entries
            started |= starts
            spent_s = total_s
        return taken

    def _is_wanted(self, name: str, task: Task, series: tuple[Any, ...]) -> bool:
        bench = self.bench
        closed = ((name, task.beam_size), series) in self._closed
        if closed or name in bench.lost or (name, task) in bench.done:
            return False
        return not (self.skip and self.skip(bench.log, name, task))

    def _costs(
        self, entries: Iterable[Entry], started: set[tuple[str, Any]]
    ) -> tuple[dict[Lane, float], set[tuple[str, Any]]]:
        """Each lane's seconds, and the loading and warm-up that they add to those `started`."""
        costs: dict[Lane, float] = defaultdict(float)
        starts: set[tuple[str, Any]] = set()
        for name, task in entries:
            lane = name, task.beam_size
            costs[lane] += self.costs.seconds(name, task)
            worker = None if self.bench.alone else self.bench.live(name)
            if not worker and (name, None) not in started | starts:
                costs[lane] += self.costs.load_s(name)
            warm = worker and self.costs.is_warm(name, worker.number, task.config)
            if not warm and (name, task.config) not in started | starts:
                costs[lane] += self.costs.warmup_s(name, task)
            starts |= {(name, None), (name, task.config)}
        return costs, starts

    def _affords(self, entries: Sequence[Entry], seconds: float) -> bool:
        return self.deadline.allows(seconds, overrun=any(self._is_first(*own) for own in entries))

    def _is_first(self, name: str, task: Task) -> bool:
        """A row's first sample may overrun the slice, as may the clips that an interval takes."""
        own_beam = task.beam_size == self.bench.job.launches[name].system.beam_size
        fewest = INTERVAL_CLIPS if task.measure == "offline" and own_beam else 1
        return not task.repeat and self._begun[self._row(name, task)] < fewest

    def _do(self, entries: Sequence[Entry], after: After | None) -> None:
        tasks: dict[str, list[Task]] = defaultdict(list)
        for name, task in entries:
            tasks[name].append(task)
        if self._steps:
            self.bench.progress.phase(self.label, self._steps)
        self._latest, self._steps = None, 0
        try:
            self.bench.interleave(tasks, self.label, skip=self._skips, after=after)
        except OutOfTime:
            self.deadline.refusals += 1
            self._blame()
        self._begun.update(self._row(*entry) for entry in entries)

    def _skips(self, log: SampleLog, name: str, task: Task) -> bool:
        if self.skip and self.skip(log, name, task):
            return True
        if not self.deadline.allows(self.costs.seconds(name, task), overrun=True):
            return True
        predicted_s = sum(self._costs([(name, task)], set())[0].values())
        self._latest = name, task, self.deadline.now(), predicted_s
        return False

    def _blame(self) -> None:
        """A call that hung is a failure. Left out unremarked, it would flatter its system."""
        if not self._latest:
            self.bench.retire()
            return
        bench, (name, task, began, predicted_s) = self.bench, self._latest
        bench.retire([name])
        waited_s = self.deadline.now() - began
        least_s = max(HUNG_FACTOR * predicted_s, HUNG_SHARE * (self.deadline.limit_s or 0))
        never = not self.costs.has_run(name)
        if never or (waited_s > least_s and (name, task) not in bench.done):
            again = any((f.system, f.cause) == (name, "timeout") for f in bench.log.failures)
            message = f"no answer in {waited_s:.3g} s, which was all that the time limit allowed"
            bench.fail(name, task, WorkerError("timeout", message), task.role)
            if never or again:
                bench.lost.add(name)
