"""What every elastic model is, and the small transducer that is trained from nothing."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asrbench.elastic import search
from asrbench.elastic.beam import Beam
from asrbench.elastic.block import new_weights, run_block
from asrbench.elastic.config import Chunking, ModelConfig
from asrbench.elastic.context import Context, Layers, Shape
from asrbench.elastic.features import FrontEnd, SmallFrontEnd
from asrbench.elastic.masked import Masked
from asrbench.elastic.vocabulary import Vocabulary


class Model(nn.Module, ABC):
    """A front end, encoder layers that work in any `Context`, and a search of their output."""

    config: Chunking
    shape: Shape
    front_end: FrontEnd
    vocabulary: Vocabulary

    @property
    def like(self) -> Tensor:
        """A tensor with the device and type of the model's activations."""
        return self.front_end.window

    @abstractmethod
    def layers(self) -> Layers:
        """The encoder's layers, with the weights as they are now."""

    @abstractmethod
    def new_beam(self, size: int) -> Beam:
        """The search of a new utterance."""

    @abstractmethod
    def advance(self, beams: Sequence[Any], encoded: Sequence[Tensor]) -> None:
        """Take each beam through its utterance's next (frames, dim) of encoder output."""

    def describe(self) -> dict[str, Any]:
        """Its settings, for a report."""
        return {"dtype": "float32", "max_tokens_per_frame": 1}

    def files(self) -> list[Path]:
        """The files that it needs beside its checkpoint."""
        return []

    def encode(
        self, log_mels: Tensor, lengths: Tensor, chunk_ms: int | None, layers: Layers | None = None
    ) -> Tensor:
        """The masked pass: (batch, frames, dim), equal to what streaming at `chunk_ms` gives."""
        x, context = self.masked(log_mels, lengths, chunk_ms)
        x = (layers or self.layers())(x, context)
        return x.view(context.batch, -1, context.dim)[:, : context.frames]

    def masked(
        self, log_mels: Tensor, lengths: Tensor | None, chunk_ms: int | None
    ) -> tuple[Tensor, Masked]:
        """The layers' input in the masked pass, and their context. None is rows of one length."""
        x = self.front_end(log_mels)
        if lengths is None:
            lengths = torch.full((len(x),), x.shape[1], device=x.device)
        context = Masked(self.config, self.shape, x, lengths, chunk_ms)
        return context.extend(x), context


class Transducer(Model):
    """A small model: an encoder, a stateless predictor and a joint network."""

    config: ModelConfig
    front_end: SmallFrontEnd

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.shape = Shape(config.layers, config.dim, config.heads, config.kernel)
        self.front_end = SmallFrontEnd(config)
        self.blocks = nn.ModuleList(new_weights(config) for _ in range(config.layers))
        self.to_joint = nn.Linear(config.dim, config.joint_dim)
        self.embedding = nn.Embedding(len(vocabulary), config.predictor_dim)
        self.predictor = nn.Linear(
            config.predictor_context * config.predictor_dim, config.joint_dim, bias=False
        )
        self.output = nn.Linear(config.joint_dim, len(vocabulary))

    def layers(self, dropout: float = 0) -> Layers:
        blocks = [dict(block.named_parameters()) for block in self.blocks]

        def run(x: Tensor, context: Context) -> Tensor:
            for layer, weights in enumerate(blocks):
                x = run_block(x, weights, context, layer, dropout)
            return x

        return run

    def new_beam(self, size: int) -> search.FrameBeam:
        return search.FrameBeam(self, size)

    def advance(self, beams: Sequence[search.FrameBeam], encoded: Sequence[Tensor]) -> None:
        search.advance(self, beams, encoded)

    def predict(self, contexts: Tensor) -> Tensor:
        """(..., predictor_context) latest tokens, with blanks before the first, to (..., joint)."""
        return F.linear(self.embedding(contexts).flatten(-2), self.predictor.weight)

    def join(self, acoustic: Tensor, predicted: Tensor) -> Tensor:
        """Logits from the outputs of `to_joint` and `predict`, which are broadcast together."""
        return self.output(torch.relu(acoustic + predicted))
