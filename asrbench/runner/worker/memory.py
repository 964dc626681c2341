"""A worker's own memory."""

import resource
import sys
from contextlib import suppress
from pathlib import Path

from asrbench.runner.worker.device import cuda_in_use


def read() -> dict[str, int | None]:
    cuda, devices = cuda_in_use()
    rss, peak = _host()
    # An engine with its own allocator leaves torch's counter at 0, which is no measurement.
    allocated = sum(cuda.max_memory_allocated(index) for index in devices)
    return {"rss_bytes": rss, "peak_rss_bytes": peak, "peak_cuda_bytes": allocated or None}


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def reset_peaks() -> None:
    cuda, devices = cuda_in_use()
    for index in devices:
        cuda.reset_peak_memory_stats(index)
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _host() -> tuple[int, int]:
    if sys.platform == "linux":
        # Not getrusage: on Linux its peak starts from the parent's.
        lines = Path("/proc/self/status").read_text().splitlines()
        kib = {line.split(":")[0]: line.split()[1] for line in lines if line.startswith("Vm")}
        if "VmHWM" in kib:
            return int(kib["VmRSS"]) * 1024, int(kib["VmHWM"]) * 1024
    import psutil

    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return psutil.Process().memory_info().rss, peak
