"""Batched beam search of a token-and-duration transducer. A beam of one is greedy search.

With each token or blank the model says how many frames to move on by, so a beam's hypotheses are
at different frames. Those furthest behind go next, and each takes its likeliest duration.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from asrbench.elastic.beam import MARGIN, Beam, Hypothesis
from asrbench.elastic.parakeet.decoder import Decoder
from asrbench.elastic.vocabulary import BLANK


class Place(NamedTuple):
    """The context of a hypothesis."""

    #: The predictor's state, and a token that it has yet to be taken past.
    state: Tensor
    unread: int = BLANK
    #: The frame that it reads next, and the tokens that it has emitted there.
    frame: int = 0
    symbols: int = 0


#: A hypothesis's best tokens, their log-probabilities and its duration.
Choices = tuple[list[int], list[float], int]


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
        scores, tokens = logits.log_softmax(1).topk(widest)
        choices = zip(tokens.tolist(), scores.tolist(), durations.argmax(1).tolist(), strict=True)
        for beam, at in active.items():
            _expand(beam, at, choices, decoder.max_symbols)


def _furthest_behind(beam: Beam) -> int:
    return min(hypothesis.context.frame for hypothesis in beam.hypotheses)


def _read_tokens(decoder: Decoder, beams: Sequence[Beam]) -> None:
    """Bring every predictor's state up to date, in one batch."""
    stale = [
        (beam, n, hypothesis)
        for beam in beams
        for n, hypothesis in enumerate(beam.hypotheses)
        if hypothesis.context.unread != BLANK
    ]
    if stale:
        places = [hypothesis.context for _, _, hypothesis in stale]
        states = decoder.predict(torch.stack([p.state for p in places]), [p.unread for p in places])
        for (beam, n, hypothesis), state in zip(stale, states, strict=True):
            place = hypothesis.context._replace(state=state, unread=BLANK)
            beam.hypotheses[n] = hypothesis._replace(context=place)


def _expand(beam: Beam, at: int, choices: Iterator[Choices], max_symbols: int) -> None:
    """Replace each hypothesis at frame `at` with its continuations, and keep the beam's best."""
    candidates = []
    for score, old in zip(beam.scores.tolist(), beam.hypotheses, strict=True):
        place = old.context
        if place.frame != at:
            candidates.append((score, old))
            continue
        tokens, scores, duration = next(choices)
        for token, gain in islice(zip(tokens, scores, strict=True), beam.size):
            stays = not duration and token != BLANK and place.symbols + 1 < max_symbols
            onward = (at, place.symbols + 1) if stays else (at + max(duration, 1), 0)
            new = old._replace(context=Place(place.state, token, *onward))
            if token != BLANK:
                said = (*old.tokens, token), (*old.frames, at), (*old.durations, max(duration, 1))
                new = Hypothesis(new.context, *said)
            candidates.append((score + gain, new))
    candidates.sort(key=lambda candidate: -candidate[0])
    kept: dict[tuple[tuple[int, ...], int], tuple[float, Hypothesis]] = {}
    for score, new in candidates:
        key = new.tokens, new.context.frame
        if key in kept:
            kept[key] = (np.logaddexp(kept[key][0], score), kept[key][1])
        elif len(kept) < beam.size and score >= candidates[0][0] - MARGIN:
            kept[key] = (score, new)
    beam.keep(list(kept.values()))
