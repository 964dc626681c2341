"""The machine that a run is on."""

import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from asrbench.results.records import Host

CGROUP = Path("/sys/fs/cgroup")


def this_host() -> Host:
    with nvidia() as (nvml, handles):
        gpus = tuple(nvml.nvmlDeviceGetName(handle) for handle in handles)
        driver = nvml.nvmlSystemGetDriverVersion() if gpus else None
    return Host(
        cpu=_cpu_model(),
        cores=usable_cores(),
        memory_bytes=min(psutil.virtual_memory().total, *_limit("memory.max") or [sys.maxsize]),
        os=f"{platform.system()} {platform.machine()}",
        gpus=gpus,
        driver=driver,
    )


def usable_cores() -> float:
    """The cores that this process may run on, or a container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quota = _limit("cpu.max")
    return min(cores, round(quota[0] / quota[1], 2)) if quota else cores


@contextmanager
def nvidia() -> Iterator[tuple[Any, list[Any]]]:
    """NVML and a handle for each GPU. There are none without a driver, or if all are hidden."""
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        yield pynvml, []
        return
    try:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        count = 0 if hidden else pynvml.nvmlDeviceGetCount()
        yield pynvml, [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(count)]
    finally:
        pynvml.nvmlShutdown()


def _limit(name: str) -> list[int]:
    """The numbers in a cgroup's limit file, or none if there is no limit."""
    try:
        return [int(field) for field in (CGROUP / name).read_text().split()]
    except (OSError, ValueError):
        return []


def _cpu_model() -> str:
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True).strip()
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return " ".join(line.partition(":")[2].split())
    return platform.machine()
