"""What the student, which streams, is asked to learn from the teacher, which hears whole clips."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from asrbench.elastic.beam import Beam
from asrbench.elastic.context import run_together
from asrbench.elastic.masked import Masked, chunk_ends
from asrbench.elastic.parakeet import search
from asrbench.elastic.parakeet.model import Parakeet
from asrbench.elastic.training.adaptation.examples import Example, Examples
from asrbench.elastic.training.adaptation.loss import tdt_loss, windows
from asrbench.elastic.training.recipe import Adaptation
from asrbench.elastic.vocabulary import is_spoken


class Teaching(NamedTuple):
    """The teacher's work on some pieces of audio."""

    #: Its greedy search of each piece.
    beams: list[Beam]
    #: Each layer's (frames, dim) output, for all the pieces in turn.
    hidden: list[Tensor]


def teacher_input(model: Parakeet, piece: Tensor) -> tuple[Tensor, Masked]:
    log_mels = model.front_end.whole_log_mels(model.front_end.pad(piece[None]))
    return model.masked(log_mels, None, None)


def student_input(model: Parakeet, example: Example) -> tuple[Tensor, Masked]:
    log_mels, _ = model.front_end.log_mels(model.front_end.pad(torch.cat(example.pieces)[None]))
    return model.masked(log_mels, None, example.chunk_ms)


@torch.no_grad()
def teach(model: Parakeet, pieces: Sequence[Tensor]) -> Teaching:
    """Run the model as it was pretrained: without our updates, on each whole piece."""
    hidden: list[Tensor] = []
    inputs, contexts = zip(*(teacher_input(model, piece) for piece in pieces), strict=True)
    outputs = run_together(model.layers(False, hidden), inputs, contexts)
    beams = [model.new_beam(1) for _ in pieces]
    encoded = [x[: context.frames] for x, context in zip(outputs, contexts, strict=True)]
    search.advance(model.decoder, beams, encoded)
    real = torch.cat([context.valid.flatten() for context in contexts])
    return Teaching(beams, [x[real] for x in hidden])


class Distillation(nn.Module):
    """The mean loss of a step's examples, for each second of audio."""

    def __init__(self, model: Parakeet, recipe: Adaptation) -> None:
        super().__init__()
        self.model, self.recipe = model, recipe

    def forward(self, examples: Examples) -> Tensor:
        return torch.stack([self._loss(example) for example in examples]).mean()

    def _loss(self, example: Example) -> Tensor:
        model, recipe = self.model, self.recipe
        hidden: list[Tensor] = []
        teaching = teach(model, example.pieces)
        x, context = student_input(model, example)
        frames = context.frames
        encoded = model.layers(True, hidden)(x, context)[:frames]
        loss = self._of_tokens(encoded, teaching.beams, example.chunk_ms)
        loss = loss * 1000 / (frames * model.config.frame_ms)
        matched = max(1, round(recipe.hidden_share * len(hidden)))
        misfits = [
            (ours[:frames] - theirs).square().mean()
            / theirs.var(0, correction=0).mean().clamp(1e-8)
            for ours, theirs in zip(hidden[:matched], teaching.hidden, strict=False)
        ]
        return loss + recipe.hidden_weight * torch.stack(misfits).mean()

    def _of_tokens(self, encoded: Tensor, beams: Sequence[Beam], chunk_ms: int | None) -> Tensor:
        decoder, config = self.model.decoder, self.model.config
        tokens: list[int] = []
        frames: list[int] = []
        start = 0
        for beam in beams:
            tokens += beam.settled_tokens
            frames += [start + frame for frame in beam.settled_frames]
            start += beam.frame
        states = [decoder.start[None]]
        for token in tokens:
            states.append(decoder.predict(states[-1], [token]))
        spoken = [is_spoken(self.model.vocabulary.spell([token])) for token in tokens]
        heard = (self.recipe.heard_ms - config.lookahead_ms) // config.frame_ms
        delay = self.recipe.free_delay_ms // config.frame_ms
        return tdt_loss(
            decoder.join,
            decoder.to_joint(encoded),
            torch.cat(states)[:, 0],
            torch.tensor(tokens, dtype=torch.long, device=encoded.device),
            windows(frames, spoken, chunk_ends(config, len(encoded), chunk_ms), heard, delay),
            self.recipe.delay_penalty,
        )
