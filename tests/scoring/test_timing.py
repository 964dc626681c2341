from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Prefix

from asrbench import Word
from asrbench.results.records import Emission
from asrbench.scoring.timing import alignment_delays, timeline


def follow(*texts, finals=()):
    """Text k is shown at time k + 1."""
    changes = []
    for k, (old, new) in enumerate(zip(["", *texts], texts, strict=False)):
        keep = Prefix.similarity(old, new)
        changes.append(Emission(k + 1, keep, new[keep:], k, k in finals))
    return timeline(changes)


def test_first_and_lasting_appearance():
    shown = follow("ice", "i scream", "ice cream", "Ice cream cone.")
    assert shown.words == [("ice", 1, 3), ("cream", 3, 3), ("cone", 4, 4)]
    assert [update.revises for update in shown.updates] == [False, True, True, False]


def test_a_word_that_only_moves_stays_shown():
    shown = follow("a round the block today", "around the block today")
    assert shown.words == [("around", 2, 2), ("the", 1, 1), ("block", 1, 1), ("today", 1, 1)]


def test_an_early_guess_is_not_a_later_word():
    assert follow("the", "a dog saw one of the").words[-1] == ("the", 2, 2)


def test_a_growing_word_is_a_token_but_no_revision():
    shown = follow("hel", "hello", "hello,", "Hello, ", "")
    assert [(u.at, u.adds, u.revises) for u in shown.updates] == [
        (1, True, False),
        (2, True, False),
        (5, False, True),
    ]


def test_an_endpoint_counts_only_if_the_text_then_stands():
    assert follow("a", "a b", "a b", "a b", finals={0, 2, 3}).endpoint == 3
    assert follow("a", "a b", finals={0, 1}).endpoint is None


def test_only_matching_words_are_compared():
    said = [Word("twenty-one", 0, 1), Word("dogs", 1, 2), Word("ran", 2, 3)]
    heard = [
        Word("Twenty", 0, 0.5),
        Word("one", 0.5, 1.25),
        Word("frogs", 1, 2),
        Word("ran.", 2, 3),
    ]
    assert alignment_delays(said, heard) == [0.5, -0.25, 0]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.text("ab ,字", max_size=12), min_size=1, max_size=8))
def test_any_partials_give_ordered_times_for_the_final_words(texts):
    shown = follow(*texts)
    assert [word.word for word in shown.words] == [word.word for word in follow(texts[-1]).words]
    for word in shown.words:
        assert word.first <= word.lasting <= len(texts)
        for at in word.first, *range(word.lasting, len(texts) + 1):
            assert word.word in [other.word for other in follow(texts[at - 1]).words]
