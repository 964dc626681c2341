"""Word and character errors between texts that are already normalised.

Counts come straight from RapidFuzz, the engine inside jiwer, so they equal jiwer's without the
cost of building its alignment objects.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from heapq import nsmallest
from itertools import chain, zip_longest
from typing import Literal

import jiwer
import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein

from asrbench.scoring.cores import in_pieces
from asrbench.scoring.normalize import UNSPACED, Normalizer

Op = Literal["equal", "substitute", "delete", "insert"]
COLUMNS = ["errors", "words", "char_errors", "chars"]
#: One error, as (said, heard). None marks an insertion or a deletion.
Edit = tuple[str | None, str | None]
_SPACE_IN_UNSPACED = re.compile(f"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")


def count_errors(
    refs: Sequence[str], hyps: Sequence[str], normalizer: Normalizer = list
) -> pd.DataFrame:
    """A row for each pair: the counts, its word `edits`, and `hyp` as `normalizer` left it.

    Spaces are characters, except in unspaced scripts.
    """
    counts, texts, edits = zip(*in_pieces(partial(_count, normalizer), refs, hyps), strict=True)
    frame = pd.DataFrame(np.concatenate(counts), columns=COLUMNS)
    for name, pieces in ("hyp", texts), ("edits", edits):
        frame[name] = pd.Series(np.fromiter(chain.from_iterable(pieces), object), dtype=object)
    return frame


def character_edits(refs: Iterable[str], hyps: Iterable[str]) -> Iterator[list[Edit]]:
    return map(_edits, map(_characters, refs), map(_characters, hyps))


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


def _count(
    normalizer: Normalizer, refs: Sequence[str], raw: Sequence[str]
) -> tuple[np.ndarray, list[str], list[tuple[Edit, ...]]]:
    hyps, counts, edits = normalizer(raw), [], []
    known: dict[Edit, Edit] = {}  # a common error is held once
    for ref, hyp in zip(refs, hyps, strict=True):
        words, chars = ref.split(), _characters(ref)
        own = _edits(words, hyp.split()) if ref != hyp else []
        edits.append(tuple(map(known.setdefault, own, own)))
        by_character = Levenshtein.distance(chars, _characters(hyp))
        counts.append((len(own), len(words), by_character, len(chars)))
    return np.array(counts, "int64").reshape(-1, len(COLUMNS)), hyps, edits


def _characters(text: str) -> str:
    return text if text.isascii() else _SPACE_IN_UNSPACED.sub("", text)


def _edits(said: Sequence[str], heard: Sequence[str]) -> list[Edit]:
    return [
        (None if edit == "insert" else said[i], None if edit == "delete" else heard[j])
        for edit, i, j, *_ in Levenshtein.editops(said, heard).as_list()
    ]
