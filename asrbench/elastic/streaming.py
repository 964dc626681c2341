"""Incremental encoding from the waveform up, in constant time and memory for each chunk."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from asrbench.elastic.context import Positions, Prefix, Relative, run_together
from asrbench.elastic.model import Model

#: The most frames that go through the front end at once, which bounds its memory.
FRONT_END_FRAMES = 256


@lru_cache(512)
def _positions(
    past: int, frames: int, heads: int, dtype: torch.dtype, device: torch.device
) -> Positions:
    times = torch.arange(-past, frames, device=device)
    unmasked = torch.zeros((), dtype=dtype, device=device)
    return Positions(times[past:, None] - times, frames - 1, past + frames - 1, heads, unmasked)


@lru_cache(64)
def _future(frames: int, most: int, device: torch.device) -> Tensor:
    return torch.arange(frames - 1, -1, -1, device=device).clamp(max=most)


class Stepper:
    """The encoder's layers, one chunk at a time: a `Context` made of caches.

    Only a chunk's own frames enter the caches. Its look-ahead frames have seen too little to be
    reused, so they come again as input at the start of the next chunk.
    """

    def __init__(self, model: Model) -> None:
        self.config, self.layers = model.config, model.layers()
        layers, self.dim, self.heads, kernel = model.shape
        self.zeros = model.like.new_zeros(kernel // 2, self.dim)
        # Torch vectorises a layer norm only if it has weights, so these change nothing but speed.
        self.norm: tuple[Any, ...] = ((self.dim,), model.like.new_ones(self.dim), self.zeros[0])
        self.attention_cache = [model.like.new_zeros(0, 3 * self.dim)] * layers
        self.conv_cache = [self.zeros] * layers
        self.past = self.own = 0

    def begin(self, x: Tensor, own: int) -> None:
        """Get ready for the first `own` frames of (frames, dim). The rest are their look-ahead."""
        self.past, self.own = min(self.past + self.own, self.config.left_frames), own
        self.positions = _positions(self.past, len(x), self.heads, x.dtype, x.device)
        self.future = _future(len(x), len(self.zeros), x.device)

    def step(self, x: Tensor, own: int) -> Tensor:
        self.begin(x, own)
        return self.layers(x, self)[:own]

    def attend(
        self,
        layer: int,
        qkv: Tensor,
        relative: Relative | None = None,
        prefix: Prefix | None = None,
    ) -> Tensor:
        heads, dim, frames = self.heads, self.dim, qkv.shape[0]
        cache = self.attention_cache[layer]
        rows = torch.cat((prefix.rows, cache, qkv) if prefix else (cache, qkv))
        size, row, keys = dim // heads, 3 * dim, rows.shape[0]
        end = keys - frames + self.own
        kept = min(self.past + self.own, self.config.left_frames)
        self.attention_cache[layer] = rows[end - kept : end]
        query = qkv.as_strided((heads, frames, size), (size, row, 1))
        key = rows.as_strided((heads, size, keys), (size, 1, row), dim)
        value = rows.as_strided((heads, keys, size), (size, row, 1), 2 * dim)
        bias = self.positions.bias(query, relative)
        bias = prefix.before(bias) if prefix else bias
        shares = torch.baddbmm(bias, query, key, alpha=size**-0.5).softmax(2)
        return torch.bmm(shares, value).transpose(0, 1).reshape(frames, dim)

    def windows(self, layer: int, x: Tensor) -> Tensor:
        half, dim = self.zeros.shape
        rows = torch.cat((self.conv_cache[layer], x, self.zeros))
        if self.config.boundary_aware:
            self.conv_cache[layer] = rows[self.own : self.own + half]
        return rows.as_strided((x.shape[0], 2 * half + 1, dim), (dim, dim, 1))


class EncoderStream:
    """Samples in, encoder frames out. The output does not depend on how the samples are cut."""

    def __init__(self, model: Model, chunk_ms: int) -> None:
        self.config, self.front_end, self.chunk_ms = model.config, model.front_end, chunk_ms
        self.stepper = Stepper(model)
        self.samples = model.like.new_zeros(self.front_end.history)
        self.normalisation: Any = None
        #: The right-context cache: input frames that have not yet been a chunk's own.
        self.waiting = model.like.new_zeros(0, model.shape.dim)
        self.chunk, self.done, self.ended = 1, 0, False

    def take(self, samples: Tensor, last: bool = False) -> None:
        """Take samples through the front end, as far as they complete frames."""
        size, history = self.config.frame_samples, self.front_end.history
        samples, self.ended = torch.cat((self.samples, samples)), last
        if last:
            samples = F.pad(samples, (0, (history - len(samples)) % size))
        frames = [self.waiting]
        while whole := min((len(samples) - history) // size, FRONT_END_FRAMES) * size:
            log_mels, self.normalisation = self.front_end.log_mels(
                samples[None, : history + whole], self.normalisation
            )
            frames.append(self.front_end(log_mels)[0])
            samples = samples[whole:]
        self.samples, self.waiting = samples, torch.cat(frames)

    def begin_step(self) -> Tensor | None:
        """The input of the next step, for which the stepper is then ready, if it is complete."""
        while len(self.waiting):
            own = self.config.chunk_end(self.chunk, self.chunk_ms) - self.done
            needed = own + self.config.right_frames
            if len(self.waiting) < needed and not self.ended:
                break
            x, own = self.waiting[:needed], min(own, len(self.waiting))
            self.waiting, self.chunk, self.done = (
                self.waiting[own:],
                self.chunk + 1,
                self.done + own,
            )
            if own:
                self.stepper.begin(x, own)
                return x
        return None

    def feed(self, samples: Tensor, last: bool = False) -> Tensor:
        self.take(samples, last)
        return step_together([self])[0]


def step_together(streams: Sequence[EncoderStream]) -> list[Tensor]:
    """Run every complete step of one model's streams as a batch. Each gets its (frames, dim)."""
    encoded = {stream: [stream.waiting[:0]] for stream in streams}
    while inputs := {s: x for s in streams if (x := s.begin_step()) is not None}:
        steppers = [stream.stepper for stream in inputs]
        outputs = run_together(steppers[0].layers, list(inputs.values()), steppers)
        for stream, output in zip(inputs, outputs, strict=True):
            encoded[stream].append(output[: stream.stepper.own])
    return [torch.cat(parts) for parts in encoded.values()]
