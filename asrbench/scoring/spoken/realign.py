"""Aligns again, over every way to read them, the few words around errors that may be formatting."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from asrbench.scoring.errors import Alignment, align
from asrbench.scoring.spoken.numerals import numerals
from asrbench.scoring.spoken.readings import abbreviations
from asrbench.scoring.spoken.search import Search, is_letter
from asrbench.scoring.spoken.written import Text

#: Right words that are searched on either side of an error.
_MARGIN = 2
#: A search takes the square of its length. So a long region is cut where it parts no number, and
#: past the second length, anywhere.
_LONG, _LONGEST = 30, 300


class _Region(NamedTuple):
    said: slice
    heard: slice


def realign(said: Text, heard: Text, language: str | None) -> Alignment:
    """The alignment of two texts. With no language, only split compounds are forgiven."""
    words: list[str] = []
    errors, done = [], 0
    for region in _regions(said, heard, language):
        parts = [_part(*side, language) for side in zip((said, heard), region, strict=True)]
        if _may_be_formatting(*parts, language):
            found = Search(*parts, numerals(language) if language else None).best()
        else:
            found = align(parts[0].words, parts[1].words)
        words += heard.words[done : region.heard.start] + found.heard
        errors += [(region.said.start + at, *edit) for at, *edit in found.errors]
        done = region.heard.stop
    return Alignment(words + heard.words[done:], errors)  # type: ignore[arg-type]


def _regions(said: Text, heard: Text, language: str | None) -> Iterator[_Region]:
    """The runs of words that hold all the errors of a plain alignment."""
    is_number = numerals(language) if language else None
    inside = [{n for a, b, _ in text.readings for n in range(a + 1, b)} for text in (said, heard)]

    def free(i: int, j: int) -> bool:
        if i in inside[0] or j in inside[1]:
            return False
        near = said.words[max(i - 1, 0) : i + 1] + heard.words[max(j - 1, 0) : j + 1]
        return is_number is None or not any(map(is_number.__getitem__, near))

    start: tuple[int, int] | None = None
    blocks = Levenshtein.opcodes(said.words, heard.words).as_list()
    for number, (kind, i, i_end, j, j_end) in enumerate(blocks, 1):
        size = max(i_end - i, j_end - j)
        if kind == "equal":
            first = 0 if start is None else _MARGIN
            last = size if number == len(blocks) else size - _MARGIN
            while start and first < size and not free(i + first, j + first):
                first += 1
            while 0 < last < size and not free(i + last, j + last):
                last -= 1
            if start and first <= last:
                yield _Region(slice(start[0], i + first), slice(start[1], j + first))
                start = None
            if start is None:
                start = (i + max(last, 0), j + max(last, 0)) if last < size else None
                continue
        start = start or (i, j)
        for n in range(size) if max(i_end - start[0], j_end - start[1]) > _LONG else ():
            here = min(i + n, i_end), min(j + n, j_end)
            length = max(here[0] - start[0], here[1] - start[1])
            sure = kind == "equal" or length > 2 * _LONG
            if length > _LONGEST or (length > _LONG and sure and free(*here)):
                yield _Region(slice(start[0], here[0]), slice(start[1], here[1]))
                start = here
    if start:
        yield _Region(slice(start[0], len(said.words)), slice(start[1], len(heard.words)))


def _part(text: Text, within: slice, language: str | None) -> Text:
    start, stop = within.start, within.stop
    readings = [found for found in text.readings if start <= found[0] and found[1] <= stop]
    if language:
        readings += abbreviations(language).readings(text.words, start, stop)
    shifted = [(a - start, b - start, said) for a, b, said in readings]
    return Text(text.words[within], shifted, {n - start for n in text.glued if start < n < stop})


def _may_be_formatting(said: Text, heard: Text, language: str | None) -> bool:
    if not (said.words and heard.words):
        return False
    if _splits(said.words, heard.words) or _splits(heard.words, said.words):
        return True
    if not language:
        return False
    is_number = numerals(language).__getitem__
    return bool(said.readings or heard.readings) or any(
        (any(map(is_number, one)) and (any(map(is_number, other)) or any(map(str.isdecimal, one))))
        or any(is_letter(a) and is_letter(b) for a, b in pairwise(one))
        for one, other in ((said.words, heard.words), (heard.words, said.words))
    )


def _splits(parts: Sequence[str], compounds: Sequence[str]) -> bool:
    text = " " + " ".join(compounds)
    return any(f" {a}{b}" in text for a, b in pairwise(parts))
