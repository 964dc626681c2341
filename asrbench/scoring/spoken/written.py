"""Digits and symbols as words, with the other ways in which each may be read aloud."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain, pairwise, product

from babel import Locale, localedata

from asrbench.data.languages import primary_language
from asrbench.scoring import english
from asrbench.scoring.spoken.letters import HANGUL, UNSPACED, fold, split, units
from asrbench.scoring.spoken.numerals import ORDINAL, numerals
from asrbench.scoring.spoken.vocabulary import Words, vocabulary

#: In a reading, parts two numbers that are not one string of digits: 4.50 is never 450.
PAUSE = ""
_SYMBOL = re.compile(r"[\d$€£¥₹₽₩%&+=×@§]|\w[./]\w|\bmm\b")
_CLITIC = re.compile(r" (?=(?:'(?:s|t|re|ve|ll|d|m)|n't)\b(?!'))")
_SIGN = r"(?:\b(?:us|r))?\$|[€£¥₹₽₩]|\b(?:usd|eur|gbp)\b"
_NEXT_WORD = re.compile(r" ?([^\W\d]+)")
_IN_RANGE = re.compile(rf"(?: ?[^\W\d]* | ?- ?)(?:{_SIGN})")
_EUROS_AND_CENTS = re.compile(r"(?<![\d.,€])(\d+)€(\d\d)(?![\d.,€])")
_CODES = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£"}
_ENDS = rf"(?![^\W\d{UNSPACED}{HANGUL}])"
_PLAIN_FORMS = {"money": "{a} {unit} {b}", "time": "{h} {m}", "time 0": "{h}"}
_PLAIN_FORMS |= {"date": "{d} {month} {y}|{d}º {month} {y}"}
#: From this length, digits are a code to be read in any groups, and not an amount.
_CODE_LENGTH = 7


@dataclass
class Text:
    """A normalised text, with what its words alone do not say."""

    words: list[str]
    #: Other ways to say `words[start:end]`, as (start, end, words).
    readings: list[tuple[int, int, Words]] = field(default_factory=list)
    #: The places of digits that continue a written number.
    glued: set[int] = field(default_factory=set)
    #: The places that those readings cover.
    ambiguous: set[int] = field(default_factory=set)


class Reader(dict[str, str | None]):
    """Reads the texts of one language. Indexing it gives a token's normal form, if it is plain."""

    def __init__(self, tag: str) -> None:
        self.language = primary_language(tag)
        self.vocabulary = words = vocabulary(self.language)
        self._spellings = english.spellings() if self.language == "en" else {}
        region = tag.replace("-", "_")
        locale = Locale.parse(region) if localedata.exists(region) else words.locale
        self._month_first = locale.date_formats["short"].pattern.startswith("M")
        self._point = "," if locale.number_symbols["latn"]["decimal"] == "," else "."
        group = re.escape("." if self._point == "," else ",")
        group += "'" if self.language == "en" else "' "
        self._grouped = re.compile(rf"[1-9]\d{{0,2}}(?:(?:,\d\d)*[{group}]\d{{3}})+(?!\d)")
        number = rf"(?:{self._grouped.pattern}|\d+)(?:[.,]\d+)?|(?<![\w.])\.\d+"
        self._signs = {
            name: sign
            for sign in "₩₽₹¥£€$"
            for name in words.symbols.get(sign, "").split("|")
            if name and not re.match(f"[{UNSPACED}{HANGUL}]", name)
        }
        named = "|".join(map(re.escape, self._signs)) or "(?!)"
        clock = r"(?:[01]?\d|2[0-4])"
        hour_mark = " ?h ?" if self.language in ("fr", "pt") else ":"
        self._pattern = re.compile(
            rf"(?P<date>\d{{4}}(?P<s>[-/.])\d\d?(?P=s)\d\d?(?!\d)(?![-/.]\d)"
            rf"|\d\d?(?P<t>[-/.])\d\d?(?P=t)(?:19|20)\d\d(?!\d)|\d\d?/\d\d?/\d\d(?!\d))"
            rf"|(?P<code>(?:\(\d{{3}}\) ?)?\d{{3}}-\d{{4}}(?![\d-])|\d+(?:-\d+){{2,}})"
            rf"|(?P<time>{clock}(?::|{hour_mark}|\.(?=\d\d ?(?:[ap]\.? ?m|uhr|uur)\b))[0-5]\d"
            rf"(?!:?\d)(?: (?:uhr|uur)\b)?)"
            rf"|(?P<dotted>(?!{self._grouped.pattern}(?!\.\d))\d+(?:\.\d+){{2,}})"
            rf"|(?P<fraction>\d{{1,3}}/\d{{1,3}}(?![\d/]))"
            rf"|(?P<decade>{'(?:[12][0-9])?[0-9]0' if self.language == 'en' else '(?!)'})'?s\b"
            rf"|(?P<ordinal>\d+)(?:{words.ordinal_suffix or '(?!)'})\b(?!')"
            rf"|(?P<minus>(?<![^\s(:={UNSPACED}])-(?=\d|{_SIGN}))?"
            rf"(?:(?P<before>{_SIGN}) ?)?(?P<amount>{number})"
            rf"(?: ?(?P<unit>%|°(?: ?[cf]{_ENDS})?|¢)|(?(before)(?!)| ?(?P<after>{_SIGN})(?!\d))"
            rf"|(?<=[.,]\d\d) (?P<named>{named})\b)?"
            rf"|(?P<symbol>{_SIGN}|[%&+×§]|(?<!=)=(?!=)|@(?= ?\w)|#(?=\d))"
            rf"|(?P<joint>(?<=\w)[./](?=\w)|(?<=\d)'(?=\d)|(?<=[\d%])-(?=\d|{_SIGN}))"
        )

    def __missing__(self, token: str) -> str | None:
        self[token] = normal = None if _SYMBOL.search(token) else " ".join(self._plain(token))
        return normal

    def normalize(self, text: str) -> str:
        folded = self._folded(text)
        words = list(map(self.__getitem__, folded.split()))
        if None in words:
            return " ".join(self._scan(folded, by_unit=False).words)
        return " ".join(filter(None, words))

    def read(self, text: str, words: list[str], by_unit: bool) -> Text:
        """A raw text's readings. `words` are `normalize`'s, or with `by_unit` their `units`."""
        folded = self._folded(text)
        if None in map(self.__getitem__, folded.split()):
            return self._scan(folded, by_unit)
        return Text(words)

    def _folded(self, text: str) -> str:
        folded = fold(text, self.language)
        return _CLITIC.sub("", folded) if self.language == "en" and "'" in folded else folded

    def _plain(self, token: str, previous: str = "") -> list[str]:
        words = split(token, self.language)
        if words[:1] == ["mm"] and previous and numerals(self.language)[previous]:
            return words  # millimetres, and no filler
        return [self._respelt(word) for word in words if word not in self.vocabulary.fillers]

    def _respelt(self, word: str) -> str:
        stem, apostrophe, ending = word.partition("'")
        return self._spellings.get(stem, stem) + apostrophe + ending

    def _scan(self, folded: str, by_unit: bool) -> Text:
        text, at, folded = Text([]), 0, _EUROS_AND_CENTS.sub(r"\1,\2€", folded)
        words = text.words

        def cut(said: Words) -> Words:
            return tuple(u for word in said for u in units(word) or [word]) if by_unit else said

        def add_plain(piece: str) -> None:
            for token in piece.split():
                normal = self[token]
                if normal is None:
                    normal = " ".join(self._plain(token, words[-1] if words else ""))
                words.extend(units(normal) if by_unit else normal.split())

        while match := self._pattern.search(folded, at):
            add_plain(folded[at : match.start()])
            at, start = match.end(), len(words)
            if joint := match["joint"]:
                meanings = self._form("range") if joint == "-" else self._said(joint)
                text.readings += [(start, start, cut(said)) for said in meanings]
                text.ambiguous.add(start)
                continue
            scale, at = self._after_money(folded, at) if match["before"] else ((), at)
            first, *others = map(cut, self._readings(match, scale))
            words.extend(filter(None, first))
            text.readings += [(start, len(words), said) for said in others if said != first]
            digits = match["amount"] or ""
            if digits.isdecimal() and len(digits) < _CODE_LENGTH and digits[0] != "0":
                places = [n for n in range(start, len(words)) if words[n].isdecimal()]
                text.glued.update(places[1:])
        add_plain(folded[at:])
        text.ambiguous.update(*(range(start, end) for start, end, _ in text.readings))
        return text

    def _readings(self, match: re.Match[str], scale: Words) -> list[Words]:
        """The ways to say what was matched. The first is the one whose words are counted."""
        groups = re.findall(r"\d+", match[0])
        if match["date"] and (dates := self._date(groups)):
            return [*dates, _paused([*chain(*map(_digits, groups))])]
        if match["date"] or match["code"]:
            return [tuple("".join(groups))]
        if match["time"]:
            return self._time(*groups)
        if match["dotted"]:
            between = [*self._points, (PAUSE,)]
            return [
                tuple(chain(*((*mark, *_digits(group)) for group in groups)))[len(mark) :]
                for mark in between
            ]
        if match["fraction"]:
            return self._fraction(*groups)
        if match["decade"]:
            return [self._decade(groups[0])]
        if match["ordinal"]:
            return [(match[0].replace(".", "").replace("-", ""),), (groups[0] + ORDINAL,)]
        if match["symbol"]:
            return self._said(match[0])
        said = self._amount(match, scale)
        if match["minus"]:
            return [(*minus, *rest) for minus in self._said("-") for rest in said]
        dotted = match.string.startswith(".", match.end()) and not self.vocabulary.ordinal_suffix
        if match[0].isdecimal() and (dotted or self.vocabulary.bare_ordinals):
            said.append((match[0] + ORDINAL,))
        return said

    def _amount(self, match: re.Match[str], scale: Words) -> list[Words]:
        grouped = self._grouped.match(amount := match["amount"])
        whole = grouped[0] if grouped else re.split("[.,]", amount)[0]
        decimals = amount[len(whole) + 1 :]
        whole = re.sub(r"\D", "", whole)
        said = self._decimal((whole,) if grouped else _digits(whole), decimals)
        if sign := match["before"] or match["after"] or self._signs.get(match["named"]):
            said = [(*amount, *scale) for amount in said]
            money = self._money(sign, said, whole, "" if scale else decimals)
            # The currency of "$5 to $10" may be said once.
            return money + said if _IN_RANGE.match(match.string, match.end()) else money
        if unit := match["unit"]:
            said = self._measure(unit.replace(" ", ""), said)
            # The degree sign is often typed for the º of an ordinal.
            typed = unit == "°" and re.fullmatch(self.vocabulary.ordinal_suffix, "o")
            return [*said, (whole + ORDINAL,)] if typed and whole else said
        if len(decimals) == 2 and len(whole) in (1, 2, 3):  # a price or a time, as in "nine thirty"
            said.append((whole, PAUSE, *_digits(decimals)))
            said += [(whole,), (whole, "o'clock")] if decimals == "00" else []
        return said

    def _decimal(self, whole: Words, decimals: str) -> list[Words]:
        if not decimals:
            return [whole]
        wholes = [whole] if whole not in ((), ("0",)) else [whole, ("0",), ()]
        said = [(*a, *point, *decimals) for a in wholes for point in self._points]
        said += self._form("decimal", a=[whole], b=[(str(int(decimals[:9])),)])[
            # Tenths, then hundredths.
            {1: slice(3), 2: slice(3, None)}.get(len(decimals), slice(0))
        ]
        return said + (self._form("x.5", a=[whole]) if decimals == "5" and whole else [])

    def _money(self, sign: str, amounts: list[Words], whole: str, cents: str) -> list[Words]:
        sign = sign if sign in self.vocabulary.symbols else _CODES.get(sign, sign)
        names = self._said(sign)
        if amounts == [("1",)]:
            names = [*names[1:2], *names]
            amounts = amounts + [(article,) for article in self.vocabulary.articles]
        plain = [(*amount, *name) for amount in amounts for name in names]
        if len(cents) != 2:
            return plain
        a, b = [(whole or "0",)], [(str(int(cents)),), tuple(cents)]
        if cents == "00":
            return [(*a[0], *name) for name in names] + plain
        coins = self._said(f"{sign}¢" if f"{sign}¢" in self.vocabulary.symbols else "¢")
        tenths = [(cents[0],)] if cents[1] == "0" else []
        said = self._form("money", a=a, b=b, unit=names, cent=coins, t=tenths)
        alone = [] if int(whole or 0) else [(*b[0], *coin) for coin in coins]
        return alone + [_paused([*words], 1) for words in said] + plain

    def _measure(self, unit: str, amounts: list[Words]) -> list[Words]:
        if unit == "¢" or (unit == "°" and unit in self.vocabulary.symbols):
            return [(*amount, *name) for amount in amounts for name in self._said(unit)]
        form, cldr = {
            "%": ("percent", "concentr-percent"),
            "°": ("degrees", "angle-degree"),
            "°c": ("celsius", "temperature-celsius"),
            "°f": ("fahrenheit", "temperature-fahrenheit"),
        }[unit]
        named = self._fill("|".join(self.vocabulary.unit_names(cldr)), n=amounts)
        said = self._form(form, n=amounts) + [words for words in named if words not in amounts]
        if unit in ("°c", "°f"):
            said += [(*words, unit[1]) for words in self._measure("°", amounts)]
        return said or [(*amount, unit) for amount in amounts]

    def _time(self, hour: str, minute: str) -> list[Words]:
        h, m = int(hour), int(minute)
        minutes = [(str(m),), tuple(minute)][:: -1 if self.language == "en" else 1]
        slots = {
            "h": [(str(h),), _digits(hour)],
            "m": minutes if m < 10 else [(minute,)],
            "H": [(str(h % 12 + 1),), (str(h + 1),)],
            "M": [(str(60 - m),)],
        }
        said = self._form("time", **slots) if m else []
        return [*said, *self._form(f"time {m}", **slots), (*_digits(hour), *_digits(minute))]

    def _date(self, groups: list[str]) -> list[Words]:
        if len(groups[0]) == 4:
            year, month, day = groups
        else:
            day, month, year = groups
            if int(month) > 12 or (self._month_first and int(day) <= 12):
                day, month = month, day
        if not (1 <= int(month) <= 12 and 1 <= int(day) <= 31):
            return []
        slots = {"d": [(str(int(day)),)], "n": [(str(int(month)),)], "y": [(year,)]}
        return self._form("date", month=self.vocabulary.months[int(month) - 1], **slots)

    def _fraction(self, above: str, below: str) -> list[Words]:
        said = self._form(f"{above}/{below}") + self._form("fraction", a=[(above,)], b=[(below,)])
        if parts := numerals(self.language).spell(below + ORDINAL):
            said += [(above, PAUSE, below + ORDINAL), (above, *parts[:-1], parts[-1] + "s")]
        return [*said, (above, "/", below), (above, PAUSE, below)]

    def _decade(self, digits: str) -> Words:
        century, decade = digits[:-2], digits[-2:]
        if decade == "00":
            return ("2", "thousands") if century == "20" else (century or "1", "hundreds")
        plural = numerals("en").spell(decade)[0].replace("ty", "tie") + "s"
        return (century, plural) if century else (plural,)

    def _after_money(self, folded: str, at: int) -> tuple[Words, int]:
        """The scale of "$5m" or "$5 million", if any, and its end. "$5 dollars" says it once."""
        scale: Words = ()
        if found := _NEXT_WORD.match(folded, at):
            meanings = [(found[1],), *self.vocabulary.units.get((found[1],), [])]
            is_scale = numerals(self.language).is_scale
            scale = next((said for said in meanings if said and is_scale(said[0])), ())
            at = found.end() if scale else at
        found = _NEXT_WORD.match(folded, at)
        return scale, found.end() if found and found[1] in self._signs else at

    @property
    def _points(self) -> list[Words]:
        return [(point,) for point in self.vocabulary.point]

    def _said(self, symbol: str) -> list[Words]:
        if symbol == "%":
            return self._measure("%", [()])
        names = self.vocabulary.symbols.get(_CODES.get(symbol, symbol))
        return self._fill(names) if names else [(symbol,)]

    def _form(self, name: str, **slots: Sequence[Words]) -> list[Words]:
        forms = self.vocabulary.forms.get(name) or _PLAIN_FORMS.get(name)
        return self._fill(forms, **slots) if forms else []

    def _fill(self, forms: str, **slots: Sequence[Words]) -> list[Words]:
        """Each of the forms, with each choice of words in each of its slots."""

        def choices(form: str) -> Iterator[list[Words]]:
            for literal, slot, ordinal in _parts(form, self.language):
                yield [literal]
                if slot:
                    yield [
                        (said[0] + ORDINAL,) if ordinal else said
                        for said in slots[slot][: 1 if ordinal else None]
                    ]

        filled = (chain(*choice) for form in forms.split("|") for choice in product(*choices(form)))
        return [*dict.fromkeys(map(tuple, filled))]


@cache
def reader(tag: str) -> Reader:
    return Reader(tag)


@lru_cache(maxsize=4096)
def _parts(form: str, language: str) -> list[tuple[Words, str, str]]:
    found = re.findall(rf"([^{{]*)(?:\{{(\w+)\}}({ORDINAL}?))?", form)
    return [(vocabulary(language).words(literal), *slot) for literal, *slot in found]  # type: ignore[misc]


def _digits(digits: str) -> Words:
    """An amount is one word. A code, which is long or starts with 0, is a word for each digit."""
    is_code = digits.startswith("0") or (len(digits) > 4 and not digits.endswith("000"))
    return tuple(digits) if is_code or not digits else (digits,)


def _paused(words: list[str], most: int | None = None) -> Words:
    """With a pause between the first `most` words and any number that follows."""
    places = [n for n, pair in enumerate(pairwise(words), 1) if "".join(pair).isdecimal()]
    for place in reversed([n for n in places if most is None or n <= most]):
        words.insert(place, PAUSE)
    return tuple(words)
