"""Numbers in words. Their spellings, in every gender and case, come from CLDR and num2words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import accumulate, product, takewhile
from typing import Literal, NamedTuple

from num2words import CONVERTER_CLASSES, num2words
from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from asrbench.scoring.spoken.letters import fold, split, units
from asrbench.scoring.spoken.vocabulary import vocabulary

#: Follows the digits of an ordinal: "3º" is third.
ORDINAL = "º"
_MOST_WORDS = 32
_SMALL = [*range(100), *range(100, 1000, 100)]
#: What a number is the sum of so far. Each value comes with the bound on what may follow it.
_Sum = tuple[tuple[int, int], ...]


class _Piece(NamedTuple):
    kind: Literal["cardinal", "ordinal", "scale", "link", "article"]
    value: int
    #: The places inside it where a space may stand.
    gaps: frozenset[int] = frozenset()


class Numerals(dict[str, bool]):
    """The number words of a language. Indexing it says whether a word is a number."""

    def __init__(self, language: str) -> None:
        self.language, self._words = language, vocabulary(language)
        self._pieces: dict[str, set[_Piece]] = {}
        self._parts = set(self._words.point)
        self._known = lru_cache(1 << 14)(self._read)
        self.spell = lru_cache(1 << 14)(self._spell)
        known = RbnfEngine.get_supported_languages()
        names = [name for name in known if name.partition("_")[0] == language]
        self._engines = [RbnfEngine.for_language(name) for name in sorted(names)]
        for engine in self._engines:
            for name, rules in engine.rulesets.items():
                if not rules.is_private and re.match("spellout-(card|ord|numbering$)", name):
                    self._learn(engine, name)
        if language in CONVERTER_CLASSES and language != "en":
            self._learn_from_num2words()
        for phrase, value in self._words.numbers.items():
            self._add(phrase.split(), "scale" if value >= 100 else "cardinal", value)
        for word in self._words.links:
            self._add([word], "link", 0)
        for word in self._words.articles:
            self._add([word], "article", 1)
        self._prefixes = {key[:end] for key in self._pieces for end in range(1, len(key) + 1)}

    def __missing__(self, word: str) -> bool:
        self[word] = found = any(map(str.isdigit, word)) or bool(self._read((word,)))
        return found

    def is_scale(self, word: str) -> bool:
        return any(piece.kind == "scale" for piece in self._pieces.get(word, ()))

    def read(self, words: Sequence[str], start: int) -> list[tuple[int, str]]:
        """Each number in words that begins at `start`, as its end and its digits."""
        window = tuple(takewhile(self._may_be_inside, words[start : start + _MOST_WORDS]))
        return [(start + end, digits) for end, digits in self._known(window)] if window else []

    def _may_be_inside(self, word: str) -> bool:
        return word in self._parts or self[word]

    def _read(self, window: tuple[str, ...]) -> list[tuple[int, str]]:
        first = window[0]
        if not (first[:2] in self._prefixes or first[:1] in self._pieces or first.isdecimal()):
            return []
        ends = {place: n for n, place in enumerate(accumulate(map(len, window)), 1)}
        whole = {*self._parse("".join(window), ends, 0, ())}
        scaled = {found for end, digits in whole for found in self._scaled(window, end, digits)}
        written = (1, first)
        return sorted((whole | scaled) - {written})

    def _spell(self, digits: str) -> tuple[str, ...]:
        """The usual words for a number, or none if the language's are not known."""
        number = digits.removesuffix(ORDINAL)
        if not self._engines or len(number) > 15 or (number[0] == "0" and len(number) > 1):
            return ()
        engine = self._engines[0]
        wanted = "spellout-numbering" if number == digits else "spellout-ordinal"
        names = sorted((name for name in engine.rulesets if name.startswith(wanted)), key=len)
        text = _spelt(engine, names[0], int(number)) if names else ""
        return tuple(units(" ".join(split(fold(text, self.language), self.language))))

    def _learn(self, engine: RbnfEngine, rules: str) -> None:
        def parts(number: int) -> list[str]:
            text = fold(_spelt(engine, rules, number).replace("\xad", " "), self.language)
            return units(" ".join(split(text, self.language)))

        if "ordinal" in rules:
            for number in (*_SMALL[1:], 1000, 2000, 10**6):
                self._add(parts(number), "ordinal", number)
            return
        for number in _SMALL:
            self._add(parts(number), "cardinal", number)
        for scale in (10**power for power in range(1, 13)):
            for times in (1, 2, 5) if scale > 10 else (2,):
                spelt = parts(times * scale)
                before = {piece.value for piece in self._pieces.get("".join(spelt[:-1]), ())}
                if times in before or (times == 1 and len(spelt) == 1):
                    self._add(spelt[-1:], "scale", scale)

    def _learn_from_num2words(self) -> None:
        """It has spellings and ordinals that CLDR lacks."""
        for kind, number in product(("cardinal", "ordinal"), _SMALL[1:]):
            with suppress(NotImplementedError, KeyError):
                words = units(
                    " ".join(self._words.words(num2words(number, False, self.language, kind)))
                )
                self._add(words, kind, number)
                stems = [re.sub("(y|i|ий|ій)$", "", word) for word in words]
                for ending in self._words.ordinal_endings if kind == "ordinal" else ():
                    self._add([stem + ending for stem in stems], kind, number)
                    self._add([*words[:-1], stems[-1] + ending], kind, number)

    def _add(self, parts: list[str], kind: str, value: int) -> None:
        if (key := "".join(parts)) and not re.search(r"\d", key):
            piece = _Piece(kind, value, frozenset(accumulate(map(len, parts))))  # type: ignore[arg-type]
            self._parts.update(parts)
            bare = unicodedata.normalize("NFD", key).encode("ascii", "ignore").decode()
            for spelling in {key, bare} if len(bare) == len(key) > 5 else {key}:
                self._pieces.setdefault(spelling, set()).add(piece)
            if self.language == "it" and key.endswith("é"):  # the accent goes inside a word
                self._pieces.setdefault(bare, set()).add(piece)

    def _pieces_at(self, text: str, ends: dict[int, int], at: int) -> Iterator[tuple[int, _Piece]]:
        if at == 0 or at in ends:
            end = min((place for place in ends if place > at), default=at)
            if text[at:end].isdecimal() and text[at] != "0" and end - at <= 6:
                yield end, _Piece("cardinal", int(text[at:end]))
        end, spaces = at + 1, set[int]()
        while end <= len(text) and text[at:end] in self._prefixes:
            for piece in self._pieces.get(text[at:end], ()):
                if spaces <= piece.gaps:
                    yield end, piece
            if end in ends:
                spaces = spaces | {end - at}
            end += 1

    def _parse(
        self, text: str, ends: dict[int, int], at: int, terms: _Sum, after: str = ""
    ) -> Iterator[tuple[int, str]]:
        for end, (kind, value, _) in self._pieces_at(text, ends, at):
            if after == "ordinal" and kind != "ordinal":
                continue
            if kind == "link" or kind == "article":
                if after not in ("link", "article") and (
                    terms and terms[-1][1] >= 100 if kind == "link" else not terms
                ):
                    yield from self._parse(text, ends, end, terms, kind)
                continue
            if kind == "scale":
                grown = _multiplied(terms, value)
            elif after == "article" or (terms and not 0 < value < terms[-1][1]):
                grown = None
            else:
                bounds = (100, 10) if kind == "ordinal" else (100,)  # "décimo tercero"
                grown = (*terms, (value, next((b for b in bounds if value % b == 0), 0)))
            if grown is None:
                continue
            total = sum(value for value, _ in grown)
            if end in ends:
                if self._words.elides_last_scale and terms and after != "link" and value < 10:
                    total += value * (terms[-1][1] // 10 - 1)  # 一百五 is 150
                yield ends[end], str(total) + ORDINAL * (kind == "ordinal")
            if total:
                yield from self._parse(text, ends, end, grown, kind)

    def _scaled(self, words: Sequence[str], end: int, whole: str) -> Iterator[tuple[int, str]]:
        """A decimal before a scale: "1 point 5 million" is 1500000."""
        if end + 2 >= len(words) or words[end] not in self._words.point or ORDINAL in whole:
            return
        decimals = ""
        for place, word in enumerate(words[end + 1 :], end + 1):
            pieces = {piece.kind: piece.value for piece in self._pieces.get(word, ())}
            if decimals and pieces.get("scale", 0) >= max(1000, 10 ** len(decimals)):
                yield place + 1, str(int(whole + decimals) * pieces["scale"] // 10 ** len(decimals))
            if "scale" in pieces or not (word.isdecimal() or "cardinal" in pieces):
                return
            decimals += word if word.isdecimal() else str(pieces["cardinal"])


@cache
def numerals(language: str) -> Numerals:
    return Numerals(language)


def _multiplied(terms: _Sum, scale: int) -> _Sum | None:
    """The sum once a word such as "thousand" has multiplied its smaller terms, if it can."""
    kept = tuple(term for term in terms if term[0] >= scale)
    times = sum(value for value, _ in terms[len(kept) :])
    if kept and (times or 1) * scale >= kept[-1][1]:
        return None
    return (*kept, ((times or 1) * scale, scale))


def _spelt(engine: RbnfEngine, rules: str, number: int) -> str:
    with suppress(RbnfError):
        return "".join(engine.iter_format_number(number, ruleset_name=rules))
    return ""
