"""Word and character errors between texts that are already normalised.

Counts come straight from RapidFuzz, the engine inside jiwer, so they equal jiwer's without the
cost of building its alignment objects.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import nsmallest
from itertools import chain, zip_longest
from typing import Literal, NamedTuple

import jiwer
import pandas as pd
from rapidfuzz.distance import Levenshtein

from asrbench.scoring.spoken.letters import UNSPACED, units

Op = Literal["equal", "substitute", "delete", "insert"]
COLUMNS = ["errors", "words", "char_errors", "chars"]
#: Each rate's counts, above and below the line.
COUNTED = {"wer": ("errors", "words"), "cer": ("char_errors", "chars")}
#: One error, as (said, heard). None marks an insertion or a deletion.
Edit = tuple[str | None, str | None]
#: The same, after its place in the reference.
Error = tuple[int, str | None, str | None]
_SPACE_IN_UNSPACED = re.compile(f"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")


class Alignment(NamedTuple):
    #: The hypothesis, written as the reference is wherever it is right.
    heard: list[str]
    errors: list[Error]


def align(said: Sequence[str], heard: Sequence[str]) -> Alignment:
    errors = [
        (i, None if edit == "insert" else said[i], None if edit == "delete" else heard[j])
        for edit, i, j, *_ in Levenshtein.editops(said, heard).as_list()
    ]
    return Alignment(list(heard), errors)


def characters(text: str, by_unit: bool = False) -> Sequence[str]:
    """What CER counts: code points, spaces included except in unspaced scripts.

    With `by_unit`, spaces never count, and a Latin word or a number is one character.
    """
    if by_unit:
        return units(text)
    return text if text.isascii() else _SPACE_IN_UNSPACED.sub("", text)


def count_errors(refs: Sequence[str], hyps: Sequence[str]) -> pd.DataFrame:
    """A row of counts for each pair."""
    rows = [
        [
            count
            for said, heard in ((ref.split(), hyp.split()), (characters(ref), characters(hyp)))
            for count in (Levenshtein.distance(said, heard), len(said))
        ]
        for ref, hyp in zip(refs, hyps, strict=True)
    ]
    return pd.DataFrame(rows, columns=COLUMNS, dtype="int64")


def tally(edits: Iterable[Iterable[Edit]]) -> Counter[Edit]:
    return Counter(chain.from_iterable(edits))


def by_kind(edits: Counter[Edit]) -> dict[str, int]:
    inserted = sum(count for (said, _), count in edits.items() if said is None)
    deleted = sum(count for (_, heard), count in edits.items() if heard is None)
    substituted = edits.total() - inserted - deleted
    return {"substitutions": substituted, "deletions": deleted, "insertions": inserted}


def commonest(edits: Counter[Edit], top: int = 10) -> list[tuple[str | None, str | None, int]]:
    ranked = nsmallest(top, edits, key=lambda pair: (-edits[pair], pair[0] or "", pair[1] or ""))
    return [(*pair, edits[pair]) for pair in ranked]


def align_words(ref: str, hyp: str) -> list[tuple[Op, str | None, str | None]]:
    ref_words, hyp_words = ref.split(), hyp.split()
    steps: list[tuple[Op, str | None, str | None]] = []
    for chunk in jiwer.process_words(" ".join(ref_words), " ".join(hyp_words)).alignments[0]:
        said = ref_words[chunk.ref_start_idx : chunk.ref_end_idx]
        heard = hyp_words[chunk.hyp_start_idx : chunk.hyp_end_idx]
        steps += [(chunk.type, *pair) for pair in zip_longest(said, heard)]  # type: ignore[misc]
    return steps
