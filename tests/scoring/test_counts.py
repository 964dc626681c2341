"""What is counted besides errors."""

import random

import numpy as np
import pytest

from asrbench.scoring.intervals import rate_interval
from asrbench.scoring.stretches import by_stretch
from tests.scoring.pairs import count, counts

SPEECH = [f"w{a}{b}" for a in "abcdefghijklmnopqrst" for b in "bcdfghjklmnpqrstvwxz"]


@pytest.mark.parametrize(
    ("ref", "hyp", "entities", "found"),
    [
        ("ask Ada Lovelace in Paris", "ask ada love lace in paris.", ["Ada Lovelace", "Paris"], 2),
        ("ask Ada Lovelace in Paris", "ask ada loveless in paris", ["Ada Lovelace", "Paris"], 1),
        ("ask Ada Lovelace", "ask ada the lovelace", ["Ada Lovelace"], 0),
        ("to Paris", "to parisian", ["Paris"], 0),
        ("Paris or Paris", "paris or harris", ["Paris", "Paris"], 1),
        ("pay forty seven dollars", "Pay $47.", ["$47"], 1),
        ("pay forty seven dollars", "Pay $48.", ["$47"], 0),
        ("up $5.5 million", "up five point five million dollars", ["$5.5"], 1),
        ("请打开北京地图", "请打开背景地图", ["北京", "地图"], 1),
        ("we met", "we met bob", ["Bob", "Al"], 1),
    ],
)
def test_an_entity_is_found_only_whole(ref, hyp, entities, found):
    row = count(ref, hyp, entities=tuple(entities))
    assert (row.entities, row.entities_found) == (len(entities), found)


def test_a_keyword_in_the_wrong_place_is_a_miss_and_a_false_alarm():
    refs = ["take aspirin and then lie down to rest", "no drug here", "try gpt four"]
    hyps = ["take a spring and then lie down to aspirin", "no Aspirin here", "try GPT-4"]
    found = counts(refs, hyps, keywords=["Aspirin", "GPT-4", "unsaid"])
    columns = ["entities", "entities_found", "keyword_false_alarms"]
    assert found[columns].to_numpy().tolist() == [[1, 0, 1], [0, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("ref", "hyp", "numbers", "found"),
    [
        ("call four one two eight oh at nine", "dial 41280 at 9", 2, 2),
        ("call four one two eight oh at nine", "call 41281 at 9", 2, 1),
        ("call 412-8860", "call 412-8861", 1, 0),
        ("twenty people", "twenty five people", 1, 0),
        ("one hundred and five or 3.14", "105 or 3.15", 2, 1),
        ("one of the first", "none of the worst", 0, 0),
        ("涨了百分之三十", "涨了30%", 1, 1),
    ],
)
def test_numbers_need_no_labels(ref, hyp, numbers, found):
    assert count(ref, hyp)[["numbers", "numbers_found"]].tolist() == [numbers, found]


@pytest.mark.parametrize("normalizer", ["auto", "english", "leaderboard"])
def test_words_on_no_speech_are_invented(normalizer):
    refs = ["", "[noise]", "", "um", "hello"]
    hyps = ["Thank you.", "you", "[BLANK_AUDIO] ...", "yes", "hello you"]
    found = counts(refs, hyps, normalizer=normalizer)[["no_speech", "invented", "invented_words"]]
    assert found.to_numpy().tolist() == [[1, 1, 2], [1, 1, 1], [1, 0, 0], [0, 0, 0], [0, 0, 0]]


def test_runaway_repetition_and_dropped_stretches():
    said = SPEECH[:60]
    hyps = {
        (1, 0): said[:30] + said[27:30] * 8 + said[30:],
        (0, 2): said[:5] + said[20:40] + said[52:],
        (0, 1): said[:10] + said[18:19] + said[26:],
        (0, 0): [word for n, word in enumerate(said) if n % 5],
    }
    found = counts([" ".join(said)] * 4, map(" ".join, hyps.values()))
    assert list(zip(found["repetitions"], found["dropped_stretches"], strict=True)) == list(hyps)
    chant = "go team " * 8
    assert count(chant + " ".join(said), chant + "go team").repetitions == 0


def test_stretches_sum_to_their_clip_and_pair_across_systems():
    ref = " ".join(SPEECH)
    early, late = (
        by_stretch(counts([ref, "a short one"], [" ".join(words), "a short"]))
        for words in (["x"] * 20 + SPEECH[20:], [*SPEECH[:-7], "y"])
    )
    assert early["errors"].tolist() == [20, 0, 0, 0, 0, 0, 0, 0, 1]
    assert late["errors"].tolist() == [0, 0, 0, 0, 0, 0, 0, 7, 1]
    assert early[["start", "words", "chars"]].equals(late[["start", "words", "chars"]])
    whole = count(ref, " ".join([*SPEECH[:-7], "y"]))
    assert late[["char_errors", "chars"]][:-1].sum().tolist() == [whole.char_errors, whole.chars]


def test_one_recordings_interval_covers_the_truth_where_errors_come_in_runs():
    rng, covered = random.Random(0), []
    for _ in range(60):
        said, wrong, heard = rng.choices(SPEECH, k=1500), rng.random() < 0.2, []
        for word in said:  # runs of 5 errors, 20 words apart: 20% in the long run
            wrong = rng.random() < (0.8 if wrong else 0.05)
            heard.append("x" if wrong else word)
        rows = by_stretch(counts([" ".join(said)], [" ".join(heard)], normalizer="none"))
        low, high = rate_interval(rows["errors"], rows["words"])
        covered.append(low < 20 < high and high - low < 20)
    assert np.mean(covered) >= 0.88
