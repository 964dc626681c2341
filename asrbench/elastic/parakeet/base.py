"""The pretrained model's files, in the format of transformers."""

import json
import re
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from asrbench.elastic.config import ParakeetConfig
from asrbench.elastic.context import Shape
from asrbench.elastic.vocabulary import Vocabulary
from asrbench.errors import InputError, MissingExtra

FILES = ("config.json", "tokenizer.json", "model.safetensors")
CONTROL_TOKEN = re.compile(r"<.+>")


def locate(config: ParakeetConfig) -> Path:
    """The base model's folder. A model on the Hub is downloaded on first use."""
    if Path(config.base).is_absolute():
        return Path(config.base)
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise MissingExtra("huggingface_hub", "elastic") from error
    try:
        return Path(
            snapshot_download(config.base, revision=config.revision, allow_patterns=list(FILES))
        )
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the base model {config.base} could not be downloaded: {reason}"
        ) from None


class Base:
    """A Parakeet TDT model's sizes and vocabulary, and its weights, which are read on demand."""

    def __init__(self, folder: Path, like: Tensor) -> None:
        self.files, self.like = [folder / name for name in FILES], like
        try:
            config, tokenizer = (json.loads(file.read_bytes()) for file in self.files[:2])
            if (kind := config.get("model_type")) != "parakeet_tdt":
                raise ValueError(f"its model_type is {kind}")
            encoder = config["encoder_config"]
            self.durations = len(config["durations"])
            if config["durations"] != list(range(self.durations)):
                raise ValueError(f"its durations are {config['durations']}")
            if (subsampling := encoder["subsampling_factor"]) != 8:
                raise ValueError(f"it subsamples by {subsampling}, not 8")
            sizes = "num_hidden_layers", "hidden_size", "num_attention_heads", "conv_kernel_size"
            self.shape = Shape(*(encoder[size] for size in sizes))
            self.mels, self.predictor_layers = encoder["num_mel_bins"], config["num_decoder_layers"]
            self.input_scale = self.shape.dim**0.5 if encoder["scale_input"] else 1.0
            self.max_symbols = config["max_symbols_per_step"]
            blank, tokens = config["blank_token_id"], config["vocab_size"]
            vocab = tokenizer["model"]["vocab"]  # BPE's is a mapping, and Unigram's a list
            pieces = (
                dict(enumerate(piece for piece, _ in vocab))
                if isinstance(vocab, list)
                else {token: piece for piece, token in vocab.items()}
            )
            with safe_open(self.files[2], "pt") as weights:
                self.names = set(weights.keys())
        except (OSError, SafetensorError, KeyError, ValueError, AttributeError) as error:
            raise InputError(
                f"{folder} is not a Parakeet TDT model in the format of transformers: {error}"
            ) from error
        #: The base model's number for each of our tokens, of which the blank is the first.
        self.order = [blank, *(token for token in range(tokens) if token != blank)]
        spelt = (pieces.get(token, "") for token in self.order[1:])
        self.vocabulary = Vocabulary(["" if CONTROL_TOKEN.fullmatch(p) else p for p in spelt])

    def __getitem__(self, name: str) -> Tensor:
        # Opened for each tensor: a mapped file counts as resident for as long as it is open.
        with safe_open(self.files[2], "pt") as weights:
            return weights.get_tensor(name).to(self.like, copy=True)

    def affine(self, *names: str) -> tuple[Tensor, Tensor]:
        """The weight and bias of these layers, stacked. A bias that they lack is zeros."""
        weight = torch.cat([self[f"{name}.weight"] for name in names])
        if f"{names[0]}.bias" not in self.names:
            return weight, weight.new_zeros(len(weight))
        return weight, torch.cat([self[f"{name}.bias"] for name in names])
