"""Word and character errors between texts that are already normalised.

Counts come straight from RapidFuzz, the engine inside jiwer, so they equal jiwer's without the
cost of building its alignment objects.
"""

import re
from collections import Counter
from collections.abc import Iterable
from heapq import nsmallest
from itertools import zip_longest
from typing import Literal

import jiwer
import pandas as pd
from rapidfuzz.distance import Levenshtein

from asrbench.scoring.normalize import UNSPACED

Op = Literal["equal", "substitute", "delete", "insert"]
COLUMNS = [
    "substitutions",
    "deletions",
    "insertions",
    "errors",
    "words",
    "char_substitutions",
    "char_deletions",
    "char_insertions",
    "char_errors",
    "chars",
]
_SPACE_IN_UNSPACED = re.compile(f"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")


def count_errors(refs: Iterable[str], hyps: Iterable[str]) -> pd.DataFrame:
    """A row of counts for each pair. Spaces are characters, except in unspaced scripts."""
    rows = [
        _counts(ref.split(), hyp.split()) + _counts(_characters(ref), _characters(hyp))
        for ref, hyp in zip(refs, hyps, strict=True)
    ]
    return pd.DataFrame(rows, columns=COLUMNS, dtype="int64")


def _characters(text: str) -> str:
    return text if text.isascii() else _SPACE_IN_UNSPACED.sub("", text)


def _counts(ref: str | list[str], hyp: str | list[str]) -> tuple[int, ...]:
    if ref == hyp:
        return 0, 0, 0, 0, len(ref)
    edits = [edit[0] for edit in Levenshtein.editops(ref, hyp).as_list()]
    return (
        edits.count("replace"),
        edits.count("delete"),
        edits.count("insert"),
        len(edits),
        len(ref),
    )


def align_words(ref: str, hyp: str) -> list[tuple[Op, str | None, str | None]]:
    ref_words, hyp_words = ref.split(), hyp.split()
    steps: list[tuple[Op, str | None, str | None]] = []
    for chunk in jiwer.process_words(" ".join(ref_words), " ".join(hyp_words)).alignments[0]:
        said = ref_words[chunk.ref_start_idx : chunk.ref_end_idx]
        heard = hyp_words[chunk.hyp_start_idx : chunk.hyp_end_idx]
        steps += [(chunk.type, *pair) for pair in zip_longest(said, heard)]  # type: ignore[misc]
    return steps


def confusions(
    refs: Iterable[str], hyps: Iterable[str], top: int = 10
) -> list[tuple[str | None, str | None, int]]:
    """The commonest errors as (said, heard, count). None marks an insertion or a deletion."""
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for ref, hyp in zip(refs, hyps, strict=True):
        if ref != hyp:
            said, heard = ref.split(), hyp.split()
            for edit, i, j, *_ in Levenshtein.editops(said, heard).as_list():
                counts[
                    None if edit == "insert" else said[i], None if edit == "delete" else heard[j]
                ] += 1
    ranked = nsmallest(top, counts, key=lambda pair: (-counts[pair], pair[0] or "", pair[1] or ""))
    return [(*pair, counts[pair]) for pair in ranked]
