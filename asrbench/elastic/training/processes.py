"""This process's device, and its place among those that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from asrbench.errors import InputError

#: The others wait while the first process decodes the corpus, which can take hours.
PATIENCE = timedelta(days=1)


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    world: int = 1

    def wait(self) -> None:
        if self.world > 1:
            distributed.barrier()

    def mean(self, value: torch.Tensor) -> float:
        if self.world > 1:
            distributed.all_reduce(value)
        return value.item() / self.world


@contextmanager
def join(device_name: str) -> Iterator[Processes]:
    if device_name == "auto":
        device_name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(device_name)
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if device.index >= torch.cuda.device_count():
            raise InputError(f"there is no GPU number {device.index}. Use --device cpu.")
        torch.cuda.set_device(device)
        torch.set_float32_matmul_precision("high")
        # cuDNN's attention compiles a kernel for each new shape, and most batches are one.
        torch.backends.cuda.enable_cudnn_sdp(False)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
