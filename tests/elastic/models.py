"""Small untrained models, in float64 so that two ways of computing a result agree closely."""

import numpy as np
import torch

from asrbench.elastic.config import ModelConfig
from asrbench.elastic.model import Transducer
from asrbench.elastic.vocabulary import Vocabulary

TINY = {"layers": 3, "dim": 16, "heads": 2, "feed_forward": 24, "front_channels": 4}
TRANSFORMER = {"front_end": "stacked", "block": "transformer", "chunk_ms": (30, 240)}
VARIANTS = {
    "elastic": {},
    "short left context": {"left_frames": 5, "right_frames": 3},
    "no context": {"left_frames": 0, "right_frames": 0},
    "plain convolution": {"boundary_aware": False},
    "transformer": TRANSFORMER,
}


def tiny_model(pieces=("▁a", "▁b", "c"), blank_bias=0.3, seed=0, **config):
    torch.manual_seed(seed)
    model = Transducer(ModelConfig(**TINY | config), Vocabulary(pieces))
    model.double().requires_grad_(False)
    model.output.weight *= 3
    model.to_joint.weight *= 3
    model.output.bias[0] += blank_bias
    return model


def noise(samples, seed=0):
    """Noise whose loudness changes often, so that no two frames are alike."""
    rng = np.random.default_rng(seed)
    loudness = np.exp(rng.uniform(-8, 0, samples // 300 + 1)).repeat(300)[:samples]
    return rng.standard_normal(samples) * loudness
