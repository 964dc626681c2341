"""Pronunciations for tokens that the dictionary lacks: names, compounds, numbers, symbols.

An aligner needs only a near guess, since the words on either side hold a word in place.
"""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby, islice, product

from num2words import num2words

Lookup = Callable[[str], str | None]

_SOUNDS = dict(
    rule.split(":")
    for rule in """a:AE b:B c:K d:D e:EH f:F g:G h:HH i:IH j:JH k:K l:L m:M n:N o:AA p:P q:K r:R
    s:S t:T u:AH v:V w:W x:K_S y:IY z:Z ai:EY ay:EY au:AO aw:AO ea:IY ee:IY ei:EY ey:IY eu:UW
    ew:UW ie:IY oa:OW oe:OW oi:OY oy:OY oo:UW ou:AW ow:OW ue:UW ar:AA_R er:ER ir:ER or:AO_R ur:ER
    ch:CH ck:K gh:G kn:N ng:NG ph:F qu:K_W sh:SH th:TH wh:W wr:R ce:S_EH ci:S_IH cy:S_IY tch:CH
    dge:JH igh:AY sch:SH tion:SH_AH_N sion:ZH_AH_N ture:CH_ER""".split()  # noqa: SIM905
)
_ENDINGS = dict(
    rule.split(":")
    for rule in """e: a:AH o:OW i:IY h: s:Z es:Z ed:D ce:S ge:JH le:AH_L ly:L_IY ing:IH_NG eth:AH_TH
    est:AH_S_T ness:N_AH_S less:L_AH_S ous:AH_S us:AH_S ia:IY_AH ian:IY_AH_N al:AH_L en:AH_N
    ers:ER_Z ful:F_AH_L able:AH_B_AH_L ment:M_AH_N_T""".split()  # noqa: SIM905
)
_SYMBOLS = {"%": "percent", "&": "and", "+": "plus", "@": "at", "=": "equals", "°": "degrees"}
_CURRENCIES = {"$": "dollars", "£": "pounds", "€": "euros"}
_NUMBER = r"([$£€]?)(\d+(?:,\d{3})*)(?:\.(\d+))?(st|nd|rd|th)?"
_PART = re.compile(rf"{_NUMBER}|[a-z]+(?:'[a-z]+)*|[%&+@=°]")
_MOST_READINGS = 8


def pronunciations(token: str, lookup: Lookup) -> list[str]:
    """The ways to say a token, as ARPAbet phones. There are none for mere punctuation."""
    letters = unicodedata.normalize("NFKD", token.lower().replace("’", "'"))
    letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
    choices = [_say(part, lookup) for part in _PART.finditer(letters)]
    if choices and re.fullmatch(r"\W*(?:[A-Za-z]\.?){2,4}\W*", token) and token.isupper():
        spelt = [lookup(f"{letter}.") or lookup(letter) for letter in letters if letter.isalpha()]
        if not lookup(letters.strip(".,?!;:")):
            choices = [[" ".join(options[0] for options in choices), " ".join(filter(None, spelt))]]
    readings = islice(product(*choices), _MOST_READINGS)
    return list(dict.fromkeys(filter(None, map(" ".join, readings))))


def _say(part: re.Match[str], lookup: Lookup) -> list[str]:
    if part[2] is None:
        word = _SYMBOLS.get(part[0], part[0])
        listed = [lookup(word), *(lookup(f"{word}({n})") for n in range(2, 5))]
        return list(filter(None, listed)) or [guess(word, lookup)]
    return [
        " ".join(lookup(word) or guess(word, lookup) for word in re.findall("[a-z]+", reading))
        for reading in _number_readings(*part.groups())
    ]


def _number_readings(currency: str, whole: str, fraction: str | None, ordinal: str) -> list[str]:
    def one_by_one(digits: str) -> str:
        return " ".join(num2words(int(digit)) for digit in digits)

    digits = whole.replace(",", "")
    readings = []
    with suppress(OverflowError, ValueError):
        if ordinal:
            return [num2words(int(digits), to="ordinal")]
        full = num2words(int(digits))
        readings = [full, full.replace(" and ", " ")]
        if len(whole) == 4:
            readings.append(num2words(int(digits), to="year"))
    readings += [one_by_one(digits), one_by_one(digits).replace("zero", "oh")]
    unit = _CURRENCIES.get(currency, "")
    endings = [unit]
    if fraction:
        endings = [f"point {one_by_one(fraction)} {unit}"]
        if unit and len(fraction) == 2:
            cents = num2words(int(fraction))
            endings = [f"{unit} and {cents} cents", f"{unit} {cents}", cents]
    return list(dict.fromkeys(f"{start} {end}" for start in readings for end in endings))


def guess(word: str, lookup: Lookup) -> str:
    """Spell a word from the fewest pieces, preferring dictionary words to letter rules."""
    word = word.replace("'", "")
    best: list[tuple[float, list[str]]] = [(0.0, [])]
    for stop in range(1, len(word) + 1):
        options = []
        for start in range(max(0, stop - 20), stop):
            piece, (cost, phones) = word[start:stop], best[start]
            if start and stop == len(word) and piece in _ENDINGS:
                options.append((cost + 0.5, phones + re.findall("[A-Z]+", _ENDINGS[piece])))
            elif len(piece) > 3 and (known := lookup(piece)):
                options.append((cost + 1, phones + known.split()))
            elif piece in _SOUNDS:
                options.append((cost + 1, phones + _SOUNDS[piece].split("_")))
        best.append(min(options))
    return " ".join(phone for phone, _ in groupby(best[-1][1]))
