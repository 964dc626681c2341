"""Training batches. Each is a pure function of the seed and the step, so a run can resume."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from asrbench.elastic.config import RATE, Chunking
from asrbench.elastic.training.corpus import Utterance
from asrbench.elastic.training.recipe import Recipe

#: Words in a spliced utterance, and in each run that it borrows.
SPLICED_WORDS = (2, 8)
RUN_WORDS = (1, 3)
#: The chance that a run of one word is said again. Repeats are the hardest words to count.
REPEATED = 0.2
#: The most silence that a run takes along at each end, in samples.
RUN_SILENCE = RATE // 10
#: Utterances that may fail to fit before an example counts as full.
MISFITS = 3
#: Recordings seldom hold exact zeros, but padded and muted audio does. This share of
#: utterances gets up to a second of them, before or after.
MUTED = 0.05
ZEROS = Utterance(0, 0, "", (), None)


class Batch(NamedTuple):
    samples: Tensor
    #: How much faster each example is to be played.
    tempo: Tensor
    #: Encoder frames, at that tempo.
    frames: Tensor
    tokens: Tensor
    token_counts: Tensor
    #: For each token, its word's start and end in seconds at that tempo, or 0 and infinity.
    spans: Tensor
    width: int
    chunk_ms: int | None

    def to(self, device: torch.device) -> "Batch":
        return Batch._make(
            part.to(device, non_blocking=True) if isinstance(part, Tensor) else part
            for part in self
        )


class Cut(NamedTuple):
    """Samples `start` to `end` of an utterance, which hold the given words."""

    utterance: Utterance
    start: int
    end: int
    words: range


def draw_chunk_ms(config: Chunking, rng: Random) -> int | None:
    if rng.random() < config.full_context:
        return None
    low, high = (ms // config.frame_ms for ms in config.chunk_ms)
    frames = int(math.exp(rng.uniform(math.log(low), math.log(high + 1))))
    return min(max(frames, low), high) * config.frame_ms


class Pool:
    """One dataset's utterances, whole or spliced into new ones."""

    def __init__(self, utterances: Sequence[Utterance], splice: float) -> None:
        self.utterances, self.splice = utterances, splice
        self.timed = [utterance for utterance in utterances if utterance.spans]
        self.by_speaker = defaultdict(list)
        for utterance in self.timed:
            self.by_speaker[utterance.speaker].append(utterance)

    def draw(self, rng: Random) -> list[Cut]:
        whole = rng.choice(self.utterances)
        if not whole.spans or rng.random() >= self.splice:
            return [Cut(whole, 0, whole.length, range(len(whole.words)))]
        donors = rng.choice((self.timed, self.by_speaker[whole.speaker]))
        cuts, wanted = [], rng.randint(*SPLICED_WORDS)
        while wanted > 0:
            cuts.append(self._run(rng.choice(donors), rng))
            wanted -= len(cuts[-1].words)
            while len(cuts[-1].words) == 1 and rng.random() < REPEATED:
                cuts.append(cuts[-1])
        lead = Cut(whole, 0, whole.spans[0][0], range(0))
        return [lead, *cuts, Cut(whole, whole.spans[-1][1], whole.length, range(0))]

    @staticmethod
    def _run(donor: Utterance, rng: Random) -> Cut:
        spans = [(0, 0), *(donor.spans or ()), (donor.length, donor.length)]
        count = min(rng.randint(*RUN_WORDS), len(donor.words))
        first = rng.randint(0, len(donor.words) - count)
        start = max(spans[first][1], spans[first + 1][0] - RUN_SILENCE)
        end = min(spans[first + count + 1][0], spans[first + count][1] + RUN_SILENCE)
        return Cut(donor, start, max(start, end), range(first, first + count))


class Batches(torch.utils.data.Dataset[Batch]):
    """This process's share of each step's examples. An example is a run of utterances."""

    def __init__(
        self, recipe: Recipe, pools: Sequence[Pool], audio: Path, rank: int = 0, world: int = 1
    ) -> None:
        self.recipe, self.pools, self.audio = recipe, pools, audio
        self.rows = range(rank, recipe.batch_size, world)
        self.shares = [dataset.share for dataset in recipe.datasets]
        self.stored: np.ndarray | None = None

    def __getitem__(self, step: int) -> Batch:
        recipe = self.recipe
        if self.stored is None:  # Mapped here, so that it is never copied to a loader's process.
            self.stored = np.asarray(np.memmap(self.audio, np.int16, "r"))
        examples = [self._example(Random(f"{recipe.seed} {step} {row}")) for row in self.rows]
        lengths = [sum(cut.end - cut.start for cut in cuts) for cuts, _ in examples]
        # Widths vary little from batch to batch, since CUDA libraries plan anew for each shape.
        longest = round(recipe.example_s * (1 + recipe.augment.tempo) * RATE)
        samples = np.zeros((len(examples), max(longest, *lengths)), np.int16)
        tokens, spans, frames = [], [], []
        for row, (cuts, tempo), length in zip(samples, examples, lengths, strict=True):
            labels, times = self._fill(row, cuts, self.stored)
            tokens.append(torch.tensor(labels))
            spans.append(torch.tensor(times) / (RATE * tempo))
            frames.append(max(2, recipe.model.frames(int(length / tempo))))
        return Batch(
            torch.from_numpy(samples),
            torch.tensor([tempo for _, tempo in examples]),
            torch.tensor(frames, dtype=torch.int32),
            pad_sequence(tokens, batch_first=True),
            torch.tensor([len(row) for row in tokens], dtype=torch.int32),
            pad_sequence(spans, batch_first=True),
            max(frames),
            draw_chunk_ms(recipe.model, Random(f"{recipe.seed} {step}")),
        )

    def _example(self, rng: Random) -> tuple[list[Cut], float]:
        tempo = 1 + self.recipe.augment.tempo * rng.uniform(-1, 1)
        pool = rng.choices(self.pools, self.shares)[0]
        cuts: list[Cut] = []
        room, misfits = self.recipe.example_s * tempo * RATE, 0
        while misfits < MISFITS:
            drawn = pool.draw(rng)
            if rng.random() < MUTED:
                drawn.insert(
                    rng.choice((0, len(drawn))), Cut(ZEROS, 0, rng.randrange(RATE), range(0))
                )
            length = sum(cut.end - cut.start for cut in drawn)
            if length <= room or not cuts:
                cuts += drawn
                room -= max(length, 1)
            else:
                misfits += 1
        return cuts, tempo

    @staticmethod
    def _fill(
        row: np.ndarray, cuts: Sequence[Cut], stored: np.ndarray
    ) -> tuple[list[int], list[tuple[float, float]]]:
        """Copy the cuts into `row`, and return their tokens with the samples that each spans."""
        tokens: list[int] = []
        spans: list[tuple[float, float]] = []
        at = 0
        for utterance, start, end, words in cuts:
            if utterance is not ZEROS:
                row[at : at + end - start] = stored[utterance.offset :][start:end]
            for word in words:
                span = (0.0, math.inf)
                if utterance.spans:
                    first, last = utterance.spans[word]
                    span = (at - start + first, at - start + last)
                tokens += utterance.words[word]
                spans += [span] * len(utterance.words[word])
            at += end - start
        return tokens, spans
