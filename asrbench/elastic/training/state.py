"""What an interrupted run needs in order to go on: the weights, the optimiser and the step."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import nn

from asrbench.errors import InputError
from asrbench.results.atomic import write_atomically


def save_state(path: Path, module: nn.Module, optimiser: torch.optim.Optimizer, step: int) -> None:
    tensors = {f"weights/{name}": value for name, value in module.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in moments.items()}
    write_atomically(path, serialise(tensors | {"run/step": torch.tensor(step)}))


def load_state(path: Path, module: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Restore both, and return the number of steps done."""
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to start again.") from error
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in tensors.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value
    module.load_state_dict(groups.pop("weights"))
    step = int(groups.pop("run")["step"])
    moments = {int(index): values for index, values in groups.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return step
