"""Language tags. Manifests write `English`, `eng` or `en_us` where engines expect `en`."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_NAMES = """
ar arabic ara; bn bengali ben; ca catalan cat; cs czech ces; cy welsh cym; da danish dan;
de german deu ger; el greek ell; en english eng; es spanish spa; fa persian farsi fas;
fi finnish fin; fr french fra fre; gu gujarati guj; he hebrew heb; hi hindi hin;
hu hungarian hun; id indonesian ind; it italian ita; ja japanese jpn; kn kannada kan;
ko korean kor; ml malayalam mal; mr marathi mar; nl dutch nld; no norwegian nor; pl polish pol;
pt portuguese por; ro romanian ron; ru russian rus; sv swedish swe; sw swahili swa; ta tamil tam;
te telugu tel; th thai tha; tr turkish tur; uk ukrainian ukr; ur urdu urd; vi vietnamese vie;
yue cantonese; zh chinese mandarin zho cmn
"""
_CODES = {name: entry.split()[0] for entry in _NAMES.split(";") for name in entry.split()}
_OTHER_LETTER = re.compile(r"[^\W\x00-\x7f]")
_OTHER_SCRIPT = re.compile(r"[^\W\x00-\u036f\u1e00-\u1eff]")


@lru_cache(maxsize=1024)
def language_tag(typed: str) -> str:
    """A tag such as `en` or `pt-BR`."""
    primary, *rest = typed.strip().lower().replace("_", "-").split("-")
    subtags = [part.upper() if len(part) == 2 else part.title() for part in rest]
    return "-".join([_CODES.get(primary, primary), *subtags])


def primary_language(typed: str) -> str:
    """The tag without its region: `en` for `en-GB`."""
    return language_tag(typed).partition("-")[0]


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
