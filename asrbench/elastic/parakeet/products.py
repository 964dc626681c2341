"""Products with a frozen matrix, which are nearly all of a Parakeet's work."""

import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from asrbench.elastic.config import Precision
from asrbench.errors import InputError

#: From (rows, inputs) to (rows, outputs).
Product = Callable[[Tensor], Tensor]

#: Weights take 7 bits: a CPU without VNNI adds pairs of products in 16 bits, which 8 overflow.
WEIGHT_LEVELS = 63
INPUT_LEVELS = 255


def resolve(precision: Precision, device: torch.device) -> Precision:
    x86 = device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    if precision == "int8" and not x86:
        raise InputError("dtype: int8 needs an x86 CPU. Use float32 or bfloat16.")
    return precision if precision != "auto" else "int8" if x86 else "float32"


def product(weight: Tensor, bias: Tensor, precision: Precision, trains: bool = False) -> Product:
    """A linear layer of an (outputs, inputs) weight. With `trains`, gradients pass through it."""
    if precision == "int8":
        forward = Int8(weight, bias)
        if not trains:
            return forward
        backward = Int8(weight.T, weight.new_zeros(weight.shape[1]))
        return lambda x: _Frozen.apply(x, forward, backward)
    if precision == "bfloat16":
        narrow = weight.bfloat16()
        return lambda x: F.linear(x.bfloat16(), narrow) + bias
    return lambda x: F.linear(x, weight, bias)


class Int8:
    """A linear layer in integers.

    Each row of the input has its own scale. With one for all, as torch's dynamic quantisation has,
    a frame's result would depend on later frames, and on the other streams in its batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / WEIGHT_LEVELS
        levels = (weight / self.scales[:, None]).round_()
        self.sums, self.bias = levels.sum(1) * self.scales, bias
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8).contiguous(), None)

    def __call__(self, x: Tensor) -> Tensor:
        low = x.amin(1, keepdim=True).clamp_(max=0)
        step = (x.amax(1, keepdim=True) - low).clamp_(min=1e-20) / (INPUT_LEVELS - 1)
        # Zero is a level: most inputs lie near it, and an error that they all shared would add up.
        zero = (-low / step).ceil_()
        levels = torch.addcmul(zero + 0.5, x, 1 / step).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.packed, self.scales, self.zero_points, None,
            1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return torch.addcmul(self.bias, y.addcmul_(zero, self.sums, value=-1), step, out=y)


class _Frozen(torch.autograd.Function):
    """A product whose gradient is a product with the transposed matrix."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, forward: Product, backward: Product) -> Tensor:
        ctx.product = backward
        return forward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.product(gradient.contiguous()), None, None
