"""What an interrupted run needs in order to go on: the weights, the optimiser and the step."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import nn
from torch.optim import Optimizer

from asrbench.atomic import write_atomically
from asrbench.errors import InputError


def save_state(path: Path, module: nn.Module, optimisers: Sequence[Optimizer], step: int) -> None:
    tensors = {f"weights/{name}": value for name, value in module.state_dict().items()}
    for optimiser in optimisers:
        for index, moments in optimiser.state_dict()["state"].items():
            place = f"{type(optimiser).__name__}/{index}"
            tensors |= {f"{place}/{name}": value for name, value in moments.items()}
    write_atomically(path, serialise(tensors | {"step": torch.tensor(step)}))


def load_state(path: Path, module: nn.Module, optimisers: Sequence[Optimizer]) -> int:
    """Restore both, and return the number of steps done."""
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to start again.") from error
    tree: dict[Any, Any] = {}
    for key, value in tensors.items():
        *parents, name = key.split("/")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(int(parent) if parent.isdigit() else parent, {})
        branch[name] = value
    module.load_state_dict(tree["weights"])
    for optimiser in optimisers:
        moments = tree[type(optimiser).__name__]
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return int(tree["step"])
