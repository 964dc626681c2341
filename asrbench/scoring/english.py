"""Whisper's English normaliser, called only for the stretches of text that need it.

Most words pass through it unchanged but for their spelling, whatever stands around them. Such
a plain word also shields its neighbours from each other. So a text is cut at its plain words,
and the library sees only what lies between (numbers, contractions, titles, symbols), with a
stand-in for the plain word on either side. Those stretches repeat, and are normalised once.
"""

import re
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

from whisper_normalizer.english import EnglishTextNormalizer

# The package adds these to OpenAI's rules. With them "the cause" would equal "the because".
_NOT_OPENAIS = (r"\bkinda\b", r"\bsorta\b", r"\bdunno\b", r"\bcause\b")
_MENDED = """archaeology>archeology archaeological>archeological cancellation>cancelation
cancellations>cancelations flyer>flier pummelled>pummeled pummelling>pummeling
snowploughs>snowplows travelogue>travelog travelogues>travelogs"""
_STAND_IN = "qq"
_PLAIN = re.compile(r"([a-z]+)[,.?!;:]?")
# Brackets reach across words, and an apostrophe after a space or a filler joins two.
_REACHES_FAR = re.compile(r"[<\[(]|'(?:(?<![a-z0-9]')|(?<=[hmu][hm]'))")


def openais() -> EnglishTextNormalizer:
    """A normaliser with OpenAI's rules. Its attributes are undocumented, hence its version pin."""
    normalizer = EnglishTextNormalizer()
    for pattern in _NOT_OPENAIS:
        del normalizer.replacers[pattern]
    return normalizer


library = cache(openais)


def spellings() -> dict[str, str]:
    """American spellings by British ones: Whisper's list, with its slips mended."""
    mended = dict(pair.split(">") for pair in _MENDED.split())
    listed = library().standardize_spellings.mapping.items()
    return {a: b for a, b in listed if a.isalpha() and a not in mended.values()} | mended


@cache
def _words_in_rules() -> frozenset[str]:
    rules = " ".join([library().ignore_patterns, *library().replacers]).replace(r"\b", " ")
    numbers = library().standardize_numbers.words
    return frozenset({*re.findall("[a-z]+", rules), *numbers, "and", "a", "half"})


class _Spellings(dict[str, str | None]):
    """A plain word's normal form, and None for any other token."""

    def __missing__(self, token: str) -> str | None:
        spelling = None
        if (match := _PLAIN.fullmatch(token)) and match[1] not in _words_in_rules():
            spelling = library().standardize_spellings(match[1])
        self[token] = spelling
        return spelling


_spellings = _Spellings()


def normalize(text: str) -> str:
    tokens = text.lower().split()
    spelt: list[Any] = list(map(_spellings.__getitem__, tokens))
    if all(spelt):
        return " ".join(spelt)
    if _REACHES_FAR.search(text := " ".join(tokens)):
        return _stretch(False, text, False)
    words: list[str] = []
    start = 0
    for plain, run in groupby(spelt, bool):
        own = list(run)
        end = start + len(own)
        if plain:
            words += own
        elif done := _stretch(start > 0, " ".join(tokens[start:end]), end < len(tokens)):
            words.append(done)
        start = end
    return " ".join(words)


@lru_cache(maxsize=1 << 19)
def _stretch(before: bool, text: str, after: bool) -> str:
    """The library's form of a text, given whether a plain word comes before it and after it."""
    words = library()(f"{_STAND_IN} " * before + text + f" {_STAND_IN}" * after).split()
    return " ".join(words[before : len(words) - after])
