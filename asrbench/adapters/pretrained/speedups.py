"""Quantising and compiling a loaded model."""

import ctypes
import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

from asrbench.adapters.base import Decoding
from asrbench.adapters.pretrained.family import Family
from asrbench.errors import InputError, MissingExtra, Retry

BACKEND = "inductor"


def quantise(model: Any) -> str:
    """Make the linear layers of the model's repeated blocks 8-bit, and say how."""
    names = {
        f"{stack}.{name}"
        for stack, blocks in _stacks(model)
        for name, layer in blocks.named_modules()
        # WavLM reads its attention's weights itself.
        if type(layer) is torch.nn.Linear
        and not (model.config.model_type == "wavlm" and "attention" in name)
    }
    if model.device.type != "cpu":
        return _with_torchao(model, names)
    # Not torchao, whose kernels can be slower than float32 on a CPU.
    from torch.ao import quantization

    _copy_what_stays(model, names)
    with warnings.catch_warnings(action="ignore"):
        scheme = dict.fromkeys(names, quantization.per_channel_dynamic_qconfig)
        quantization.quantize_dynamic(model, scheme, inplace=True)
    # Free the float32 weights, or int8 would seem to take more memory than they do.
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    return f"weights and activations of {len(names)} linear layers, by torch; the rest is float32"


def _copy_what_stays(model: Any, quantised: set[str]) -> None:
    """A checkpoint's whole file stays resident for as long as any tensor points into it."""
    for place, layer in model.named_modules():
        for name, buffer in layer.named_buffers(recurse=False):
            setattr(layer, name, buffer.clone())
        for name, parameter in layer.named_parameters(recurse=False):
            if name != "weight" or place not in quantised:
                parameter.data = parameter.data.clone()


def _with_torchao(model: Any, names: set[str]) -> str:
    if not find_spec("torchao"):
        raise MissingExtra("torchao", "int8-gpu")
    from torchao.quantization import Int8WeightOnlyConfig, quantize_

    quantize_(model, Int8WeightOnlyConfig(), filter_fn=lambda _, name: name in names)
    return f"weights of {len(names)} linear layers, by torchao; the rest is float32"


def _stacks(module: Any) -> Iterator[tuple[str, Any]]:
    """The lists of like blocks, where nearly all the work is."""
    for name, inner in module.named_modules():
        if isinstance(inner, torch.nn.ModuleList) and name.split(".")[-1] in ("layers", "layer"):
            yield name, inner


class Compiler:
    """Compiles the encoder's blocks, which share their code, for audio of any length."""

    def __init__(self, family: Family) -> None:
        self._graphs = 0
        blocks = [
            block
            for _, stack in _stacks(family.encoder)
            for block in stack
            if next(block.children(), None) is not None
        ]
        if not blocks:
            raise InputError("options.compile: this model's encoder has no blocks to compile")
        # Past this limit torch would stop compiling, and say so only in its log.
        torch._dynamo.config.recompile_limit = 256
        for block in blocks:
            block.compile(backend=self._compile, dynamic=True)
        language = (family.adapter.languages or ["en"])[0]
        noise = np.random.default_rng(0).normal(0, 0.01, 3 * family.rate).astype(np.float32)
        for batch in [noise], [noise, noise[: 2 * family.rate]]:
            family.transcribe(batch, Decoding(language=language))

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Have a call made again if it met a shape that needed more compiling."""
        before = self._graphs
        yield
        if self._graphs > before:
            raise Retry("the model was compiled for a new shape", after_s=0)

    def _compile(self, graph: Any, inputs: Any) -> Any:
        self._graphs += 1
        return torch._dynamo.lookup_backend(BACKEND)(graph, inputs)
