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


def _encode(model: Parakeet, log_mels: Tensor, chunk_ms: int | None) -> tuple[Tensor, Masked, int]:
    x = model.front_end(log_mels)
    frames = x.shape[1]
    context = Masked(model.config, model.shape, x, torch.tensor([frames]).to(x.device), chunk_ms)
    return context.extend(x), context, frames


@torch.no_grad()
def teach(model: Parakeet, pieces: Sequence[Tensor]) -> Teaching:
    """Run the model as it was pretrained: without our updates, on each whole piece."""
    front_end = model.front_end
    hidden: list[Tensor] = []
    log_mels = (front_end.whole_log_mels(front_end.pad(piece[None])) for piece in pieces)
    inputs, contexts, frames = zip(*(_encode(model, x, None) for x in log_mels), strict=True)
    outputs = run_together(model.layers(False, hidden), inputs, contexts)
    beams = [model.new_beam(1) for _ in pieces]
    search.advance(model.decoder, beams, [x[:n] for x, n in zip(outputs, frames, strict=True)])
    real = torch.cat([torch.arange(len(x)) < n for x, n in zip(inputs, frames, strict=True)])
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
        log_mels, _ = model.front_end.log_mels(model.front_end.pad(torch.cat(example.pieces)[None]))
        x, context, frames = _encode(model, log_mels, example.chunk_ms)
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
