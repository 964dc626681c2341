"""Log-mel features of a batch as other speakers, rooms and microphones might have given them."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from asrbench.elastic.features import SmallFrontEnd
from asrbench.elastic.training.batches import Batch
from asrbench.elastic.training.corpus import FULL_SCALE
from asrbench.elastic.training.recipe import Augment

DB = math.log(10) / 10
#: Cosines across the mel scale that make up a random colouring.
COLOUR_TERMS = 4


def augmented(front_end: SmallFrontEnd, batch: Batch, settings: Augment) -> Tensor:
    """(batch, mel frames, mels), for `batch.width` encoder frames."""
    power = front_end.power(front_end.pad(batch.samples / FULL_SCALE))
    rows, stride = len(power), front_end.config.stride
    filters = front_end.filters.expand(rows, -1, -1)
    bins, mels = front_end.filters.shape

    def spread(*shape: int) -> Tensor:
        return power.new_empty(rows, *shape).uniform_(-1, 1)

    def colour(db: float) -> Tensor:
        terms = torch.arange(1, COLOUR_TERMS + 1, device=power.device)[:, None]
        curves = torch.cos(terms * torch.linspace(0, math.pi, mels, device=power.device))
        return (spread(1, COLOUR_TERMS) @ curves * (db * DB)).exp()

    # Stretching the filters along frequency is a change of vocal tract length.
    filters = stretch(filters, 1 + settings.warp * spread(), bins)
    mel = stretch(power @ filters, batch.tempo, (batch.width - 1) * stride + front_end.span)

    low, high = settings.snr_db
    snr_db = (low + high) / 2 + (high - low) / 2 * spread(1, 1)
    noisy = spread(1, 1).abs() < settings.noise
    shape = colour(6)
    level = mel.mean((1, 2), keepdim=True) / shape.mean(2, keepdim=True) * (-snr_db * DB).exp()
    mel = mel + (0.6 * torch.randn_like(mel)).exp() * (shape * level * noisy)
    mel = mel * (colour(settings.colour_db) * (settings.gain_db * DB * spread(1, 1)).exp())

    features = front_end.compress(mel)
    frames = features.shape[1]
    time_masks = round(settings.time_masks_per_s * frames / 100)
    hidden_times = bands(features, frames, time_masks, settings.time_mask_ms / 10)
    hidden_mels = bands(features, mels, settings.mel_masks, settings.mel_mask * mels)
    return features.masked_fill(hidden_times[:, :, None] | hidden_mels[:, None, :], 0)


def stretch(x: Tensor, rate: Tensor, size: int) -> Tensor:
    """Read each row of (rows, n, m) at `size` multiples of its rate. Past its end is zero."""
    place = (torch.arange(size, device=x.device) * rate[:, None]).clamp(max=x.shape[1])[:, :, None]
    below = place.long().expand(-1, -1, x.shape[2])
    x = F.pad(x, (0, 0, 0, 2))
    return torch.lerp(x.gather(1, below), x[:, 1:].gather(1, below), place.frac())


def bands(like: Tensor, size: int, count: int, widest: float) -> Tensor:
    """(rows, size), true inside `count` random bands of each row: SpecAugment's masks."""
    centre, width = torch.rand(2, len(like), count, 1, device=like.device)
    distance = (torch.arange(size, device=like.device) - centre * size).abs()
    return (distance < width * (widest / 2)).any(1)
