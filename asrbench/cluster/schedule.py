"""Dividing tasks into blocks, and running each block to its end on one node."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray

from asrbench.cluster.agent import Outcome
from asrbench.cluster.nodes import Node
from asrbench.errors import AsrbenchError
from asrbench.runner.executor import Tasks
from asrbench.runner.job import Job
from asrbench.runner.tasks import Task, shuffle_key

#: A block's clips hold about this much at most, which bounds the work that a lost node costs.
BLOCK_AUDIO_S = 1800
ALL_LOST = "every node with the run's hardware has been lost"


@dataclass(eq=False)
class Block:
    """A share of the work, done by fresh workers on one node."""

    #: Starts it on a node's agent, and returns Ray's reference to its `Outcome`.
    start: Callable[[Any], Any]
    #: It needs the run's hardware, and a machine to itself.
    timed: bool = True
    #: It calls a server. Two such blocks at once would slow each other, or meet a rate limit.
    remote: bool = False
    #: The only node that it is for.
    node: Node | None = None
    steps: int = 0


def divide(tasks: Tasks, job: Job, at_once: int) -> list[dict[str, list[Task]]]:
    """Deal clips at random, each with all its tasks, so that what is compared stays together."""
    by_clip = defaultdict(list)
    for name, own in tasks.items():
        for task in own:
            by_clip[task.repeat, task.clips].append((name, task))
    audio_s = sum(job.audio_s(clips) for _, clips in by_clip)
    count = min(at_once * math.ceil(audio_s / BLOCK_AUDIO_S / at_once), len(by_clip))
    shares: list[dict[str, list[Task]]] = [{} for _ in range(count)]
    for index, key in enumerate(sorted(by_clip, key=lambda k: shuffle_key(job.suite.seed, *k))):
        for name, task in by_clip[key]:
            shares[index % count].setdefault(name, []).append(task)
    return shares


def may_start(
    block: Block, node: Node, nodes: Sequence[Node], running: Collection[tuple[Block, Node]]
) -> bool:
    if block.node:
        suits = node is block.node
    elif block.remote:  # always the same node, so that the network path is too
        suits = node is next((other for other in nodes if other.timed), None)
    else:
        suits = node.timed or not block.timed
    return suits and not any(
        busy is node or (busy.machine == node.machine and (block.timed or other.timed))
        for other, busy in running
    )


class Schedule:
    """Deals blocks to the nodes that may take them, and again if a node is lost."""

    def __init__(self, nodes: list[Node], on_loss: Callable[[Node], None]) -> None:
        self.nodes = nodes
        self._on_loss = on_loss
        self._started = dict.fromkeys(nodes, 0)

    def run(self, blocks: list[Block]) -> Iterator[tuple[Block, Node, Outcome | Exception]]:
        """Yield each block once, as it ends. One whose node is lost starts again on another."""
        waiting = list(blocks)
        running: dict[Any, tuple[Block, Node]] = {}
        while waiting or running:
            for block in list(waiting):
                free = [n for n in self.nodes if may_start(block, n, self.nodes, running.values())]
                if free:
                    node = min(free, key=self._started.__getitem__)
                    self._started[node] += 1
                    waiting.remove(block)
                    running[block.start(node.agent)] = block, node
            if not running:
                raise AsrbenchError(ALL_LOST)
            (ended,), _ = ray.wait(list(running))
            block, node = running.pop(ended)
            try:
                outcome = ray.get(ended)
            except ray.exceptions.RayTaskError as error:
                outcome = error.cause
            except ray.exceptions.RayError:
                self.release(node)
                self._on_loss(node)
                waiting = [other for other in (block, *waiting) if other.node is not node]
                continue
            yield block, node, outcome

    def release(self, node: Node) -> None:
        self.nodes.remove(node)
        node.release()
