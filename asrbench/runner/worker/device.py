"""Where an adapter computes. Torch is used only if the adapter has imported it."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

from asrbench.adapters.base import Adapter
from asrbench.errors import InputError


def choose(wanted: str, adapter: type[Adapter], gpu_present: bool) -> str:
    if wanted == "cpu" or adapter.remote:
        return "cpu"
    torch = None
    if "torch" in sys.modules or "torch" in adapter.requires:
        torch = importlib.import_module("torch")
        gpu_present = torch.cuda.is_available()
    if wanted == "mps":
        if torch and not _has_mps(torch):
            raise InputError("`device: mps`, but torch finds no Apple GPU. Use cpu or auto.")
        return wanted
    problem = adapter.gpu_problem() if gpu_present else "there is no usable GPU. Use cpu or auto."
    if wanted != "auto":
        if problem:
            raise InputError(f"`device: {wanted}`, but {problem}")
        return wanted
    if not problem:
        return "cuda"
    return "mps" if adapter.mps and torch and _has_mps(torch) else "cpu"


def _has_mps(torch: Any) -> bool:
    return sys.platform == "darwin" and bool(torch.mps.is_available())


def _mps_in_use() -> Any:
    """`torch.mps`, if this process holds memory on an Apple GPU."""
    torch = sys.modules.get("torch")
    return torch.mps if torch and _has_mps(torch) and torch.mps.current_allocated_memory() else None


def cuda_in_use() -> tuple[Any, list[int]]:
    """`torch.cuda` and the devices that this process uses through it, whatever it was told."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return None, []
    cuda = torch.cuda
    if cuda.device_count() == 1:
        return cuda, [0]
    return cuda, [index for index in range(cuda.device_count()) if cuda.memory_reserved(index)]


def synchronizer() -> Callable[[], None]:
    """A function that waits for all queued GPU work."""
    if mps := _mps_in_use():
        return mps.synchronize
    cuda, devices = cuda_in_use()

    def synchronize() -> None:
        for index in devices:
            cuda.synchronize(index)

    # A call may be the first to use the GPU.
    return synchronize if devices else _synchronize_if_started


def _synchronize_if_started() -> None:
    if mps := _mps_in_use():
        mps.synchronize()
    cuda, devices = cuda_in_use()
    for index in devices:
        cuda.synchronize(index)


def gpu_name() -> str | None:
    if _mps_in_use():
        return "Apple GPU (MPS)"
    cuda, devices = cuda_in_use()
    return " + ".join(cuda.get_device_name(index) for index in devices) or None


def threads(adapter: Adapter) -> int | None:
    """The thread count in force, if it is known."""
    if adapter.threads is None and "torch" in sys.modules:
        return int(sys.modules["torch"].get_num_threads())
    return adapter.threads
