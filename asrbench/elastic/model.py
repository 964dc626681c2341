"""The transducer: an encoder, a stateless predictor and a joint network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asrbench.elastic.block import new_weights, run_block
from asrbench.elastic.config import ModelConfig
from asrbench.elastic.features import FrontEnd
from asrbench.elastic.masked import Masked
from asrbench.elastic.vocabulary import Vocabulary


class Transducer(nn.Module):
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.front_end = FrontEnd(config)
        self.blocks = nn.ModuleList(new_weights(config) for _ in range(config.layers))
        self.to_joint = nn.Linear(config.dim, config.joint_dim)
        self.embedding = nn.Embedding(len(vocabulary), config.predictor_dim)
        self.predictor = nn.Linear(
            config.predictor_context * config.predictor_dim, config.joint_dim, bias=False
        )
        self.output = nn.Linear(config.joint_dim, len(vocabulary))

    def block_weights(self) -> list[dict[str, Tensor]]:
        return [dict(block.named_parameters()) for block in self.blocks]

    def encode(
        self, log_mels: Tensor, lengths: Tensor, chunk_ms: int | None, dropout: float = 0
    ) -> Tensor:
        """The masked pass: (batch, frames, dim), equal to what streaming at `chunk_ms` gives."""
        x = self.front_end(log_mels)
        batch, frames, dim = x.shape
        context = Masked(self.config, x, lengths, chunk_ms)
        x = x.index_select(1, context.source).view(-1, dim)
        for layer, weights in enumerate(self.block_weights()):
            x = run_block(x, weights, context, layer, dropout)
        return x.view(batch, -1, dim)[:, :frames]

    def predict(self, contexts: Tensor) -> Tensor:
        """(..., predictor_context) latest tokens, with blanks before the first, to (..., joint)."""
        return F.linear(self.embedding(contexts).flatten(-2), self.predictor.weight)

    def join(self, acoustic: Tensor, predicted: Tensor) -> Tensor:
        """Logits from the outputs of `to_joint` and `predict`, which are broadcast together."""
        return self.output(torch.relu(acoustic + predicted))
