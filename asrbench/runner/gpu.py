"""Reading an engine's GPU as a whole: its memory in use, and its power."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from asrbench.results.records import Engine
from asrbench.runner import hardware

#: NVML's energy counter may move only every 100 ms, so a shorter stretch gives no power.
SHORTEST_S = 2.0


class Reading(NamedTuple):
    """The energy counter at one moment."""

    at: float
    joules: float


def used_bytes(engine: Engine) -> int | None:
    return _total(engine, lambda nvml, gpu: nvml.nvmlDeviceGetMemoryInfo(gpu).used)


def free_bytes(engine: Engine) -> int | None:
    return _total(engine, lambda nvml, gpu: nvml.nvmlDeviceGetMemoryInfo(gpu).free)


def energy(engine: Engine) -> Reading | None:
    """None off an NVIDIA GPU, and on one that has no counter."""
    millijoules = _total(engine, lambda nvml, gpu: nvml.nvmlDeviceGetTotalEnergyConsumption(gpu))
    return None if millijoules is None else Reading(time.perf_counter(), millijoules / 1000)


def watts_since(engine: Engine, before: Reading | None) -> float | None:
    now = before and energy(engine)
    if not (before and now) or now.at - before.at < SHORTEST_S:
        return None
    return (now.joules - before.joules) / (now.at - before.at)


def idle_watts(engine: Engine) -> float | None:
    """The power over a stretch in which the caller does nothing."""
    time.sleep(SHORTEST_S / 2)  # the power takes a moment to fall
    if before := energy(engine):
        time.sleep(SHORTEST_S)
    return watts_since(engine, before)


def _total(engine: Engine, read: Callable[[Any, Any], int]) -> int | None:
    if not engine.on_gpu:
        return None
    with hardware.nvidia() as (nvml, gpus), suppress(nvml.NVMLError):
        if " + " not in (engine.gpu or ""):  # which names several
            gpus = gpus[int(engine.device.partition(":")[2] or 0) :][:1]
        return sum(read(nvml, gpu) for gpu in gpus) if gpus else None
    return None
