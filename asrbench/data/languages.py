"""Language tags. Manifests write `English`, `eng` or `en_us` where engines expect `en`."""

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


@lru_cache(maxsize=1024)
def language_tag(typed: str) -> str:
    """A tag such as `en` or `pt-BR`."""
    primary, *rest = typed.strip().lower().replace("_", "-").split("-")
    subtags = [part.upper() if len(part) == 2 else part.title() for part in rest]
    return "-".join([_CODES.get(primary, primary), *subtags])


def primary_language(typed: str) -> str:
    """The tag without its region: `en` for `en-GB`."""
    return language_tag(typed).partition("-")[0]
