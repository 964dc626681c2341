"""What each step of an adaptation hears. It depends on the seed alone, so a run can resume."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, count
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asrbench.elastic.config import RATE
from asrbench.elastic.training.batches import draw_chunk_ms
from asrbench.elastic.training.corpus import FULL_SCALE
from asrbench.elastic.training.recipe import Adaptation

#: Longer recordings are cut, in the middle of their quietest stretch of this length.
LONGEST_PIECE = 20 * RATE
PAUSE = RATE // 4


class Example(NamedTuple):
    """Pieces of audio, each a whole number of frames, that the student hears as one stream."""

    pieces: list[Tensor]
    chunk_ms: int | None


class Examples(list[Example]):
    """This process's share of a step."""

    def to(self, device: torch.device) -> "Examples":
        return Examples(e._replace(pieces=[p.to(device) for p in e.pieces]) for e in self)


def cut(stored: NDArray[np.int16], start: int, end: int) -> Iterator[slice]:
    """A recording, as pieces of at most `LONGEST_PIECE` that end in pauses."""
    while end - start > LONGEST_PIECE:
        earliest = start + LONGEST_PIECE // 2
        reach = (min(start + LONGEST_PIECE, end - PAUSE) - earliest) // PAUSE * PAUSE
        loudness = stored[earliest : earliest + reach].reshape(-1, PAUSE).std(1)
        middle = earliest + int(loudness.argmin()) * PAUSE + PAUSE // 2
        yield slice(start, middle)
        start = middle
    if end > start:
        yield slice(start, end)


class Epochs(torch.utils.data.Dataset[Examples]):
    """All the audio in a shuffled order, again and again, joined to fill `example_s`."""

    def __init__(
        self, recipe: Adaptation, audio: Path, lengths: Sequence[int], rank: int, world: int
    ) -> None:
        self.recipe, self.audio = recipe, audio
        self.rows = range(rank, recipe.batch_size, world)
        stored = np.memmap(audio, np.int16, "r")
        ends = zip(lengths, accumulate(lengths), strict=True)
        self.pieces = [piece for length, end in ends for piece in cut(stored, end - length, end)]
        shuffled = (
            piece
            for epoch in count()
            for piece in Random(f"{recipe.seed} {epoch}").sample(self.pieces, len(self.pieces))
        )
        self.plan = [self._fill(shuffled) for _ in range(recipe.steps * recipe.batch_size)]

    def _fill(self, shuffled: Iterator[slice]) -> list[slice]:
        taken: list[slice] = []
        while sum(piece.stop - piece.start for piece in taken) < self.recipe.example_s * RATE:
            taken.append(next(shuffled))
        return taken

    @cached_property
    def stored(self) -> NDArray[np.int16]:
        return np.memmap(self.audio, np.int16, "r")

    def samples(self, piece: slice) -> Tensor:
        samples = torch.tensor(self.stored[piece]) / FULL_SCALE
        return torch.nn.functional.pad(
            samples, (0, -len(samples) % self.recipe.model.frame_samples)
        )

    def __getitem__(self, step: int) -> Examples:
        recipe, examples = self.recipe, Examples()
        for row in self.rows:
            rng = Random(f"{recipe.seed} {step} {row}")
            gain = 10 ** (rng.uniform(-1, 1) * recipe.gain_db / 20)
            pieces = [gain * self.samples(p) for p in self.plan[step * recipe.batch_size + row]]
            examples.append(Example(pieces, draw_chunk_ms(recipe.model, rng)))
        return examples
