"""A run's measurements as blocks on a cluster, with one log on this machine."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import ray

from asrbench.cluster.agent import Outcome
from asrbench.cluster.nodes import Node, Reserved
from asrbench.cluster.schedule import ALL_LOST, Block, Schedule, divide
from asrbench.errors import AsrbenchError, InputError
from asrbench.measure import offline
from asrbench.results import records
from asrbench.results.conditions import hardware
from asrbench.results.log import SampleLog
from asrbench.results.record import Record
from asrbench.results.records import Absent, Call, Engine, Loaded, Sample, Stream
from asrbench.runner.bench import Bench
from asrbench.runner.executor import After, Executor, Skip, Tasks
from asrbench.runner.job import Job
from asrbench.runner.process import Printed
from asrbench.runner.progress import Progress
from asrbench.runner.provenance import engine_changes
from asrbench.runner.tasks import finished


class Cluster(Executor):
    """The `Executor` that is a Ray cluster.

    A block's records reach the log together or not at all, so redoing it repeats none.
    """

    def __init__(
        self, job: Job, log: SampleLog, progress: Progress, reserved: Reserved, suite: Path
    ) -> None:
        super().__init__(job, log, progress)
        self.engines, self.printed = {}, Printed()
        self._suite, self._absent = suite.absolute(), reserved.absent
        self._schedule = Schedule(reserved.nodes, self._note_loss)
        self._lost: set[str] = set()
        #: What each node found its systems to be.
        self._found: dict[Node, dict[str, Engine]] = {}
        self._numbers = count()

    def load(self) -> None:
        self.log.extend(self._absent)
        nodes = self._schedule.nodes
        self._load([node for node in nodes if node.timed], list(self.job.launches))
        if not any(node.timed for node in nodes):
            raise AsrbenchError(ALL_LOST)
        others = [node for node in nodes if not node.timed]
        if names := [name for name in self.engines if not self._is_timed(name)]:
            self._load(others, names)
        else:
            for node in others:
                self._leave_out(node, "its hardware is unlike the run's, and all work is timed")

    def interleave(
        self, tasks: Tasks, label: str, *, skip: Skip | None = None, after: After | None = None
    ) -> None:
        groups: dict[bool, dict[str, list]] = {True: {}, False: {}}
        for name, own in self.anchored(tasks, skip).items():
            todo = [task for task in own if (name, task) not in self.done]
            if todo and name not in self._lost:
                timed = todo[0].measure != "offline" or todo[-1].anchor or self._is_timed(name)
                groups[timed][name] = todo
        # Later passes are told the first one's texts, so that they give their clips new audio.
        first = (c for c in self.log.all(Call) if (c.measure, c.repeat) == ("offline", 0))
        nodes, history, blocks = self._schedule.nodes, self._history(first), []
        for timed, group in groups.items():
            remote = any(self.engines[name].abilities.remote for name in group)
            at_once = len({node.machine for node in nodes if node.timed} if timed else nodes)
            for share in divide(group, self.job, 1 if remote else at_once):
                hooks: Any = {"skip": skip, "after": after if timed else None}
                action = partial(Bench.interleave, tasks=share, label=label, **hooks)
                steps = sum(map(len, share.values()))
                blocks.append(Block(self._starter(action, history), timed, remote, steps=steps))
        self._run(blocks, label)

    def on_one_bench(self, collect: Callable[[Bench], None], label: str) -> None:
        remote = any(engine.abilities.remote for engine in self.engines.values())
        self._run([Block(self._starter(collect, self._history()), remote=remote)], label)

    def retire(self, names: Iterable[str] | None = None) -> None:
        """No worker outlives its block."""

    def _is_timed(self, name: str) -> bool:
        return offline.is_timed(self.job, self.job.suite.system(name), self.engines[name].abilities)

    def _load(self, nodes: list[Node], names: list[str]) -> None:
        def start(agent: ray.actor.ActorHandle) -> ray.ObjectRef:
            return agent.load.remote(self._suite, self.log.run, names)

        blocks = [Block(start, node.timed, node=node) for node in nodes]
        for block, node, outcome in self._schedule.run(blocks):
            if isinstance(outcome, Outcome):
                problems = self._take_engines(node, outcome)
            elif isinstance(outcome, InputError):
                problems = list(outcome.problems)
            else:
                raise outcome
            if problems and node.timed:
                raise InputError(*(f"node {node.name}: {line}" for line in problems))
            if problems or not isinstance(outcome, Outcome):
                self._leave_out(node, problems[0])
            else:
                self._keep(block, node, outcome)

    def _take_engines(self, node: Node, outcome: Outcome) -> list[str]:
        """Keep the first description of each system, and say how this node's differs from it."""
        found = {r.system: r for r in outcome.records if isinstance(r, Engine)}
        self._found[node] = found
        if outcome.lost and not node.timed:
            return [f"{min(outcome.lost)} could not be loaded there"]
        outcome.records = [
            r for r in outcome.records if not (isinstance(r, Engine) and r.system in self.engines)
        ]
        return [
            f"it differs from other nodes in {what} ({keys})"
            for name, engine in found.items()
            for what, keys in engine_changes(
                self.engines.setdefault(name, engine), engine, with_hardware=node.timed
            )
        ]

    def _history(self, more: Iterable[Record] = ()) -> ray.ObjectRef:
        """What a bench consults: it skips what is done, too large or hopeless."""
        log = self.log
        kinds = records.Settings, records.Alone, records.Memory, records.Level, records.Fleet
        history: list[Record] = [record for kind in kinds for record in log.all(kind)]
        history += log.all(records.Imported)
        history += [call for call in log.all(Call) if call.measure == "batch"]
        history += [stream for stream in log.all(Stream) if stream.clock == "paced"]
        return ray.put([*history, *more, *log.failures])

    def _starter(self, action: Callable[[Bench], None], history: ray.ObjectRef) -> Callable:
        reverse = bool(next(self._numbers) % 2)
        return lambda agent: agent.work.remote(action, history, self._lost, reverse)

    def _run(self, blocks: list[Block], label: str) -> None:
        if blocks:
            self.progress.phase(label, sum(block.steps for block in blocks))
        for block, node, outcome in self._schedule.run(blocks):
            if isinstance(outcome, Exception):
                outcome.add_note(f"That was on node {node.name}.")
                raise outcome
            self._keep(block, node, outcome)
            for _ in range(block.steps):
                self.progress.advance()

    def _keep(self, block: Block, node: Node, outcome: Outcome) -> None:
        before = max((loaded.worker for loaded in self.log.all(Loaded)), default=0)
        if not block.timed:
            outcome.records = [r for r in outcome.records if not isinstance(r, records.CpuUse)]
        for record in outcome.records:
            if isinstance(record, Loaded | Sample):
                record.worker += before
            if isinstance(record, Loaded):
                record.node = node.name
                if not block.timed:
                    system = self.job.suite.system(record.system)
                    record.untimed_on = hardware(node.host, system, self._found[node][system.name])
        self.log.extend(outcome.records)
        self.done |= finished(outcome.records)
        self._lost |= outcome.lost
        for name, text in outcome.printed.items():
            self.printed.add(name, text)

    def _leave_out(self, node: Node, why: str) -> None:
        self._schedule.release(node)
        self.log.append(Absent(node=node.name, reason=f"was not used: {why}"))

    def _note_loss(self, node: Node) -> None:
        self.log.append(
            Absent(
                node=node.name,
                reason="was lost. Its unfinished block was discarded, to be done again",
            )
        )
