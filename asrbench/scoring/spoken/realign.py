"""Aligns again, over every way to read them, the few words around errors that may be formatting."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from asrbench.scoring.errors import Alignment, Error, align
from asrbench.scoring.spoken.numerals import numerals
from asrbench.scoring.spoken.readings import abbreviations
from asrbench.scoring.spoken.search import Search, is_letter
from asrbench.scoring.spoken.written import Text

#: Right words that are searched on either side of an error, and that part two searches.
_MARGIN, _APART = 1, 4
#: How far a plain alignment may put a word from its other spelling.
_REACH = 4
#: A search takes the square of its length, so a region is cut into pieces of about this many words.
_LONG = 30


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
            found = _searched(said, heard, region, language)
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
    for number, (kind, i, i_end, j, _) in enumerate(blocks, 1):
        if kind != "equal":
            start = start or (i, j)
            continue
        size, is_last = i_end - i, number == len(blocks)
        first, last = _MARGIN if start else 0, size if is_last else size - _MARGIN
        while start and first < size and not free(i + first, j + first):
            first += 1
        while 0 < last < size and not free(i + last, j + last):
            last -= 1
        if start and first <= last and (size >= _APART or is_last):
            yield _Region(slice(start[0], i + first), slice(start[1], j + first))
            start = None
        if start is None and last < size:
            start = i + last, j + last
    if start:
        yield _Region(slice(start[0], len(said.words)), slice(start[1], len(heard.words)))


def _searched(said: Text, heard: Text, region: _Region, language: str | None) -> Alignment:
    words: list[str] = []
    errors: list[Error] = []
    for piece in _pieces(said, heard, region, language):
        parts = _part(said, piece.said, language), _part(heard, piece.heard, language)
        found = Search(*parts, numerals(language) if language else None).best()
        found = found or align(parts[0].words, parts[1].words)
        words += found.heard
        errors += [(piece.said.start - region.said.start + at, a, b) for at, a, b in found.errors]
    plain = align(said.words[region.said], heard.words[region.heard])
    return plain if len(plain.errors) < len(errors) else Alignment(words, errors)


def _pieces(said: Text, heard: Text, region: _Region, language: str | None) -> Iterator[_Region]:
    """A region, cut where the texts agree once their numbers are digits."""
    i, j = region.said.start, region.heard.start
    if max(region.said.stop - i, region.heard.stop - j) > 2 * _LONG:
        ours, our_cuts = _as_digits(said, region.said, language)
        theirs, their_cuts = _as_digits(heard, region.heard, language)
        for a, b, size in Levenshtein.opcodes(ours, theirs).as_matching_blocks():
            # Amid errors, and amid digits, a short agreement may be chance.
            for n in range(size):
                cut = our_cuts.get(a + n), their_cuts.get(b + n)
                if cut[0] is not None and cut[1] is not None:
                    sure = _APART <= n <= size - _APART
                    if min(cut[0] - i, cut[1] - j) >= (_LONG // 3 if sure else _LONG):
                        yield _Region(slice(i, cut[0]), slice(j, cut[1]))
                        i, j = cut[0], cut[1]
    yield _Region(slice(i, region.said.stop), slice(j, region.heard.stop))


def _as_digits(text: Text, within: slice, language: str | None) -> tuple[list[str], dict[int, int]]:
    """Words, with each number as its digits; and for each place there that parts no number or
    reading, its place in the text.
    """
    inside = {n for start, end, _ in text.readings for n in range(start + 1, end)}
    found: list[str] = []
    cuts, at = {}, within.start
    while at < within.stop:
        if at not in inside:
            cuts[len(found)] = at
        numbers = numerals(language).read(text.words, at) if language else []
        at, word = numbers[-1] if numbers else (at + 1, text.words[at])
        found += word if word.isdecimal() else [word]
    return found, cuts


def _part(text: Text, within: slice, language: str | None) -> Text:
    start, stop = within.start, within.stop
    readings = [found for found in text.readings if start <= found[0] and found[1] <= stop]
    if language:
        readings += abbreviations(language).readings(text.words, start, stop)
    shifted = [(a - start, b - start, said) for a, b, said in readings]
    return Text(text.words[within], shifted, {n - start for n in text.glued if start < n < stop})
