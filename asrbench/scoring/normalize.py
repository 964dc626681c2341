"""The normalisers, by name: what each makes of a text, and how it aligns two."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain
from typing import Literal

from asrbench.data.languages import plainly_not_english, primary_language
from asrbench.data.spec import NORMALIZERS
from asrbench.errors import InputError
from asrbench.scoring.cores import in_pieces
from asrbench.scoring.spoken.letters import HANGUL, UNSPACED

#: What `auto` means in a new run. In version 1 it was `english` for English, and else `basic`.
AUTO_VERSION = 2
_CHARACTER_LED = re.compile(f"[{UNSPACED}{HANGUL}]")
_SCRIPTS = {"ko": f"[{HANGUL}]", "ja": "[\u3040-\u30ff]", "zh": "[\u3400-\u9fff]"}
# What editors put in unasked: curly apostrophes, soft hyphens, direction and byte-order marks.
_TYPOGRAPHY = str.maketrans("‘’\u200b", "'' ", "\u00ad\u200e\u200f\u2060\ufeff")
_BRACKET = re.compile(r"[<\[(]")


@dataclass(frozen=True)
class Normalizer:
    """One of `NORMALIZERS` other than `auto`, for one language."""

    name: str
    language: str

    def __call__(self, texts: Sequence[str]) -> list[str]:
        """Each text as words separated by single spaces, with its accents composed."""
        language = primary_language(self.language)
        if self.name == "none":
            return [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
        if self.name == "basic":
            return [_basic(_typed_plainly(text), language in ("tr", "az")) for text in texts]
        if self.name == "english":
            from asrbench.scoring import english

            return [english.normalize(_typed_plainly(text)) for text in texts]
        if self.name == "leaderboard":
            from asrbench.scoring import leaderboard

            return [leaderboard.normalize(text, language) for text in texts]
        from asrbench.scoring.spoken.written import reader

        return list(map(reader(self.language).normalize, texts))

    def each(self, texts: Sequence[str]) -> list[str]:
        """The same, once for each distinct text, on every core."""
        distinct = list(dict.fromkeys(texts))
        self(["one"])  # so that forked processes start with the library loaded
        results = chain.from_iterable(in_pieces(self, distinct))
        return list(map(dict(zip(distinct, results, strict=True)).__getitem__, texts))


def choose(
    name: str, language: str, references: Sequence[str] = (), auto_version: int = AUTO_VERSION
) -> Normalizer:
    """The normaliser that a name stands for. English is only a default, so references count."""
    if name not in NORMALIZERS and ".py:" not in name:
        choices = f"{', '.join(NORMALIZERS)}, or ./file.py:function"
        raise InputError(f"there is no normalizer {name!r}. Choose from: {choices}")
    is_english = primary_language(language) == "en"
    mislabelled = is_english and plainly_not_english(references)
    if name == "auto" and auto_version == 1:
        name = "english" if is_english and not mislabelled else "basic"
    elif name in ("auto", "spoken"):
        name, language = "spoken", _by_script(references) if mislabelled else language
    return Normalizer(name, language)


def normalize(texts: Iterable[str], name: str, language: str) -> list[str]:
    return choose(name, language).each(list(texts))


def leading_metric(texts: Iterable[str]) -> Literal["wer", "cer"]:
    """`cer` where most of the text is Korean, or in a script written without spaces."""
    joined = "".join(texts)
    if joined.isascii():
        return "wer"
    # One Han character says about as much as three Latin letters.
    rest, characters = _CHARACTER_LED.subn("", joined)
    return "cer" if 3 * characters > sum(map(str.isalpha, rest)) else "wer"


def _by_script(texts: Sequence[str]) -> str:
    """The language whose script this is, or `und` for an undetermined one."""
    joined = "".join(texts)
    found = (tag for tag, script in _SCRIPTS.items() if re.search(script, joined))
    return next(found, "und") if leading_metric(texts) == "cer" else "und"


def _typed_plainly(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY))


def _basic(text: str, dotted_i: bool) -> str:
    if dotted_i:
        text = text.replace("İ", "i").replace("I", "ı")
    pieces = [text] if _BRACKET.search(text) else text.split()
    return " ".join(filter(None, map(_basic_piece, pieces)))


@lru_cache(maxsize=1 << 18)
def _basic_piece(piece: str) -> str:
    return " ".join(_basic_library()(piece).split())


@cache
def _basic_library():  # type: ignore[no-untyped-def]
    from whisper_normalizer.basic import BasicTextNormalizer

    return BasicTextNormalizer(preserve_marks=True)
