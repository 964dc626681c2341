"""Language tags. Manifests write `English`, `eng` or `en_us` where engines expect `en`."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8})*")
# CLDR keeps these apart, yet engines use either for Norwegian.
_NORWEGIAN = {"nb": "no", "nn": "no", "no": "nb"}
_OTHER_LETTER = re.compile(r"[^\W\x00-\x7f]")
_OTHER_SCRIPT = re.compile(r"[^\W\x00-\u036f\u1e00-\u1eff]")


@lru_cache(maxsize=1024)
def language_tag(typed: str) -> str:
    """A tag such as `en` or `pt-BR`, from a code or a name. Anything else is only lowered."""
    plain = typed.strip().lower().replace("_", "-")
    primary, *rest = plain.split("-")
    if not _TAG.fullmatch(plain):
        return _named(plain) or plain
    subtags = [part.upper() if len(part) == 2 else part.title() for part in rest]
    return "-".join([primary if len(primary) == 2 else _standard(primary), *subtags])


def primary_language(typed: str) -> str:
    """The tag without its region: `en` for `en-GB`."""
    return language_tag(typed).partition("-")[0]


def is_language(typed: str) -> bool:
    return bool(_TAG.fullmatch(primary_language(typed)))


def engine_language(tag: str, known: Iterable[str]) -> str | None:
    """The code among an engine's own for a language, or None if it has none.

    Codes of any kind match: `nb-NO` finds `no`, `fil` finds `tl`, `de` finds `deu` and `fr-FR`
    finds `fr`. Of several, the nearest in script and region wins. A related language never does.
    """
    return _engine_language(language_tag(tag), tuple(known))


@lru_cache(maxsize=256)
def _engine_language(tag: str, known: tuple[str, ...]) -> str | None:
    if tag in known:
        return tag
    wanted = _standard(primary_language(tag))
    for language in (wanted, _NORWEGIAN.get(wanted)):
        if codes := [code for code in known if _standard(_first_part(code)) == language]:
            return min(codes, key=lambda code: (_distance(tag, code), len(code)))
    return None


def _first_part(code: str) -> str:
    return re.split("[-_]", code.lower())[0]


def _distance(tag: str, code: str) -> int:
    import langcodes

    return (
        langcodes.tag_distance(tag, code) if all(map(langcodes.tag_is_valid, (tag, code))) else 99
    )


def _standard(code: str) -> str:
    """A language's one code: `de` for `ger`, `zh` for `cmn`, `jv` for `jw`."""
    import langcodes

    if not _TAG.fullmatch(code):
        return code
    return langcodes.standardize_tag(code, macro=True).partition("-")[0]


def _named(name: str) -> str | None:
    import langcodes

    try:
        return langcodes.standardize_tag(langcodes.find(name, "en"), macro=True)
    except LookupError:
        return None


def plainly_not_english(texts: Iterable[str]) -> bool:
    """Whether references are mostly in another script, or far too full of accents."""
    joined = " ".join(texts)
    if joined.isascii():
        return False
    words = unicodedata.normalize("NFC", joined).split()
    marked = [word for word in words if not word.isascii() and _OTHER_LETTER.search(word)]
    other_script = sum(len(word) for word in marked if _OTHER_SCRIPT.search(word))
    # English has an accent in about one word of a thousand; German, in one of twelve.
    accented = len(set(marked)) >= 10 and len(marked) > 0.03 * len(words)
    return accented or 2 * other_script > sum(map(len, words))
