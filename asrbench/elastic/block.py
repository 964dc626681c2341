"""One encoder layer of a small model, written once for the masked pass and for streaming.

All that mixes frames is left to a `Context`. The rest treats frames alike, so it works on a plain
(frames, dim) matrix. A streaming step is bound by the number of calls into torch, which is why
the layer is a function of bare tensors and adds each residual inside its matrix product.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, addmm, layer_norm, nn
from torch.nn.functional import dropout as drop
from torch.nn.functional import glu, silu

from asrbench.elastic.config import ModelConfig
from asrbench.elastic.context import Context


def new_weights(config: ModelConfig) -> nn.ParameterDict:
    dim, wide = config.dim, config.feed_forward
    # Each branch widens to the first size, and narrows back from the second.
    branches = {"attention": (3 * dim, dim), "after": (wide, wide)}
    weights = {"gain": torch.ones(dim), "shift": torch.zeros(dim)}
    if config.block == "conformer":
        branches |= {"before": (wide, wide), "conv": (2 * dim, dim)}
        weights["taps"] = torch.randn(config.kernel, dim) / config.kernel**0.5
    for name, (up, down) in branches.items():
        weights[f"{name}_in"] = torch.randn(dim, up) / dim**0.5
        weights[f"{name}_bias"] = torch.zeros(up)
        weights[f"{name}_out"] = torch.randn(down, dim) / (down * 2 * config.layers) ** 0.5
    return nn.ParameterDict({name: nn.Parameter(value) for name, value in weights.items()})


def run_block(
    x: Tensor, w: Mapping[str, Tensor], context: Context, layer: int, dropout: float = 0
) -> Tensor:
    norm = context.norm
    conformer = "taps" in w
    if conformer:
        h = silu(addmm(w["before_bias"], layer_norm(x, *norm), w["before_in"]))
        x = addmm(x, drop(h, dropout) if dropout else h, w["before_out"], alpha=0.5)
    h = context.attend(layer, addmm(w["attention_bias"], layer_norm(x, *norm), w["attention_in"]))
    x = addmm(x, drop(h, dropout) if dropout else h, w["attention_out"])
    if conformer:
        h = glu(addmm(w["conv_bias"], layer_norm(x, *norm), w["conv_in"]))
        h = silu(layer_norm((context.windows(layer, h) * w["taps"]).sum(1), *norm))
        x = addmm(x, drop(h, dropout) if dropout else h, w["conv_out"])
    h = silu(addmm(w["after_bias"], layer_norm(x, *norm), w["after_in"]))
    x = addmm(x, drop(h, dropout) if dropout else h, w["after_out"], alpha=0.5 if conformer else 1)
    return layer_norm(x, norm[0], w["gain"], w["shift"])
