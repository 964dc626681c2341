"""Watching, from outside, the memory that a worker cannot see for itself."""

import threading
from contextlib import ExitStack, suppress

import numpy as np
import psutil

from asrbench.runner.hardware import nvidia

POLL_MS = 5


class Watch:
    """Polls a worker's child processes and its GPU memory. Enter it before the worker starts."""

    def __init__(self, host_limit_bytes: float | None = None, device: str = "cuda") -> None:
        #: The most that the children have added to the worker's own resident memory.
        self.children_rss_bytes = 0
        self.over_limit = False
        self._limit = host_limit_bytes
        self._index = int(device.partition(":")[2] or 0)
        self._own_gpu_bytes = self._device_gpu_bytes = 0
        self._done = threading.Event()
        self._exits = ExitStack()

    def __enter__(self) -> "Watch":
        self._nvml, self._gpus = self._exits.enter_context(nvidia())
        self._baseline = self._used_on_device()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._exits.close()

    def follow(self, pid: int) -> None:
        """Poll until the watch is left, and kill the process if it passes the host limit."""
        thread = threading.Thread(target=self._poll, args=[psutil.Process(pid)], daemon=True)
        thread.start()
        self._exits.callback(thread.join)

    @property
    def sees_process(self) -> bool:
        """Whether NVML knows the worker's own share of the GPU's memory."""
        return self._own_gpu_bytes > 0

    def nvml_peak(self) -> tuple[int | None, str | None]:
        """The peak GPU memory, and how it was found."""
        if self.sees_process:
            return self._own_gpu_bytes, f"per process, polled every {POLL_MS} ms"
        if self._device_gpu_bytes > 0:  # in a container, NVML may know other process ids
            method = f"whole device less its use before loading, polled every {POLL_MS} ms"
            return self._device_gpu_bytes, method
        return None, None

    def _poll(self, process: psutil.Process) -> None:
        last = False
        while not last:
            last = self._done.wait(POLL_MS / 1000)
            with suppress(psutil.Error):
                self._look(process)

    def _look(self, process: psutil.Process) -> None:
        children = process.children(recursive=True)
        rss = _added_by(children, process, self.children_rss_bytes) if children else 0
        self.children_rss_bytes = max(self.children_rss_bytes, rss)
        if self._limit and process.memory_info().rss + rss > self._limit:
            self.over_limit = True
            process.kill()
        pids = {process.pid, *(child.pid for child in children)}
        with suppress(self._nvml.NVMLError):
            own = sum(
                user.usedGpuMemory or 0
                for gpu in self._gpus
                for user in self._nvml.nvmlDeviceGetComputeRunningProcesses(gpu)
                if user.pid in pids
            )
            self._own_gpu_bytes = max(self._own_gpu_bytes, own)
        grown = self._used_on_device() - self._baseline
        self._device_gpu_bytes = max(self._device_gpu_bytes, grown)

    def _used_on_device(self) -> int:
        with suppress(self._nvml.NVMLError):
            for gpu in self._gpus[self._index :][:1]:
                return int(self._nvml.nvmlDeviceGetMemoryInfo(gpu).used)
        return 0


def _added_by(children: list[psutil.Process], worker: psutil.Process, peak: int) -> int:
    """The children's memory, counting once the pages that they share, as forks do.

    Processes are read one by one, and one that ends meanwhile leaves its share of such pages to
    those yet to be read. So above the `peak` so far, each counts for the less of two readings.
    """
    shares = _shares(children, worker)
    if _total(shares) > peak:
        shares = np.minimum(shares, _shares(children, worker))
    return _total(shares)


def _shares(children: list[psutil.Process], worker: psutil.Process) -> np.ndarray:
    """Each child's private and proportional bytes. A last row takes off what the worker shares."""
    shares = np.zeros((len(children) + 1, 2), np.int64)
    for place, child in enumerate(children):
        with suppress(psutil.NoSuchProcess):
            shares[place] = _uss_and_pss(child)
    shares[-1, 1] = _uss_and_pss(worker)[1] - worker.memory_info().rss
    return shares


def _total(shares: np.ndarray) -> int:
    return int(shares.sum(axis=0).max())


def _uss_and_pss(process: psutil.Process) -> tuple[int, int]:
    """Where the system does not tell these, resident memory stands for both."""
    if psutil.LINUX:
        with suppress(psutil.AccessDenied):
            memory = process.memory_full_info()
            return memory.uss, memory.pss
    rss = process.memory_info().rss
    return rss, rss
