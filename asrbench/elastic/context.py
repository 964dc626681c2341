"""How frames see each other: all that differs between the masked pass and streaming."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

#: Learnt position scores. Queries (..., heads, frames, size), `ahead` and `back` give
#: (..., heads, frames, distances), for keys from `ahead` frames later to `back` frames earlier.
Relative = Callable[[Tensor, int, int], Tensor]


class Shape(NamedTuple):
    """The sizes of an encoder."""

    layers: int
    dim: int
    heads: int
    kernel: int


class Prefix(NamedTuple):
    """Learnt keys and values that every frame attends to, as well as to the frames that it sees."""

    #: (slots, 3 * dim), laid out as frames are. The queries are not read.
    rows: Tensor
    #: (heads, 1, slots), in place of position scores.
    scores: Tensor

    def before(self, bias: Tensor) -> Tensor:
        """Put its scores before those of the frames, which are (..., heads, queries, keys)."""
        return torch.cat((self.scores.expand(*bias.shape[:-1], -1), bias), -1)


class Context(Protocol):
    """What mixes frames. The rest of a layer treats the rows of a (frames, dim) matrix alike."""

    #: The arguments of a layer norm that has no weights of its own.
    norm: tuple[Any, ...]

    #: For each frame, how many of the later frames in its window are there, and not zeros.
    future: Tensor

    def attend(
        self,
        layer: int,
        qkv: Tensor,
        relative: Relative | None = None,
        prefix: Prefix | None = None,
    ) -> Tensor:
        """(frames, 3 * dim) queries, keys and values to (frames, dim)."""

    def windows(self, layer: int, x: Tensor) -> Tensor:
        """(frames, dim) to the (frames, kernel, dim) that a centred convolution reads."""


#: All of an encoder's layers, from (frames, dim) to the same.
Layers = Callable[[Tensor, Context], Tensor]


class Together:
    """One context made of several, each with so many rows, so that they share matrix products."""

    def __init__(self, contexts: Sequence[Context], rows: Sequence[int]) -> None:
        self.contexts, self.rows, self.norm = contexts, list(rows), contexts[0].norm
        self.future = torch.cat([context.future for context in contexts])

    def attend(
        self,
        layer: int,
        qkv: Tensor,
        relative: Relative | None = None,
        prefix: Prefix | None = None,
    ) -> Tensor:
        parts = zip(self.contexts, qkv.split_with_sizes(self.rows), strict=True)
        return torch.cat([context.attend(layer, part, relative, prefix) for context, part in parts])

    def windows(self, layer: int, x: Tensor) -> Tensor:
        parts = zip(self.contexts, x.split_with_sizes(self.rows), strict=True)
        return torch.cat([context.windows(layer, part) for context, part in parts])


def run_together(
    layers: Layers, inputs: Sequence[Tensor], contexts: Sequence[Context]
) -> Sequence[Tensor]:
    """Take each input through the layers in its own context, all in one pass."""
    if len(inputs) == 1:
        return [layers(inputs[0], contexts[0])]
    rows = [len(x) for x in inputs]
    return layers(torch.cat(list(inputs)), Together(contexts, rows)).split_with_sizes(rows)


class Positions:
    """What attention adds to its scores for where each key lies.

    Only distances count, so a stream may run for any time.
    """

    def __init__(self, behind: Tensor, ahead: int, back: int, heads: int, mask: Tensor) -> None:
        """`behind` is (queries, keys): by how many frames each key comes before each query.

        No visible key is more than `ahead` frames after its query, or `back` before it.
        """
        self.behind, self.ahead, self.back, self.heads, self.mask = behind, ahead, back, heads, mask

    def bias(self, query: Tensor, relative: Relative | None) -> Tensor:
        """(..., heads, queries, keys): the learnt scores, or fixed ones if there are none."""
        if relative is None:
            return self._fixed
        scores = relative(query, self.ahead, self.back)
        return scores.gather(-1, self._column.expand(*query.shape[:-1], -1)) + self.mask

    @cached_property
    def _column(self) -> Tensor:
        return self.behind.clamp(-self.ahead, self.back) + self.ahead

    @cached_property
    def _fixed(self) -> Tensor:
        """A penalty that grows with distance, as in ALiBi.

        Odd heads lean to the future and even heads to the past, which gives a sense of order.
        """
        head = torch.arange(self.heads, device=self.behind.device)[:, None, None]
        slope = 0.5 ** (1 + 4 * head / self.heads)
        penalty = (self.behind * (head % 2 - 0.5) + self.behind.abs()) * slope
        return self.mask - penalty.to(self.mask.dtype)
