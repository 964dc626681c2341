"""From samples to encoder frames, causally: a frame depends on no audio after its own end."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchaudio.functional import melscale_fbanks

from asrbench.elastic.config import HOP, RATE, Chunking, ModelConfig

POWER_FLOOR = 1e-7


class FrontEnd(nn.Module, ABC):
    """Log-mels of 10 ms, and the subsampling of them. `forward` takes normalised log-mels."""

    window: Tensor
    filters: Tensor

    def __init__(self, config: Chunking, window: Tensor, filters: Tensor, span: int) -> None:
        """`filters` is (bins, mels). `span` is the number of mel frames under one encoder frame."""
        super().__init__()
        self.config, self.span, self.fft = config, span, 2 * (len(filters) - 1)
        #: The samples before a frame's start that it depends on.
        self.history = len(window) - HOP + (span - config.stride) * HOP
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("filters", filters, persistent=False)

    def pad(self, samples: Tensor) -> Tensor:
        """Put silence before (batch, samples) as their history, and fill up the last frame."""
        return F.pad(samples, (self.history, -samples.shape[-1] % self.config.frame_samples))

    def power(self, padded: Tensor) -> Tensor:
        windows = padded.unfold(-1, len(self.window), HOP) * self.window
        spectrum = torch.fft.rfft(windows, self.fft)
        return spectrum.real.square() + spectrum.imag.square()

    @abstractmethod
    def log_mels(self, padded: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        """Normalised (batch, mel frames, mels), and the state to go on from with more audio."""


class SmallFrontEnd(FrontEnd):
    """The small models' front end, whose mean and scale are fixed in training."""

    mean: Tensor
    scale: Tensor

    def __init__(self, config: ModelConfig) -> None:
        conv = config.front_end == "conv"
        mels, window, fft, span = (80, 400, 512, 7) if conv else (128, 512, 1024, 4)
        filters = melscale_fbanks(fft // 2 + 1, 20, 7600, mels, RATE)
        super().__init__(config, torch.hann_window(window), filters, span)
        self.register_buffer("mean", torch.zeros(mels))
        self.register_buffer("scale", torch.ones(mels))
        channels = config.front_channels
        self.convs = nn.ModuleList(
            nn.Conv2d(inputs, channels, 3, stride=2) for inputs in ((1, channels) if conv else ())
        )
        width = channels * ((mels - 3) // 4) if conv else mels * self.span
        self.project = nn.Linear(width, config.dim)

    def compress(self, mel_power: Tensor) -> Tensor:
        return ((mel_power + POWER_FLOOR).log() - self.mean) * self.scale

    def log_mels(self, padded: Tensor, state: None = None) -> tuple[Tensor, None]:
        return self.compress(self.power(padded) @ self.filters), None

    def forward(self, log_mels: Tensor) -> Tensor:
        """(batch, mel frames, mels) to (batch, frames, dim)."""
        if self.convs:
            x = log_mels[:, None]
            for conv in self.convs:
                x = F.silu(conv(x))
            x = x.transpose(1, 2)
        else:
            x = log_mels.unfold(1, self.span, self.config.stride)
        return F.layer_norm(self.project(x.flatten(2)), (self.project.out_features,))
