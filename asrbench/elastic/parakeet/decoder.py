"""Parakeet's predictor and joint network, which stay as they were pretrained."""

from collections.abc import Sequence

import torch
from torch import Tensor

from asrbench.elastic.config import Precision
from asrbench.elastic.parakeet.base import Base
from asrbench.elastic.parakeet.products import product
from asrbench.elastic.vocabulary import BLANK


class Decoder:
    """A predictor's state is (1 + 2 * layers, size): its output, then each LSTM layer's h and c."""

    def __init__(self, base: Base, precision: Precision, trains: bool) -> None:
        self.tokens, self.max_symbols = len(base.order), base.max_symbols
        self.embedding = base["decoder.embedding.weight"][base.order]
        self.lstm = [
            [
                product(base[f"decoder.lstm.weight_{n}"], base[f"decoder.lstm.bias_{n}"], precision)
                for n in (f"ih_l{layer}", f"hh_l{layer}")
            ]
            for layer in range(base.predictor_layers)
        ]
        self.project = product(*base.affine("decoder.decoder_projector"), precision)
        self.to_joint = product(*base.affine("encoder_projector"), "float32")
        rows = [*base.order, *range(self.tokens, self.tokens + base.durations)]
        weight, bias = base.affine("joint.head")
        self.output = product(weight[rows], bias[rows], precision, trains)
        nothing = self.embedding.new_zeros(1, 1 + 2 * len(self.lstm), self.embedding.shape[1])
        #: The state before the first token.
        self.start = self.predict(nothing, [BLANK])[0]

    def predict(self, states: Tensor, tokens: Sequence[int]) -> Tensor:
        """Take a batch of states past a token each."""
        x, following = self.embedding[list(tokens)], []
        for n, (of_input, of_hidden) in enumerate(self.lstm):
            gates = of_input(x) + of_hidden(states[:, 1 + 2 * n])
            enter, forget, new, leave = gates.chunk(4, 1)
            cell = forget.sigmoid() * states[:, 2 + 2 * n] + enter.sigmoid() * new.tanh()
            x = leave.sigmoid() * cell.tanh()
            following += [x, cell]
        return torch.stack([self.project(x), *following], 1)

    def join(self, acoustic: Tensor, predicted: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each token, and of each number of frames to move on by."""
        logits = self.output(torch.relu(acoustic + predicted))
        return logits[:, : self.tokens], logits[:, self.tokens :]
