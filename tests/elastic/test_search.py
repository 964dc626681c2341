from collections import defaultdict
from itertools import product

import numpy as np
import pytest
import torch

from asrbench.elastic import search
from asrbench.elastic.vocabulary import Vocabulary
from asrbench.transcript import Word
from tests.elastic.models import tiny_model


def log_probs(model, frame, tokens):
    size = model.config.predictor_context
    context = torch.tensor(([0] * size + list(tokens))[-size:])
    return model.join(model.to_joint(frame), model.predict(context)).log_softmax(0)


def searched(model, encoded, size):
    beam = model.new_beam(size)
    search.advance(model, [beam], [encoded])
    return beam


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_of_one_is_frame_by_frame_greedy_search(seed):
    model = tiny_model(seed=seed, blank_bias=1.5)
    encoded = torch.randn(80, 16).double()
    tokens, frames = [], []
    for index, frame in enumerate(encoded):
        if token := int(log_probs(model, frame, tokens).argmax()):
            tokens.append(token)
            frames.append(index)
    beam = searched(model, encoded, 1)
    assert 0 < len(tokens) < 80
    assert (beam.settled_tokens, beam.settled_frames) == (tokens, frames)


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_sums_every_alignment_of_the_likeliest_text(seed, monkeypatch):
    monkeypatch.setattr(search, "MARGIN", 1000.0)
    model = tiny_model(pieces=["▁a", "▁b"], seed=seed, predictor_context=4)
    encoded = torch.randn(4, 16).double()
    totals = defaultdict(float)
    for path in product(range(3), repeat=4):
        tokens, score = (), 0.0
        for frame, token in zip(encoded, path, strict=True):
            score += float(log_probs(model, frame, tokens)[token])
            tokens += (token,) if token else ()
        totals[tokens] += np.exp(score)
    best = max(totals, key=totals.get)
    beam = searched(model, encoded, 100)
    assert beam.text() == model.vocabulary.spell(best).strip()
    assert np.exp(beam.scores.max()) == pytest.approx(totals[best], rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_window_does_not_change_the_result(seed, monkeypatch):
    model = tiny_model(seed=seed, blank_bias=2)
    model.to_joint.weight *= 3
    encoded = torch.randn(100, 16).double()
    expected = searched(model, encoded, 3).transcript()
    monkeypatch.setattr(search, "WINDOW", 1)
    assert expected.text
    assert searched(model, encoded, 3).transcript() == expected


def test_subwords_join_into_timed_words():
    vocabulary = Vocabulary(["▁ti", "mer", "▁", "a"])
    assert vocabulary.words(
        [2, 1, 2, 3, 4, 3], [(n, n + 1) for n in (0, 4, 9, 10, 11, 12)], 40
    ) == [
        Word("mer", 0.0, 0.04),
        Word("timer", 0.16, 0.4),
        Word("a", 0.4, 0.48),
    ]
