from collections import Counter

import jiwer
from hypothesis import given, settings
from hypothesis import strategies as st

from asrbench.scoring.errors import (
    COLUMNS,
    align_words,
    by_kind,
    commonest,
    count_errors,
    tally,
)
from tests.scoring.pairs import count

texts = st.lists(st.sampled_from(["a", "b", "ab", "the", "é"]), max_size=9).map(" ".join)


@settings(derandomize=True, deadline=None)
@given(texts, texts)
def test_counts_alignments_and_confusions_agree_with_jiwer(ref, hyp):
    row = count(ref, hyp, normalizer="none")
    assert row[COLUMNS].tolist() == count_errors([ref], [hyp]).iloc[0].tolist()
    kinds, words = by_kind(tally([row.edits])), jiwer.process_words(ref, hyp)
    assert kinds == {kind: getattr(words, kind) for kind in kinds}
    assert row.errors == sum(kinds.values())
    chars = jiwer.process_characters(ref, hyp)
    assert row.char_kinds == (chars.deletions, chars.insertions)
    assert row.char_errors == chars.substitutions + chars.deletions + chars.insertions
    steps = align_words(ref, hyp)
    assert [said for _, said, _ in steps if said] == ref.split()
    assert [heard for _, _, heard in steps if heard] == hyp.split()
    wrong = Counter(step[1:] for step in steps if step[0] != "equal")
    assert wrong.total() == row.errors
    assert {(said, heard): n for said, heard, n in commonest(tally([row.edits]), 99)} == wrong


def test_empty_sides_are_counted():
    counts = count_errors(["", "a b c", ""], ["x y", "", ""])
    assert counts[COLUMNS].to_numpy().tolist() == [[2, 0, 3, 0], [3, 3, 5, 5], [0, 0, 0, 0]]
    assert count_errors([], []).errors.sum() == 0


def test_spaces_are_not_characters_in_chinese():
    row = count_errors(["今天 天气 很好"], ["今天天气很坏"]).iloc[0]
    assert (row.char_errors, row.chars) == (1, 6)
