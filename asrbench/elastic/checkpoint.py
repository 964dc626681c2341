"""A checkpoint is one safetensors file: the weights, and in its header all else that they need.

That of an adapted Parakeet holds only what was learnt, and names the model that it applies to.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise

from asrbench.atomic import write_atomically
from asrbench.elastic.config import ModelConfig, ParakeetConfig, Precision
from asrbench.elastic.model import Model, Transducer
from asrbench.elastic.parakeet.model import Parakeet
from asrbench.elastic.vocabulary import Vocabulary
from asrbench.errors import InputError

HEADER_KEY = "asrbench.elastic"
FORMAT_VERSION = 2


def save(model: Model, path: Path, training: dict[str, Any]) -> None:
    """Write the weights as float16. `training` records how they were made."""
    header = {
        "format_version": FORMAT_VERSION,
        "config": model.config.model_dump(),
        "training": training,
    }
    if isinstance(model, Transducer):
        header["pieces"] = model.vocabulary.pieces
    weights = {name: w.to("cpu", torch.float16) for name, w in model.state_dict().items()}
    write_atomically(path, serialise(weights, {HEADER_KEY: json.dumps(header)}))


def read(path: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Return the header and the weights."""
    with _explaining(path), safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {})[HEADER_KEY])
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: checkpoint format {header['format_version']} is newer than this "
                f"asrbench reads ({FORMAT_VERSION}). Upgrade asrbench."
            )
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["format_version"] == 1 and "base" in header["config"]:
            _migrate_parakeet(header["config"], weights)
        return header, weights


def _migrate_parakeet(config: dict[str, Any], weights: dict[str, torch.Tensor]) -> None:
    """From format 1, which had no prefix, and one set of taps in each layer."""
    config["prefix"] = 0
    for name in [name for name in weights if name.endswith(".taps")]:
        taps, place = weights[name], name.removesuffix("taps")
        kernel, dim = taps.shape
        weights[name] = taps.repeat(kernel // 2 + 1, 1, 1)
        weights[f"{place}shifts"] = taps.new_zeros(kernel // 2 + 1, dim)


def load(
    path: Path, device: str = "cpu", precision: Precision = "auto", adapted: bool = True
) -> tuple[Model, dict[str, Any]]:
    """Return the model, ready to recognise, and the record of its training.

    Without `adapted` it is the pretrained model that the checkpoint applies to.
    """
    header, weights = read(path)
    model: Model
    with _explaining(path):
        if "base" in header["config"]:
            config = ParakeetConfig(**header["config"])
            if not adapted:
                config = ParakeetConfig(
                    base=config.base, revision=config.revision, full_context=1, right_frames=0
                )
            like = torch.zeros(0, device=device)
            model = Parakeet(config, like, precision, weights if adapted else {})
        elif precision not in ("auto", "float32") or not adapted:
            raise InputError(f"`dtype` and `adapted` are for a Parakeet, and {path} is not one")
        else:
            model = Transducer(ModelConfig(**header["config"]), Vocabulary(header["pieces"]))
            model.load_state_dict(weights)
        training = header["training"]
    return model.to(device).eval().requires_grad_(False), training


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path}: not a checkpoint that `asrbench train` wrote, or a damaged one "
            f"({type(error).__name__}: {error})"
        ) from error
