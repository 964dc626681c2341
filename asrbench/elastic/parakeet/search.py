"""Batched beam search of a token-and-duration transducer. A beam of one is greedy search.

With each token or blank the model says how many frames to move on by, so a beam's hypotheses are
at different frames, and those furthest behind go next. A stream is unsure of a token's frame, so
the likely durations are all followed, and summed. A beam's size counts its distinct texts.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from asrbench.elastic.beam import MARGIN, Beam, Hypothesis
from asrbench.elastic.parakeet.decoder import Decoder
from asrbench.elastic.vocabulary import BLANK

#: The most durations that are followed, and how far below the likeliest they may be.
DURATIONS, DURATION_MARGIN = 3, 4.0


class Place(NamedTuple):
    """The context of a hypothesis."""

    #: The predictor's state, and a token that it has yet to be taken past.
    state: Tensor
    unread: int = BLANK
    #: The frame that it reads next, and the tokens that it has emitted there.
    frame: int = 0
    symbols: int = 0


class DurationBeam(Beam):
    """A beam in which the same tokens may be at several frames."""

    def best(self) -> Hypothesis:
        totals: dict[tuple[int, ...], float] = defaultdict(float)
        chances = np.exp(self.scores - self.scores.max()).tolist()
        for chance, hypothesis in zip(chances, self.hypotheses, strict=True):
            totals[hypothesis.tokens] += chance
        return max(self.hypotheses, key=lambda hypothesis: totals[hypothesis.tokens])


#: A hypothesis's best tokens and then its best durations, each as log-probabilities and values.
Choices = tuple[list[float], list[int], list[float], list[int]]


def advance(
    decoder: Decoder, beams: Sequence[Beam], encoded: Sequence[Tensor], blank_penalty: float = 0
) -> None:
    """Take each beam through its utterance's next (frames, dim) of encoder output."""
    acoustic = decoder.to_joint(torch.cat(list(encoded)))
    shifts, row = {}, 0
    for beam, frames in zip(beams, encoded, strict=True):
        shifts[beam] = row - beam.frame
        beam.frame, row = beam.frame + len(frames), row + len(frames)
    while active := {b: at for b in beams if (at := _furthest_behind(b)) < b.frame}:
        _read_tokens(decoder, list(active))
        due = [
            (at + shifts[beam], hypothesis.context.state[0])
            for beam, at in active.items()
            for hypothesis in beam.hypotheses
            if hypothesis.context.frame == at
        ]
        rows, predicted = zip(*due, strict=True)
        logits, durations = decoder.join(acoustic[list(rows)], torch.stack(predicted))
        logits[:, BLANK] -= blank_penalty
        widest = min(max(beam.size for beam in active), logits.shape[1])
        best = (
            *logits.log_softmax(1).topk(widest),
            *durations.log_softmax(1).topk(min(DURATIONS, durations.shape[1])),
        )
        choices: Iterator[Any] = zip(*(part.tolist() for part in best), strict=True)
        for beam, at in active.items():
            _expand(beam, at, choices, decoder.max_symbols)


def _furthest_behind(beam: Beam) -> int:
    return min(hypothesis.context.frame for hypothesis in beam.hypotheses)


def _read_tokens(decoder: Decoder, beams: Sequence[Beam]) -> None:
    """Bring every predictor's state up to date, in one batch, with a row for each text."""
    stale = {
        (beam, hypothesis.tokens): hypothesis.context
        for beam in beams
        for hypothesis in beam.hypotheses
        if hypothesis.context.unread != BLANK
    }
    if stale:
        places = stale.values()
        states = decoder.predict(torch.stack([p.state for p in places]), [p.unread for p in places])
        read = dict(zip(stale, states, strict=True))
        for beam in beams:
            for n, hypothesis in enumerate(beam.hypotheses):
                if hypothesis.context.unread != BLANK:
                    state = read[beam, hypothesis.tokens]
                    place = hypothesis.context._replace(state=state, unread=BLANK)
                    beam.hypotheses[n] = hypothesis._replace(context=place)


def _expand(beam: Beam, at: int, choices: Iterator[Choices], max_symbols: int) -> None:
    """Replace each hypothesis at frame `at` with its continuations, and keep the beam's best."""
    candidates = []
    for score, old in zip(beam.scores.tolist(), beam.hypotheses, strict=True):
        if old.context.frame != at:
            candidates.append((score, old))
        else:
            onward = _continuations(old, next(choices), beam.size, max_symbols)
            candidates += [(score + gain, new) for gain, new in onward]
    merged: dict[tuple[tuple[int, ...], int], tuple[float, Hypothesis]] = {}
    for score, new in sorted(candidates, key=lambda candidate: -candidate[0]):
        key = new.tokens, new.context.frame
        if key in merged:
            score, new = np.logaddexp(merged[key][0], score), merged[key][1]
        merged[key] = score, new
    ranked = sorted(merged.values(), key=lambda candidate: -candidate[0])
    near = [(score, new) for score, new in ranked if score >= ranked[0][0] - MARGIN]
    texts = list(dict.fromkeys(new.tokens for _, new in near))[: beam.size]
    beam.keep([(score, new) for score, new in near if new.tokens in texts])


def _continuations(
    old: Hypothesis, choices: Choices, size: int, max_symbols: int
) -> Iterator[tuple[float, Hypothesis]]:
    """Each with its log-probability."""
    place, at = old.context, old.context.frame
    scores, tokens, chances, durations = choices
    for score, token in islice(zip(scores, tokens, strict=True), size):
        if score < scores[0] - MARGIN:
            return
        for chance, duration in islice(zip(chances, durations, strict=True), size):
            if chance < chances[0] - DURATION_MARGIN:
                break
            stays = not duration and token != BLANK and place.symbols + 1 < max_symbols
            onward = (at, place.symbols + 1) if stays else (at + max(duration, 1), 0)
            new = old._replace(context=Place(place.state, token, *onward))
            if token != BLANK:
                said = (*old.tokens, token), (*old.frames, at), (*old.durations, max(duration, 1))
                new = Hypothesis(new.context, *said)
            yield score + chance, new
