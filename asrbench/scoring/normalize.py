"""Text normalisers: `english` (Whisper's), `basic` (for any script) and `none`."""

import multiprocessing
import os
import re
import sys
import threading
import unicodedata
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, lru_cache
from typing import Literal

from asrbench.data.languages import plainly_not_english, primary_language
from asrbench.errors import InputError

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
_WORTH_A_POOL = 5000
_CHUNK = 50_000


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
    name = resolve(name, language)
    texts = list(texts)
    distinct = list(dict.fromkeys(texts))
    if name == "none":
        results = [" ".join(unicodedata.normalize("NFC", text).split()) for text in distinct]
    elif name == "basic":
        dotted = primary_language(language) in ("tr", "az")
        results = [_basic(_typed_plainly(text), dotted) for text in distinct]
    else:
        results = _english(distinct)
    return list(map(dict(zip(distinct, results, strict=True)).__getitem__, texts))


def leading_metric(texts: Iterable[str]) -> Literal["wer", "cer"]:
    """`cer` where most of the text is in a script written without spaces."""
    joined = "".join(texts)
    if joined.isascii():
        return "wer"
    # One Han character says about as much as three Latin letters.
    unspaced = len(_UNSPACED_LETTER.findall(joined))
    others = sum(map(str.isalpha, _UNSPACED_LETTER.sub("", joined)))
    return "cer" if 3 * unspaced > others else "wer"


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


_finished: dict[tuple[bool, str, bool], str] = {}


def _english(texts: list[str]) -> list[str]:
    from asrbench.scoring import english

    results = []
    for start in range(0, len(texts), _CHUNK):
        if len(_finished) > 10 * _CHUNK:
            _finished.clear()
        split = [english.split(_typed_plainly(text)) for text in texts[start : start + _CHUNK]]
        stretches = {part for parts in split for part in parts if isinstance(part, tuple)}
        new = [stretch for stretch in stretches if stretch not in _finished]
        if len(new) >= _WORTH_A_POOL and (cores := _cores_to_fork()) > 1:
            with ProcessPoolExecutor(cores, multiprocessing.get_context("fork")) as pool:
                _finished.update(
                    zip(new, pool.map(english.finish, new, chunksize=500), strict=True)
                )
        else:
            _finished.update(zip(new, map(english.finish, new), strict=True))
        for parts in split:
            words = [part if isinstance(part, str) else _finished[part] for part in parts]
            results.append(" ".join(filter(None, words)))
    return results


def _cores_to_fork() -> int:
    """Forking is safe only on Linux with no other threads, and spawning would cost its gain."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), 16)
