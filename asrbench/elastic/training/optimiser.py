"""Muon for the encoder's matrices, and AdamW for the rest."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """`torch.optim.Muon` with AdamW's step size, for matrices that share their shorter side.

    Torch's treats one matrix at a time, which takes more GPU calls than the rest of a small
    model's step. This treats them as one batch.
    """

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        (group,) = self.param_groups
        weights = [_tall(w) for w in group["params"]]
        gradient = pad_sequence([_tall(w.grad) for w in group["params"]], batch_first=True)
        state = self.state[group["params"][0]]
        momentum = state.setdefault("momentum", torch.zeros_like(gradient))
        momentum.lerp_(gradient, 1 - MOMENTUM)
        x = gradient.lerp(momentum, MOMENTUM)
        x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
        a, b, c = NEWTON_SCHULZ
        for _ in range(5):
            gram = x.mT @ x
            x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), beta=a)
        torch._foreach_mul_(group["params"], 1 - group["lr"] * group["weight_decay"])
        for weight, update in zip(weights, x, strict=True):
            weight.add_(update[: len(weight)], alpha=-group["lr"] * 0.2 * len(weight) ** 0.5)


def _tall(matrix: Tensor) -> Tensor:
    return matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T


def new_optimisers(module: nn.Module, weight_decay: float) -> list[torch.optim.Optimizer]:
    matrices: list[Tensor] = []
    decayed: list[Tensor] = []
    rest: list[Tensor] = []
    for name, weight in module.named_parameters():
        if name.endswith(("_in", "_out")):
            matrices.append(weight)
        else:
            (decayed if weight.dim() > 1 else rest).append(weight)
    groups: list[dict[str, Any]] = [{"params": decayed}, {"params": rest, "weight_decay": 0}]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)
    return [adam, Muon(matrices, weight_decay)]
