"""Aligns again, over every way to read them, the few words around errors that may be formatting."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from asrbench.scoring.errors import Alignment, align
from asrbench.scoring.spoken.numerals import numerals
from asrbench.scoring.spoken.readings import abbreviations
from asrbench.scoring.spoken.search import Search, is_letter
from asrbench.scoring.spoken.written import Text

#: Right words that are searched on either side of an error, and that part two searches.
_MARGIN, _APART = 1, 4
#: How far a plain alignment may put a word from its other spelling.
_REACH = 4
#: A search takes the square of its length. So a long region is cut where it parts no number, and
#: past the second length, anywhere.
_LONG, _LONGEST = 30, 300


class _Region(NamedTuple):
    said: slice
    heard: slice


class _Flexible(dict[str, bool]):
    """Indexing it says whether a word can ever stand for others, which most cannot."""

    def __init__(self, language: str | None) -> None:
        self._language = language

    def __missing__(self, word: str) -> bool:
        self[word] = found = self._language is not None and bool(
            is_letter(word)
            or numerals(self._language)[word]
            or abbreviations(self._language)[word]
            or word in abbreviations(self._language).in_context
        )
        return found


_flexible = cache(_Flexible)


def realign(said: Text, heard: Text, language: str | None) -> Alignment:
    """The alignment of two texts. With no language, only split compounds are forgiven."""
    plain, suspects = [], []
    flexible = _flexible(language)
    doubtful = said.ambiguous or heard.ambiguous
    all_said, all_heard = "".join(said.words), "".join(heard.words)
    for kind, i, j, *_ in Levenshtein.editops(said.words, heard.words).as_list():
        lost = None if kind == "insert" else said.words[i]
        added = None if kind == "delete" else heard.words[j]
        plain.append((i, lost, added))
        if (
            lost
            and (doubtful or flexible[lost] or lost in all_heard)
            and _suspect(said, i, heard, j, language)
        ) or (
            added
            and (doubtful or flexible[added] or added in all_said)
            and _suspect(heard, j, said, i, language)
        ):
            suspects.append(i)
    if not suspects:
        return Alignment(heard.words, plain)
    words: list[str] = []
    errors, done = [], 0
    for region in _regions(said, heard, language):
        first = bisect_left(suspects, region.said.start)
        if first < len(suspects) and suspects[first] <= region.said.stop:
            parts = _part(said, region.said, language), _part(heard, region.heard, language)
            found = Search(*parts, numerals(language) if language else None).best()
        else:
            found = align(said.words[region.said], heard.words[region.heard])
        words += heard.words[done : region.heard.start] + found.heard
        errors += [(region.said.start + at, lost, added) for at, lost, added in found.errors]
        done = region.heard.stop
    return Alignment(words + heard.words[done:], errors)


def _suspect(text: Text, at: int, other: Text, near: int, language: str | None) -> bool:
    """Whether a word in error may be another way to write what the other text has near it."""
    word, theirs = text.words[at], other.words[max(near - _REACH, 0) : near + _REACH]
    if word in "".join(theirs) and any(word.startswith(a + b) for a, b in pairwise(theirs)):
        return True
    if not language or not theirs:
        return False
    if at in text.ambiguous or near in other.ambiguous or near - 1 in other.ambiguous:
        return True
    is_number, short = numerals(language), abbreviations(language)
    if is_number[word]:
        return word[0].isdigit() or any(is_number[w] or w in short.for_digits for w in theirs)
    if any(w in theirs or is_number[w] or short[w] for said in short[word] for w in said):
        return True
    if word in short.in_context or is_letter(word):
        beside = text.words[max(at - 1, 0) : at] + text.words[at + 1 : at + 2]
        return any(
            is_number[w] or short.is_phrase(word, w) or (is_letter(word) and is_letter(w))
            for w in beside
        )
    return False


def _regions(said: Text, heard: Text, language: str | None) -> Iterator[_Region]:
    """The runs of words that hold all the errors of a plain alignment."""
    is_number = numerals(language) if language else None

    def free(i: int, j: int) -> bool:
        if i in said.ambiguous or j in heard.ambiguous:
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
            if start and first <= last and (size >= _APART or number == len(blocks)):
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
