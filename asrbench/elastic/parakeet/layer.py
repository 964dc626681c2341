"""One of Parakeet's Conformer layers: its frozen weights, and the updates that are learnt."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asrbench.elastic.config import ParakeetConfig, Precision
from asrbench.elastic.context import Context, Prefix
from asrbench.elastic.parakeet.base import Base
from asrbench.elastic.parakeet.products import Product, product

MATRICES = {
    "before_in": ("feed_forward1.linear1",),
    "before_out": ("feed_forward1.linear2",),
    "attention_in": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "attention_out": ("self_attn.o_proj",),
    "conv_in": ("conv.pointwise_conv1",),
    "conv_out": ("conv.pointwise_conv2",),
    "after_in": ("feed_forward2.linear1",),
    "after_out": ("feed_forward2.linear2",),
}
NORMS = ("feed_forward1", "self_att", "conv", "feed_forward2", "out")
#: The units of what is learnt, chosen so that one learning rate suits it all: for a matrix, this
#: many times the typical length of its rows, and for a channel's taps, times their mean size.
MATRIX_UNIT, TAP_UNIT = 3.0, 10.0
#: For the convolution's shift, and the prefix's scores. Its keys and values take a matrix's unit.
SHIFT_UNIT, SCORE_UNIT = 3.0, 10.0
BATCH_NORM_EPSILON = 1e-5


#: From (frames, ...) to (frames, dim).
Mixer = Callable[[Tensor], Tensor]


class Mixing(NamedTuple):
    """The weights that an adapted layer mixes frames with."""

    prefix: Prefix | None
    #: (counts, kernel, dim) and (counts, dim), by the count of later frames that can be read.
    taps: Tensor
    shifts: Tensor


class Layer(nn.Module):
    """Given `learnt`, the updates are merged into the weights. Without, they are its parameters.

    The pretrained layer counts on two things that a stream lacks. Its attention is spread over the
    whole utterance, for which a prefix stands in. And its convolution takes zeros for the end of
    the utterance, so there is a set of taps for each count of later frames that can be read.
    """

    def __init__(
        self,
        base: Base,
        index: int,
        config: ParakeetConfig,
        precision: Precision,
        learnt: Mapping[str, Tensor] | None,
    ) -> None:
        super().__init__()
        self.index, place = index, f"encoder.layers.{index}"
        self.norms = [((base.shape.dim,), *base.affine(f"{place}.norm_{name}")) for name in NORMS]
        self.positions = RelativePositions(base, f"{place}.self_attn")
        self.updates = nn.ParameterDict()
        self.products: dict[str, Product] = {}
        self.units: dict[str, Tensor] = {}
        for name, parts in MATRICES.items():
            weight, bias = base.affine(*(f"{place}.{part}" for part in parts))
            weight = weight.flatten(1)
            if name == "attention_in":
                bias[: base.shape.dim] += base[f"{place}.self_attn.bias_u"].flatten()
            rows = weight.norm(dim=1).view(len(parts), -1)
            unit = (
                MATRIX_UNIT * rows.square().mean(1, keepdim=True).sqrt().expand_as(rows).flatten()
            )
            self.units[name] = unit
            if learnt is None:
                down = F.normalize(torch.randn(config.rank, weight.shape[1]))
                self.updates[f"{name}_down"] = down.to(weight)
                self.updates[f"{name}_up"] = weight.new_zeros(len(weight), config.rank)
                self.updates[f"{name}_bias"] = torch.zeros_like(bias)
            elif learnt:
                weight.addmm_(unit[:, None] * learnt[f"{name}_up"], learnt[f"{name}_down"])
                bias += unit * learnt[f"{name}_bias"]
            self.products[name] = product(weight, bias, precision, trains=learnt is None)
        self.taps, self.shift = _depthwise(base, f"{place}.conv")
        self.units["taps"] = TAP_UNIT * self.taps.abs().mean(0)
        _, dim, heads, kernel = base.shape
        self.mixing: Mixing | None = None
        if learnt is None:
            self.updates["taps"] = self.taps.new_zeros(kernel // 2 + 1, kernel, dim)
            self.updates["shifts"] = self.taps.new_zeros(kernel // 2 + 1, dim)
            if config.prefix:
                self.updates["prefix"] = self.taps.new_zeros(config.prefix, 2 * dim)
                self.updates["scores"] = self.taps.new_zeros(heads, 1, config.prefix)
        elif learnt:
            self.mixing = self.mixing_of(learnt)

    def mixing_of(self, updates: Mapping[str, Tensor] | nn.ParameterDict) -> Mixing:
        prefix = None
        if "prefix" in updates:
            rows = F.pad(updates["prefix"], (len(self.shift), 0)) * self.units["attention_in"]
            prefix = Prefix(rows, SCORE_UNIT * updates["scores"])
        return Mixing(
            prefix,
            self.taps + self.units["taps"] * updates["taps"],
            self.shift + SHIFT_UNIT * updates["shifts"],
        )

    def forward(self, x: Tensor, context: Context, updated: bool = True) -> Tensor:
        """Without `updated`, a layer in training gives what the pretrained one does."""
        times, mixing = self.products, self.mixing
        if updated and self.updates:
            times = {name: partial(self._updated, name) for name in times}
            mixing = self.mixing_of(self.updates)
        attend, convolve = (partial(f, context, mixing) for f in (self.attend, self.convolve))
        return self.around(x, attend, convolve, times)

    def around(
        self, x: Tensor, attend: Mixer, convolve: Mixer, times: Mapping[str, Product]
    ) -> Tensor:
        """The layer, given the two steps that mix frames, and its products."""
        before, attention, conv, after, out = self.norms
        h = F.silu(times["before_in"](F.layer_norm(x, *before)))
        x = x.add(times["before_out"](h), alpha=0.5)
        x = x + times["attention_out"](attend(times["attention_in"](F.layer_norm(x, *attention))))
        h = F.glu(times["conv_in"](F.layer_norm(x, *conv)))
        x = x + times["conv_out"](F.silu(convolve(h)))
        h = F.silu(times["after_in"](F.layer_norm(x, *after)))
        return F.layer_norm(x.add(times["after_out"](h), alpha=0.5), *out)

    def attend(self, context: Context, mixing: Mixing | None, qkv: Tensor) -> Tensor:
        return context.attend(self.index, qkv, self.positions, mixing.prefix if mixing else None)

    def convolve(self, context: Context, mixing: Mixing | None, x: Tensor) -> Tensor:
        taps, shift = self.taps, self.shift
        if mixing:
            taps, shift = (w.index_select(0, context.future) for w in (mixing.taps, mixing.shifts))
        return (context.windows(self.index, x) * taps).sum(1) + shift

    def _updated(self, name: str, x: Tensor) -> Tensor:
        down, up, bias = (self.updates[f"{name}_{part}"] for part in ("down", "up", "bias"))
        low = F.pad(F.linear(x, down), (0, 1), value=1)
        return torch.addmm(
            self.products[name](x), low, torch.cat([up.T, bias[None]]) * self.units[name]
        )


def _depthwise(base: Base, place: str) -> tuple[Tensor, Tensor]:
    """The convolution's (kernel, dim) taps and its shift, with the batch norm folded in."""
    taps, bias = base.affine(f"{place}.depthwise_conv")
    gain, shift = base.affine(f"{place}.norm")
    gain = gain / (base[f"{place}.norm.running_var"] + BATCH_NORM_EPSILON).sqrt()
    shift = shift + gain * (bias - base[f"{place}.norm.running_mean"])
    return (taps[:, 0].T * gain).contiguous(), shift


class RelativePositions:
    """Transformer-XL's position scores, from a table of the distances that have been asked for."""

    def __init__(self, base: Base, place: str) -> None:
        self.heads, self.weight = base.shape.heads, base[f"{place}.relative_k_proj.weight"]
        # Queries come with the content bias added, and need the position bias in its place.
        self.offset = (base[f"{place}.bias_v"] - base[f"{place}.bias_u"])[:, None]
        self.table = self._tabulate(0, 0)

    def __call__(self, query: Tensor, ahead: int, back: int) -> Tensor:
        zero, keys = self.table
        if ahead > zero or zero + back >= keys.shape[1]:
            wanted = max(ahead, zero), max(back, keys.shape[1] - zero - 1)
            zero, keys = self.table = self._tabulate(*(2 ** n.bit_length() - 1 for n in wanted))
        return (query + self.offset) @ keys[:, zero - ahead : zero + back + 1].mT

    @torch.inference_mode(False)  # so that training may use a table that decoding made
    def _tabulate(self, ahead: int, back: int) -> tuple[int, Tensor]:
        """The column of distance zero, and (heads, distances, size) keys."""
        dim = len(self.weight)
        rates = 10_000 ** (-torch.arange(0, dim, 2).to(self.weight) / dim)
        angles = torch.arange(-ahead, back + 1).to(self.weight)[:, None] * rates
        keys = F.linear(torch.stack([angles.sin(), angles.cos()], 2).flatten(1), self.weight)
        keys = keys.unflatten(1, (self.heads, -1)).transpose(0, 1)
        return ahead, (keys * keys.shape[2] ** -0.5).contiguous()
