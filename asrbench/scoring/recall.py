"""Whether the words that matter most came out right: entities, keywords and numbers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import compress

from rapidfuzz.distance import Indel

from asrbench.scoring.spoken.numerals import ORDINAL, numerals
from asrbench.scoring.spoken.vocabulary import vocabulary

#: A run of words, as (start, end).
Span = tuple[int, int]


class Phrases:
    """Finds normalised phrases in a text, however they are spaced or their numbers are written."""

    def __init__(self, phrases: Iterable[Sequence[str]], language: str) -> None:
        self._spell = numerals(language).spell
        self._keys = {self.key(words) for words in phrases if words}
        self._prefixes = {key[:end] for key in self._keys for end in range(1, len(key) + 1)}

    def key(self, words: Sequence[str]) -> str:
        return "".join(map(self._spelt, words))

    def places(self, words: Sequence[str]) -> dict[str, list[Span]]:
        """Where each phrase is, by its key."""
        found: dict[str, list[Span]] = {}
        for start, end in self.find(words):
            found.setdefault(self.key(words[start:end]), []).append((start, end))
        return found

    def find(self, words: Sequence[str]) -> Iterator[Span]:
        spelt = list(map(self._spelt, words)) if self._keys else []
        for start, key in enumerate(spelt):
            end = start + 1
            while key in self._prefixes:
                if key in self._keys:
                    yield start, end
                if end == len(spelt):
                    break
                key, end = key + spelt[end], end + 1

    def _spelt(self, word: str) -> str:
        return ("".join(self._spell(word)) or word) if word.isdecimal() else word


def number_spans(words: Sequence[str], language: str) -> list[Span]:
    """Each run of digits and number words. A lone "one" or "second" is too seldom a number."""
    known = numerals(language)
    marks = list(map(known.__getitem__, words))
    if True not in marks:
        return []
    spans: list[Span] = []
    for at in compress(range(len(words)), marks):
        end = max((end for end, _ in known.read(words, at)), default=at + 1)
        if language == "ko" and end == at + 1 and not words[at].isdecimal():
            continue  # most syllables that are numerals are also parts of common words
        start, last = spans[-1] if spans else (at, -4)
        if at - last < 4 and _joining(language).issuperset(words[last:at]):
            spans[-1] = start, max(end, last)
        else:
            spans.append((at, end))
    zeros = vocabulary(language).zeros
    return [
        (start, end + (end - start > 1 and "".join(words[end : end + 1]) in zeros))
        for start, end in spans
        if end - start > 1 or not _is_a_word(known.read(words[start:end], 0))
    ]


@cache
def _joining(language: str) -> frozenset[str]:
    """The words that are part of a number when they stand between two."""
    words = vocabulary(language)
    return frozenset([*words.zeros, *words.repeats, *words.point[:1], *"分之の"])


def numbers_found(spans: list[Span], said: list[str], heard: list[str], language: str) -> int:
    """How many of the reference's numbers came out whole, and gained no digit."""
    if not spans or said == heard:
        return len(spans)
    is_number, found = numerals(language), 0
    for start, end in filter(None, map(judge(said, heard), spans)):
        beside = heard[max(start - 1, 0) : start] + heard[end : end + 1]
        # In Korean, the syllable beside a number is often a numeral by chance.
        found += not any(is_number[w] and (language != "ko" or w.isdecimal()) for w in beside)
    return found


def judge(said: Sequence[str], heard: Sequence[str]) -> Callable[[Span], Span | None]:
    """Where a run of the reference stands in the hypothesis, whole and in order, if it does."""
    if said == heard:
        return lambda span: span
    places: list[int | None] = [None] * len(said)
    for start, other, size in Indel.opcodes(said, heard).as_matching_blocks():
        places[start : start + size] = range(other, other + size)

    def found(span: Span) -> Span | None:
        start, end = span
        # Of equal alignments, one may have matched a word of the run with a repeat beside it.
        firsts = (p - n for n, p in enumerate(places[start:end]) if p is not None and p >= n)
        for first in firsts:
            if heard[first : first + end - start] == said[start:end]:
                return first, first + end - start
        return None

    return found


def _is_a_word(numbers: list[tuple[int, str]]) -> bool:
    return any(digits in ("1", "1" + ORDINAL, "2" + ORDINAL) for _, digits in numbers)
