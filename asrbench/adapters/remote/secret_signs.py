"""Telling a secret from a setting: by the name that it is given under, and by how it looks."""

import re
from functools import lru_cache
from pathlib import Path

_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")

#: These make a name secret wherever they stand in it,
_STRONG = re.compile(r"apikey|secret|passw(or)?d|passphrase|credential|authori[sz]ation|bearer")
#: and these at its end.
_LAST = re.compile(
    r"(\w*(key|token)|apikeys|auth|authentication|cookies?|creds?|jwt|licen[cs]e|pass|passcode"
    r"|pat|pin|pw|pwd|sas|session|sessionid|sig|signature)"
)
_FILLER = re.compile(r"\d+|id|value|string|b|base")
#: A name that ends so says where a secret is, or how it is sent.
_ABOUT = re.compile(r"env|var|variable|file|path|dir|name|type|scheme|mode|url|uri|endpoint")
#: Such as `pad_token` and `text_key`.
_INNOCENT = re.compile(
    r"pad|unk|bos|eos|sos|blank|mask|sep|cls|start|end|stop|delimiter|silence|lang|language|task"
    r"|per|max|min|first|second|two|single|multi|high|low|text|audio|sort|result|input|output"
)
#: What these hold may look random, and is no secret.
_PUBLIC = re.compile(
    r"revision|commit|sha|md|hash|digest|checksum|model|checkpoint|repo|adapter|class|server|host"
)
_PLAIN_HEADER = re.compile(r"accept.*|content-.*|user-agent|host|connection|expect|.*version", re.I)

_VENDOR = re.compile(
    r"(sk|pk|rk|gsk|xai|nvapi|glpat|xox[a-z]|gh[pousr]|github_pat)[-_](?=.*[\dA-Z])[\w-]{12,}"
    r"|hf_[A-Za-z\d]{20,}|(AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{20,}|ya29\..{12,}|eyJ[\w-]{6,}\..+"
)
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.I)
#: Such as `librispeech960h`, `speech2text`, `20240601T120000` and an address in memory.
_WORDLIKE = re.compile(
    r"[A-Za-z][a-z]*\d{0,4}[a-z]?|\d{1,4}[a-z]+|[A-Z]+\d{0,4}|[a-z]+2[a-z]+\d?[a-z]*|[\dTZ]+"
    r"|0x[\da-f]{1,16}"
)
_FILE = re.compile(r".+\.(?!\d+$)[a-z\d]{1,11}")


def is_secret_name(name: str) -> bool:
    """Whether a field, flag, header or variable of this name holds a secret."""
    words = _words(name)
    if not words or _ABOUT.fullmatch(words[-1]):
        return False
    if _STRONG.search("".join(words)):
        return True
    innocent = len(words) > 1 and _INNOCENT.fullmatch(words[-2])
    return bool(_LAST.fullmatch(words[-1])) and not innocent


def is_public_name(name: str) -> bool:
    return any(map(_PUBLIC.fullmatch, _words(name)[-1:]))


def is_plain_header(name: str) -> bool:
    return _PLAIN_HEADER.fullmatch(name) is not None


def is_path(text: str) -> bool:
    if text.startswith("/"):
        return len(top := text.split("/")[1]) < 100 and Path("/", top).is_dir()
    return text.startswith(("./", "../", "~/"))


def has_vendor_prefix(word: str) -> bool:
    return _VENDOR.fullmatch(word) is not None


def looks_random(word: str, shortest: int = 12) -> bool:
    """Whether a word has `shortest` characters in a row, or scattered ones, that spell nothing."""
    if has_vendor_prefix(word) or _UUID.fullmatch(word):
        return True
    if is_path(word) or _FILE.fullmatch(word):
        return False
    odd = [len(run) for run in re.findall(r"[A-Za-z\d]{5,}", word) if not _is_name(run)]
    scrambled = len(word) >= 20 and len(re.findall(r"[a-z][A-Z]|[A-Z]\d|\d[A-Za-z]", word)) >= 4
    return bool(odd) and (max(odd) >= shortest or (scrambled and word != word.lower()))


def _is_name(run: str) -> bool:
    if _WORDLIKE.fullmatch(run):
        return len(run) < 24 or run.isdigit()
    pieces = _PIECE.findall(run)  # of a name such as Wav2Vec2ForCTC
    lower = [piece for piece in pieces if piece[-1].islower() and piece not in ("v", "Tv")]
    capitalised = all(piece[0].isupper() for piece in lower[run[0].islower() :])
    spoken = all(len(piece) > 2 or piece in ("To", "Of", "Is") for piece in lower) and all(
        re.search("[aeiouy]", piece, re.I) for piece in lower
    )
    short_numbers = not re.search(r"\d{4}", run)
    return len(lower) > 1 and capitalised and spoken and short_numbers


@lru_cache(maxsize=4096)
def _words(name: str) -> list[str]:
    words = [piece.lower() for piece in _PIECE.findall(name)]
    while words and _FILLER.fullmatch(words[-1]):
        words.pop()
    return words
