"""What each step of an adaptation hears. It depends on the seed alone, so a run can resume."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, count, islice, product
from math import inf
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torchaudio.functional import resample

from asrbench.elastic.config import RATE
from asrbench.elastic.training.batches import draw_chunk_ms
from asrbench.elastic.training.corpus import FULL_SCALE
from asrbench.elastic.training.recipe import Adaptation

#: Longer recordings are cut, in the middle of their quietest stretch of this length. A stream's
#: first words are its hardest, and short pieces give more of them to learn from.
LONGEST_PIECE = 12 * RATE
PAUSE = RATE // 4
#: The steps whose examples are sorted by cost together.
POOL_STEPS = 50
#: The teacher's pass over a frame, against the student's passes forward and backward.
TEACHER_COST = 0.4


class Planned(NamedTuple):
    """An example, as places in the stored audio."""

    pieces: list[slice]
    chunk_ms: int | None


class Example(NamedTuple):
    """Pieces of audio, each a whole number of frames, that the student hears as one stream."""

    pieces: list[Tensor]
    chunk_ms: int | None


class Examples(list[Example]):
    """This process's share of a step."""

    def to(self, device: torch.device) -> "Examples":
        return Examples(e._replace(pieces=[p.to(device) for p in e.pieces]) for e in self)


def _samples(pieces: Sequence[slice]) -> int:
    return sum(piece.stop - piece.start for piece in pieces)


def cut(stored: NDArray[np.int16], start: int, end: int) -> Iterator[slice]:
    """A recording, as pieces of at most `LONGEST_PIECE` that end in pauses."""
    while end - start > LONGEST_PIECE:
        earliest, latest = start + LONGEST_PIECE // 3, end - LONGEST_PIECE // 3
        reach = (min(start + LONGEST_PIECE, latest) - earliest) // PAUSE * PAUSE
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
        rng, size = Random(recipe.seed), recipe.batch_size
        drawn = [
            Planned(self._fill(shuffled), draw_chunk_ms(recipe.model, rng))
            for _ in range(recipe.steps * size)
        ]
        # Processes wait for each other, so a step's examples are ones of like cost.
        self.plan: list[list[Planned]] = []
        for start in range(0, len(drawn), POOL_STEPS * size):
            pool = sorted(drawn[start : start + POOL_STEPS * size], key=self._cost)
            steps = [pool[n : n + size] for n in range(0, len(pool), size)]
            self.plan += rng.sample(steps, len(steps))

    def _fill(self, shuffled: Iterator[slice]) -> list[slice]:
        taken: list[slice] = []
        while _samples(taken) < self.recipe.example_s * RATE:
            taken.append(next(shuffled))
        return taken

    def _cost(self, planned: Planned) -> float:
        copies = self.recipe.model.lookahead_ms / (planned.chunk_ms or inf)
        return _samples(planned.pieces) * (1 + TEACHER_COST + copies)

    @cached_property
    def stored(self) -> NDArray[np.int16]:
        return np.memmap(self.audio, np.int16, "r")

    def samples(self, piece: slice, percent: int = 100) -> Tensor:
        """The piece, played at this percentage of its speed."""
        samples = resample(torch.tensor(self.stored[piece]) / FULL_SCALE, percent, 100)
        return torch.nn.functional.pad(
            samples, (0, -len(samples) % self.recipe.model.frame_samples)
        )

    def __getitem__(self, step: int) -> Examples:
        return Examples(self._example(step, row) for row in self.rows)

    def first(self, count: int) -> Examples:
        """The first examples, of every process."""
        places = product(range(self.recipe.steps), range(self.recipe.batch_size))
        return Examples(self._example(step, row) for step, row in islice(places, count))

    def _example(self, step: int, row: int) -> Example:
        recipe, (pieces, chunk_ms) = self.recipe, self.plan[step][row]
        rng = Random(f"{recipe.seed} {step} {row}")
        gain = 10 ** (rng.uniform(-1, 1) * recipe.gain_db / 20)
        percent = round(100 + 100 * rng.uniform(-1, 1) * recipe.speed)
        return Example([gain * self.samples(piece, percent) for piece in pieces], chunk_ms)
