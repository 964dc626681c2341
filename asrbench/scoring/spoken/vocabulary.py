"""The words that a language has for symbols, units and dates: CLDR's, and `vocabulary.toml`."""

import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.resources import files

from babel import Locale, localedata
from babel.units import format_unit

from asrbench.scoring.spoken.letters import fold, split

Words = tuple[str, ...]


@dataclass
class Vocabulary:
    """`vocabulary.toml` says what each field is."""

    language: str
    fillers: list[str] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    articles: list[str] = field(default_factory=list)
    zeros: list[str] = field(default_factory=list)
    repeats: dict[str, int] = field(default_factory=dict)
    elides_last_scale: bool = False
    ordinal_suffix: str = ""
    ordinal_endings: list[str] = field(default_factory=list)
    bare_ordinals: bool = False
    point: list[str] = field(default_factory=lambda: ["."])
    symbols: dict[str, str] = field(default_factory=dict)
    forms: dict[str, str] = field(default_factory=dict)
    short: dict[str, str] = field(default_factory=dict)
    after_number: dict[str, str] = field(default_factory=dict)
    before_number: dict[str, str] = field(default_factory=dict)

    def words(self, text: str) -> Words:
        return tuple(split(fold(text, self.language), self.language))

    @cached_property
    def locale(self) -> Locale:
        return Locale.parse(self.language if localedata.exists(self.language) else "en")

    @cached_property
    def months(self) -> list[list[Words]]:
        """Each month's names, January's first."""
        names = [self.locale.months[use]["wide"] for use in ("format", "stand-alone")]
        return [[*dict.fromkeys(self.words(n[month]) for n in names)] for month in range(1, 13)]

    def unit_names(self, unit: str, length: str = "long") -> list[str]:
        """CLDR's phrases for a unit, the plural first, with `{n}` for the number."""
        texts = (format_unit(n, unit, length, locale=self.locale) for n in (5, 1, 2, 1.5))  # type: ignore[arg-type]
        return [*dict.fromkeys(re.sub(r"\d([.,]\d)?", "{n}", text, count=1) for text in texts)]

    @cached_property
    def units(self) -> dict[Words, list[Words]]:
        """What each abbreviation after a number may stand for."""
        found: dict[Words, list[Words]] = defaultdict(list)
        for unit, symbol in _table()["units"].items():
            names = [self.words(name.replace("{n}", "")) for name in self.unit_names(unit)]
            for short in {symbol, *self.unit_names(unit, "short")}:
                if "°" not in short and (key := self.words(short.replace("{n}", ""))):
                    found[key] += names
        for short, phrases in self.after_number.items():
            found[self.words(short)] += map(self.words, phrases.split("|"))
        return dict(found)


@cache
def vocabulary(language: str) -> Vocabulary:
    return Vocabulary(language, **_table()["languages"].get(language, {}))


@cache
def _table() -> dict:
    return tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))
