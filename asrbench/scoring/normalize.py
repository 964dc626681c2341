"""Text normalisers: `english` (Whisper's), `basic` (for any script) and `none`."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from itertools import chain
from typing import Literal

from asrbench.data.languages import plainly_not_english, primary_language
from asrbench.errors import InputError
from asrbench.scoring.cores import in_pieces

NAMES = ("auto", "english", "basic", "none")
UNSPACED = (
    "\u0e00-\u0eff\u0f00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u3005\u3040-\u30ff\uff66-\uff9f"  # kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
)
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
# What editors put in unasked: curly apostrophes, soft hyphens, direction and byte-order marks.
_TYPOGRAPHY = str.maketrans("‘’\u200b", "'' ", "\u00ad\u200e\u200f\u2060\ufeff")
_BRACKET = re.compile(r"[<\[(]")

Normalizer = Callable[[Sequence[str]], list[str]]


def resolve(name: str, language: str, references: Iterable[str] = ()) -> str:
    """The normaliser that `auto` stands for. English is only a default, so references count."""
    if name not in NAMES:
        raise InputError(f"there is no normalizer {name!r}. Choose from: {', '.join(NAMES)}")
    if name != "auto":
        return name
    is_english = primary_language(language) == "en" and not plainly_not_english(references)
    return "english" if is_english else "basic"


def normalize(texts: Iterable[str], name: str, language: str) -> list[str]:
    """Each text as words separated by single spaces, with its accents composed."""
    texts = list(texts)
    distinct = list(dict.fromkeys(texts))
    results = chain.from_iterable(in_pieces(normalizer(name, language), distinct))
    return list(map(dict(zip(distinct, results, strict=True)).__getitem__, texts))


def normalizer(name: str, language: str) -> Normalizer:
    """One that can be sent to a forked process, which then starts with the library loaded."""
    work = partial(_normalize, resolve(name, language), language)
    work(["one"])
    return work


def leading_metric(texts: Iterable[str]) -> Literal["wer", "cer"]:
    """`cer` where most of the text is in a script written without spaces."""
    joined = "".join(texts)
    if joined.isascii():
        return "wer"
    # One Han character says about as much as three Latin letters.
    unspaced = len(_UNSPACED_LETTER.findall(joined))
    others = sum(map(str.isalpha, _UNSPACED_LETTER.sub("", joined)))
    return "cer" if 3 * unspaced > others else "wer"


def _normalize(name: str, language: str, texts: Sequence[str]) -> list[str]:
    if name == "none":
        return [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
    if name == "basic":
        dotted = primary_language(language) in ("tr", "az")
        return [_basic(_typed_plainly(text), dotted) for text in texts]
    return _english(texts)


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


def _english(texts: Sequence[str]) -> list[str]:
    from asrbench.scoring import english

    return [english.normalize(_typed_plainly(text)) for text in texts]
