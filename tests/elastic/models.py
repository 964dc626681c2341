"""Small untrained models, in float64 so that two ways of computing a result agree closely."""

import atexit
import shutil
import tempfile
from functools import cache

import numpy as np
import torch

from asrbench.adapters.elastic import PACKAGED
from asrbench.elastic.config import ModelConfig, ParakeetConfig
from asrbench.elastic.model import Transducer
from asrbench.elastic.parakeet.model import Parakeet
from asrbench.elastic.vocabulary import Vocabulary

SMALL = sorted({path.stem for path in PACKAGED.iterdir()} - {"parakeet"})
TINY = {"layers": 3, "dim": 16, "heads": 2, "feed_forward": 24, "front_channels": 4}
TRANSFORMER = {"front_end": "stacked", "block": "transformer", "chunk_ms": (30, 240)}
VARIANTS = {
    "elastic": {},
    "short left context": {"left_frames": 5, "right_frames": 3},
    "no context": {"left_frames": 0, "right_frames": 0},
    "plain convolution": {"boundary_aware": False},
    "transformer": TRANSFORMER,
    "parakeet": {"parakeet": True, "left_frames": 9},
    "parakeet, no prefix": {"parakeet": True, "prefix": 0, "right_frames": 1},
    "parakeet, plain convolution": {"parakeet": True, "boundary_aware": False},
}


@cache
def pretrained():
    """A tiny Parakeet as transformers has it, its processor, and the folder that holds both."""
    import transformers as hf

    from tests.pretrained import tiny

    parts = hf.ParakeetProcessor, hf.ParakeetFeatureExtractor
    deeper = {"num_hidden_layers": 3}
    model, processor = tiny.transducer(hf.ParakeetForTDT, hf.ParakeetTDTConfig, *parts, deeper)
    for name, value in model.state_dict().items():
        if "norm" in name and value.is_floating_point():
            value += torch.rand_like(value) / 4
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor, folder


def tiny_parakeet(precision="float32", dtype=torch.float64, merged=True, **config):
    """With random updates: merged as for recognition, or apart as in training."""
    config = ParakeetConfig(base=pretrained()[2], rank=2, **config)
    like = torch.zeros(0, dtype=dtype)
    torch.manual_seed(0)
    model = Parakeet(config, like, precision).requires_grad_(False)
    for weight in model.parameters():
        weight += torch.randn_like(weight) / 100
    model.front_end.mean.fill_(-6)
    model.front_end.variance.fill_(9)
    return Parakeet(config, like, precision, model.state_dict()) if merged else model


def tiny_model(pieces=("▁a", "▁b", "c"), blank_bias=0.3, seed=0, parakeet=False, **config):
    if parakeet:
        config.pop("layers", None)
        return tiny_parakeet(**config)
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
