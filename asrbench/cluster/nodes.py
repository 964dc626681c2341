"""Reserving a cluster's nodes, and choosing those of one kind of hardware to time on."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from asrbench.cluster.agent import Agent, harness_digest
from asrbench.cluster.connection import connected
from asrbench.errors import AsrbenchError
from asrbench.results.records import Absent, Host
from asrbench.suite.model import Suite

#: A node that other Ray jobs have not left free by then is not used.
WAIT_S = 60


@dataclass(eq=False)
class Node:
    """A machine of the cluster that the run holds."""

    #: The start of Ray's id for it. Reports hold no addresses.
    name: str
    agent: Any
    machine: str
    host: Host
    #: Its hardware is the run's.
    timed: bool = False

    def release(self) -> None:
        ray.kill(self.agent)


@dataclass
class Reserved:
    """The nodes that a run holds, and those that it has left out."""

    nodes: list[Node]
    absent: list[Absent]
    #: The hardware of every timing.
    host: Host


@contextmanager
def reserve(address: str, suite: Suite, earlier: Host | None) -> Iterator[Reserved]:
    """Hold all the CPUs and GPUs of every node. A resumed run keeps its `earlier` hardware."""
    with connected(address), ExitStack() as held:
        agents = {}
        for node in ray.nodes():
            if node["Alive"] and node["Resources"].get("CPU"):
                agents[node["NodeID"][:8]] = agent = _start_agent(node)
                held.callback(ray.kill, agent)
        nodes, absent = _survey(agents)
        if not nodes:
            reasons = (f"node {entry.node} {entry.reason}" for entry in absent)
            raise AsrbenchError("\n".join(["the cluster has no node that can be used", *reasons]))
        on_gpu = any(system.device != "cpu" for system in suite.systems)
        alike = choose(nodes, on_gpu, earlier)
        for node in alike:
            node.timed = True
        same = earlier and _kind(earlier) == _kind(alike[0].host)
        yield Reserved(nodes, absent, earlier if earlier and same else alike[0].host)


def choose(nodes: list[Node], on_gpu: bool, earlier: Host | None) -> list[Node]:
    """Nodes of the commonest hardware, with GPUs if those can be used, and then the most cores."""
    kinds = defaultdict(list)
    for node in nodes:
        kinds[_kind(node.host)].append(node)
    if earlier and _kind(earlier) in kinds:
        return kinds[_kind(earlier)]
    return kinds[
        max(kinds, key=lambda k: (on_gpu and bool(k.gpus), len(kinds[k]), k.cores, str(k)))
    ]


def _kind(host: Host) -> Host:
    """Like machines differ by a few pages of memory. Reports give it in whole GiB."""
    return msgspec.structs.replace(host, memory_bytes=round(host.memory_bytes / 2**30))


def _start_agent(node: dict[str, Any]) -> Any:
    return (
        ray.remote(Agent)
        .options(
            num_cpus=node["Resources"]["CPU"],
            num_gpus=node["Resources"].get("GPU", 0),
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            # Engines choose their threads as in a local run, and not by Ray's count of CPUs.
            runtime_env={"env_vars": {"RAY_NUM_THREADS_ENV_VARS": ""}},
        )
        .remote()
    )


def _survey(agents: dict[str, Any]) -> tuple[list[Node], list[Absent]]:
    harness = harness_digest()
    asked = {name: agent.survey.remote(harness) for name, agent in agents.items()}
    if asked:
        ray.wait(list(asked.values()), num_returns=len(asked), timeout=WAIT_S)
    nodes, absent = [], []
    for name, answer in asked.items():
        try:
            nodes.append(Node(name, agents[name], *ray.get(answer, timeout=1)))
            continue
        except ray.exceptions.GetTimeoutError:
            reason = f"was not used: other Ray jobs held it for {WAIT_S} s"
        except ray.exceptions.RayError as error:
            last = str(getattr(error, "cause", None) or error).strip().rpartition("\n")[2]
            reason = f"was not used: asrbench did not start there ({last})"
        ray.kill(agents[name])
        absent.append(Absent(node=name, reason=reason))
    return nodes, absent
