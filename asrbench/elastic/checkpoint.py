"""A checkpoint is one safetensors file: the weights, and in its header all else that they need."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise

from asrbench.atomic import write_atomically
from asrbench.elastic.config import ModelConfig
from asrbench.elastic.model import Transducer
from asrbench.elastic.vocabulary import Vocabulary
from asrbench.errors import InputError

HEADER_KEY = "asrbench.elastic"
FORMAT_VERSION = 1


def save(model: Transducer, path: Path, training: dict[str, Any]) -> None:
    """Write the weights as float16. `training` records how they were made."""
    header = {
        "format_version": FORMAT_VERSION,
        "config": model.config.model_dump(),
        "pieces": model.vocabulary.pieces,
        "training": training,
    }
    weights = {name: w.to("cpu", torch.float16) for name, w in model.state_dict().items()}
    write_atomically(path, serialise(weights, {HEADER_KEY: json.dumps(header)}))


def load(path: Path) -> tuple[Transducer, dict[str, Any]]:
    """Return the model, in float32 on the CPU, and the record of its training."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[HEADER_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path}: checkpoint format {header['format_version']} is newer than this "
                    f"asrbench reads ({FORMAT_VERSION}). Upgrade asrbench."
                )
            model = Transducer(ModelConfig(**header["config"]), Vocabulary(header["pieces"]))
            model.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
            return model.eval().requires_grad_(False), header["training"]
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path}: not a checkpoint that `asrbench train` wrote, or a damaged one "
            f"({type(error).__name__}: {error})"
        ) from error
