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
from asrbench.runner.cgroups import cpu_quota, memory_limit


def this_host() -> Host:
    with nvidia() as (nvml, handles):
        gpus = tuple(nvml.nvmlDeviceGetName(handle) for handle in handles)
        driver = nvml.nvmlSystemGetDriverVersion() if gpus else None
    return Host(
        cpu=_cpu_model(),
        cores=usable_cores(),
        memory_bytes=memory()[0],
        os=f"{platform.system()} {platform.machine()}",
        gpus=gpus,
        driver=driver,
    )


def usable_cores() -> float:
    """The cores that this process may run on, or a container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quota = cpu_quota()
    return min(cores, quota.cores) if quota else cores


def memory() -> tuple[int, int]:
    """The bytes that this process may use, within a container's limit, and how many are free."""
    machine, limit = psutil.virtual_memory(), memory_limit()
    if limit:
        return limit.bytes, min(machine.available, limit.free_bytes())
    return machine.total, machine.available


def has_exclusive_gpu() -> bool:
    """Whether a GPU admits one process at a time, which a suspended one would still be."""
    with nvidia() as (nvml, handles), suppress(nvml.NVMLError):
        return any(map(nvml.nvmlDeviceGetComputeMode, handles))
    return False


@contextmanager
def nvidia() -> Iterator[tuple[Any, list[Any]]]:
    """NVML and a handle for each GPU that CUDA would use. There are none without a driver."""
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        yield pynvml, []
        return
    try:
        yield pynvml, _visible(pynvml)
    finally:
        pynvml.nvmlShutdown()


def _visible(nvml: Any) -> list[Any]:
    """The GPUs that CUDA would use, in its order."""
    permitted = []
    for index in range(nvml.nvmlDeviceGetCount()):
        with suppress(nvml.NVMLError):
            permitted.append(nvml.nvmlDeviceGetHandleByIndex(index))
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return permitted
    visible = []
    with suppress(nvml.NVMLError, IndexError):  # CUDA ignores all from the first bad entry on
        for entry in map(str.strip, listed.split(",")):
            if entry.startswith("MIG-"):
                visible.append(nvml.nvmlDeviceGetHandleByUUID(entry))
            elif entry.startswith("GPU-"):
                named = [gpu for gpu in permitted if nvml.nvmlDeviceGetUUID(gpu).startswith(entry)]
                visible.append(named[0])
            elif entry.isdigit():
                visible.append(permitted[int(entry)])
            else:
                break
    return visible


def _cpu_model() -> str:
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True).strip()
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return " ".join(line.partition(":")[2].split())
    return platform.machine()
