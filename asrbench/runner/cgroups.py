"""The limits that a container, a Slurm job or a systemd unit puts on this process."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path("/sys/fs/cgroup")
OWN = Path("/proc/self/cgroup")


class MemoryLimit(NamedTuple):
    """A limit on memory, and the folder of the group that has it."""

    bytes: int
    folder: Path

    def free_bytes(self) -> int:
        """What is left once the file cache has been given up."""
        stat = _table(self.folder / "memory.stat")
        held = ("anon", "shmem") if "anon" in stat else ("total_rss", "total_shmem")
        return self.bytes - sum(stat.get(name, 0) for name in held)

    @property
    def kills_all(self) -> bool:
        """Whether running out ends every process of the group, as under Kubernetes."""
        return any(_numbers(folder / "memory.oom.group") == [1] for folder in _folders("memory"))


class CpuQuota(NamedTuple):
    """A limit on CPU time, and the folder of the group that has it."""

    cores: float
    folder: Path

    def used_s(self) -> float | None:
        """The CPU time of all the processes that share the quota."""
        if micros := _table(self.folder / "cpu.stat").get("usage_usec"):
            return micros / 1e6
        return next((nanos / 1e9 for nanos in _numbers(self.folder / "cpuacct.usage")), None)


def memory_limit() -> MemoryLimit | None:
    limits = (
        MemoryLimit(limit, folder)
        for folder in _folders("memory")
        for limit in _numbers(folder / "memory.max") or _numbers(folder / "memory.limit_in_bytes")
    )
    tightest = min(limits, default=None)
    return tightest if tightest and tightest.bytes < psutil.virtual_memory().total else None


def cpu_quota() -> CpuQuota | None:
    quotas = []
    for folder in _folders("cpu"):
        old = _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        pair = _numbers(folder / "cpu.max") or old
        if len(pair) == 2 and pair[0] > 0:
            quotas.append(CpuQuota(round(pair[0] / pair[1], 2), folder))
    return min(quotas, default=None)


def _folders(controller: str) -> Iterator[Path]:
    """This process's group and those above it, in both versions. A container sees only some."""
    with suppress(OSError):
        for line in OWN.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount, own = ROOT / (controllers and controller), Path(path.lstrip("/"))
                yield from (mount / part for part in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    """The numbers in a limit's file, or none if there is no limit."""
    try:
        return [int(field) for field in path.read_text().split()]
    except (OSError, ValueError):
        return []


def _table(path: Path) -> dict[str, int]:
    try:
        return {name: int(value) for name, value in map(str.split, path.read_text().splitlines())}
    except (OSError, ValueError):
        return {}
