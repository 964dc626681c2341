"""Incremental encoding from the waveform up, in constant time and memory for each chunk."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from asrbench.elastic.block import position_bias, run_block
from asrbench.elastic.model import Transducer


class Stepper:
    """The encoder's layers, one chunk at a time: a `Context` made of caches.

    Only a chunk's own frames enter the caches. Its look-ahead frames have seen too little to be
    reused, so they come again as input at the start of the next chunk.
    """

    def __init__(self, model: Transducer) -> None:
        self.config = config = model.config
        self.weights = model.block_weights()
        like = model.output.weight
        self.zeros = like.new_zeros(config.kernel // 2, config.dim)
        # Torch vectorises a layer norm only if it has weights, so these change nothing but speed.
        self.norm: tuple[Any, ...] = ((config.dim,), like.new_ones(config.dim), self.zeros[0])
        self.attention_cache = [like.new_zeros(0, 3 * config.dim)] * config.layers
        self.conv_cache = [self.zeros] * config.layers
        self.biases: dict[tuple[int, int], Tensor] = {}
        self.past = self.own = 0

    def step(self, x: Tensor, own: int) -> Tensor:
        """Encode the first `own` frames of (frames, dim). The rest are their look-ahead."""
        shape = (self.past, len(x))
        if shape not in self.biases:
            times = torch.arange(-self.past, len(x), device=x.device)
            bias = position_bias(times[self.past :], times, self.config.heads)
            self.biases[shape] = bias.to(x.dtype)
        self.bias, self.own = self.biases[shape], own
        for layer, weights in enumerate(self.weights):
            x = run_block(x, weights, self, layer)
        self.past = min(self.past + own, self.config.left_frames)
        return x[:own]

    def attend(self, layer: int, qkv: Tensor) -> Tensor:
        heads, frames, keys = self.bias.shape
        dim, end = self.config.dim, self.past + self.own
        size, row = dim // heads, 3 * dim
        rows = torch.cat((self.attention_cache[layer], qkv))
        self.attention_cache[layer] = rows[max(0, end - self.config.left_frames) : end]
        query = qkv.as_strided((heads, frames, size), (size, row, 1))
        key = rows.as_strided((heads, size, keys), (size, 1, row), dim)
        value = rows.as_strided((heads, keys, size), (size, row, 1), 2 * dim)
        shares = torch.baddbmm(self.bias, query, key, alpha=size**-0.5).softmax(2)
        return torch.bmm(shares, value).transpose(0, 1).reshape(frames, dim)

    def convolve(self, layer: int, x: Tensor, taps: Tensor) -> Tensor:
        kernel, dim = taps.shape
        rows = torch.cat((self.conv_cache[layer], x, self.zeros))
        if self.config.boundary_aware:
            self.conv_cache[layer] = rows[self.own : self.own + kernel // 2]
        return (rows.as_strided((x.shape[0], kernel, dim), (dim, dim, 1)) * taps).sum(1)


class EncoderStream:
    """Samples in, encoder frames out. The output does not depend on how the samples are cut."""

    def __init__(self, model: Transducer, chunk_ms: int) -> None:
        self.config, self.front_end, self.chunk_ms = model.config, model.front_end, chunk_ms
        self.stepper = Stepper(model)
        self.samples = model.output.weight.new_zeros(self.front_end.history)
        #: The right-context cache: input frames that have not yet been a chunk's own.
        self.waiting = model.output.weight.new_zeros(0, self.config.dim)
        self.chunk, self.done = 1, 0

    def log_mels(self, samples: Tensor, last: bool = False) -> Tensor | None:
        """Take samples, and return the features of the frames that they complete, if any."""
        size, history = self.config.frame_samples, self.front_end.history
        samples = torch.cat((self.samples, samples))
        if last:
            samples = F.pad(samples, (0, (history - len(samples)) % size))
        whole = (len(samples) - history) // size * size
        self.samples = samples[whole:]
        return self.front_end.log_mels(samples[None, : history + whole]) if whole else None

    def encode(self, log_mels: Tensor | None, last: bool = False) -> Tensor:
        """Run every step that is now complete, and return its (frames, dim)."""
        if log_mels is not None:
            self.waiting = torch.cat((self.waiting, self.front_end(log_mels)[0]))
        encoded = [self.waiting[:0]]
        while len(self.waiting):
            own = self.config.chunk_end(self.chunk, self.chunk_ms) - self.done
            needed = own + self.config.right_frames
            if len(self.waiting) < needed and not last:
                break
            if own := min(own, len(self.waiting)):
                encoded.append(self.stepper.step(self.waiting[:needed], own))
            self.waiting = self.waiting[own:]
            self.chunk, self.done = self.chunk + 1, self.done + own
        return torch.cat(encoded)

    def feed(self, samples: Tensor, last: bool = False) -> Tensor:
        return self.encode(self.log_mels(samples, last), last)
