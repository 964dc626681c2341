"""Parakeet's front end, made causal.

The pretrained model normalises each mel band over the whole utterance. Here the mean and variance
are those of the audio so far. Its frames reach 2.5 ms past their end, so ours are that much early.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchaudio.functional import melscale_fbanks

from asrbench.elastic.config import HOP, RATE, ParakeetConfig, Precision
from asrbench.elastic.features import FrontEnd
from asrbench.elastic.parakeet.base import Base
from asrbench.elastic.parakeet.products import product

WINDOW, FFT, PREEMPHASIS = 400, 512, 0.97
POWER_FLOOR, DEVIATION_FLOOR = 2**-24, 1e-5
#: The training set's mean and variance count as this many mel frames, however long a stream is.
#: They stand in at its start, and keep a long silence from being blown up.
PRIOR_FRAMES = 150
#: The time constant, in mel frames, with which earlier audio is forgotten.
MEMORY_FRAMES = 3000


class Running(NamedTuple):
    """Where a stream's normalisation has got to."""

    #: (3, batch, 1, mels): the decayed count, sum and sum of squares.
    moments: Tensor
    #: The normalised mel frames that the next encoder frame shares with the last.
    overlap: Tensor


class ParakeetFrontEnd(FrontEnd):
    mean: Tensor
    variance: Tensor

    def __init__(self, config: ParakeetConfig, base: Base, precision: Precision) -> None:
        filters = melscale_fbanks(FFT // 2 + 1, 0, RATE / 2, base.mels, RATE, "slaney", "slaney")
        super().__init__(config, torch.hann_window(WINDOW, periodic=False), filters, span=15)
        #: Without it, `log_mels` is `whole_log_mels`, so takes one whole clip.
        self.causal = True
        self.history += 1  # for the pre-emphasis
        self.register_buffer("mean", torch.zeros(base.mels))
        self.register_buffer("variance", torch.ones(base.mels))
        self.to(base.like)
        self.convs = [base.affine(f"encoder.subsampling.layers.{n}") for n in (0, 2, 3, 5, 6)]
        weight, bias = base.affine("encoder.subsampling.linear")
        self.project = product(weight * base.input_scale, bias * base.input_scale, precision)

    def raw_log_mels(self, padded: Tensor) -> Tensor:
        """The mel frames that are new in `padded`, as against those of its history."""
        new = padded[..., self.history - (WINDOW - HOP) - 1 :]
        power = self.power(new[..., 1:] - PREEMPHASIS * new[..., :-1])
        return (power @ self.filters + POWER_FLOOR).log()

    def log_mels(
        self, padded: Tensor, state: Running | None = None
    ) -> tuple[Tensor, Running | None]:
        if not self.causal:
            return self.whole_log_mels(padded), None
        raw = self.raw_log_mels(padded)
        x = (raw - self.mean).double()
        steps = torch.arange(1, x.shape[1] + 1, dtype=x.dtype, device=x.device)
        growth = (steps / MEMORY_FRAMES).exp()[:, None]
        moments = (torch.stack([torch.ones_like(x), x, x * x]) * growth).cumsum(2)
        moments = (moments + state.moments if state else moments) / growth
        count, total, squares = moments
        mean = total / (count + PRIOR_FRAMES)
        variance = (squares + PRIOR_FRAMES * self.variance) / (count + PRIOR_FRAMES) - mean * mean
        normal = ((x - mean) / (variance.sqrt() + DEVIATION_FLOOR)).to(raw.dtype)
        normal = torch.cat([state.overlap, normal], 1) if state else self._at_start(normal)
        return normal, Running(moments[:, :, -1:], normal[:, self.config.stride - self.span :])

    def whole_log_mels(self, padded: Tensor) -> Tensor:
        """Log-mels that are normalised over the whole clip, as the pretrained model has them."""
        raw = self.raw_log_mels(padded)
        deviation, mean = torch.std_mean(raw, 1, keepdim=True)
        return self._at_start((raw - mean) / (deviation + DEVIATION_FLOOR))

    def _at_start(self, normal: Tensor) -> Tensor:
        return F.pad(normal, (0, 0, self.span - self.config.stride, 0))

    def forward(self, log_mels: Tensor) -> Tensor:
        """(batch, mel frames, mels) to (batch, frames, dim)."""
        first, *rest = self.convs
        x = F.conv2d(log_mels[:, None], *first, stride=2, padding=(0, 1)).relu_()
        for depthwise, pointwise in zip(rest[::2], rest[1::2], strict=True):
            x = F.conv2d(x, *depthwise, stride=2, padding=(0, 1), groups=x.shape[1])
            x = F.conv2d(x, *pointwise).relu_()
        x = x.transpose(1, 2).flatten(2)
        return self.project(x.flatten(0, 1)).unflatten(0, x.shape[:2])
