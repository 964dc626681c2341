"""The other ways to say plain words: contractions, abbreviations, units and Roman numerals."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from asrbench.scoring.spoken.letters import units
from asrbench.scoring.spoken.numerals import ORDINAL, numerals
from asrbench.scoring.spoken.vocabulary import Words, vocabulary

Reading = tuple[int, int, Words]

_ONES = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
_ROMAN = {"x" * (n // 10) + _ONES[n % 10]: str(n) for n in range(1, 40)}
#: A lone I, V or X is a numeral only after one of these.
_NUMBERED = {"war", "part", "chapter", "act", "book", "phase", "type", "volume", "stage", "class"}
_LONGEST = 3


class Abbreviations(dict[str, list[Words]]):
    """What the words of a language may stand for. Indexing it gives a word's, wherever it is."""

    def __init__(self, language: str) -> None:
        self._numerals, self._words = numerals(language), vocabulary(language)
        words = self._words
        meanings = {k: [*map(words.words, v.split("|"))] for k, v in words.short.items()}
        self._endings = {k[1:]: v for k, v in meanings.items() if k.startswith("-")}
        self._short = {tuple(k.split()): v for k, v in meanings.items() if not k.startswith("-")}
        for code, sign in ("usd", "$"), ("eur", "€"), ("gbp", "£"):
            self._short[code,] = [*map(words.words, words.symbols.get(sign, code).split("|"))]
        for month, name in words.locale.months["format"]["abbreviated"].items():
            if (short := words.words(name)) not in words.months[month - 1]:
                self._short[short] = self._short.get(short, []) + words.months[month - 1]
        self._months = {
            key[0] for key, said in self._short.items() if any(said[0] in m for m in words.months)
        } | {name[0] for names in words.months for name in names if len(name) == 1}
        #: The words that have a meaning of their own only beside certain others.
        self.in_context = {word for key in (*self._short, *words.units) for word in key}
        self.in_context |= {*words.zeros, *words.repeats, *words.articles, *words.links, *_ROMAN}
        self.in_context |= words.before_number.keys()
        #: The words that may stand for a digit.
        self.for_digits = {*words.zeros, "i", "v", "x"}

    def is_phrase(self, word: str, other: str) -> bool:
        return (word, other) in self._short or (other, word) in self._short

    def __missing__(self, word: str) -> list[Words]:
        found = list(self._short.get((word,), []))
        for ending, meanings in self._endings.items() if not found else ():
            if word.endswith(ending) and word != ending:
                found += [(word.removesuffix(ending), *said) for said in meanings]
        if "'" in word:
            found.append(tuple(word.replace("'", " ").split()))
            found += [(word.replace("'", ""),)] if word.endswith("n't") else []
        french = self._words.language == "fr" and word != "vie"
        roman = re.sub("(e|ème)$", "", word) if french else word
        if len(word) > 1 and (number := _ROMAN.get(roman)):
            found += _counted(number)
        self[word] = found
        return found

    def readings(self, words: Sequence[str], start: int, stop: int) -> Iterator[Reading]:
        for at in range(start, stop):
            for end, said in self._at(words, at):
                if end <= stop:
                    yield at, end, tuple(units(" ".join(said)))

    def _at(self, words: Sequence[str], at: int) -> Iterator[tuple[int, Words]]:
        word, known, is_number = words[at], self._words, self._numerals
        before, after = words[at - 1] if at else "", words[at + 1] if at + 1 < len(words) else ""
        yield from ((at + 1, said) for said in self[word])
        if word[0].isdigit() and (day := re.fullmatch(r"([1-3]?\d)\D{0,2}", word)):
            yield from (
                (at + 1, said) for said in self._day(day[1], before, words[at + 1 : at + 3])
            )
        if word not in self.in_context:
            return
        counted = bool(before) and is_number[before]
        for end in range(at + 1, min(at + _LONGEST, len(words)) + 1):
            key = tuple(words[at:end])
            found = self._short.get(key, []) if end > at + 1 else []
            yield from ((end, said) for said in found + known.units.get(key, []) * counted)
        if word in known.before_number and after.isdecimal():
            yield at + 1, (known.before_number[word],)
        if word in known.zeros:
            spelling = len(word) == 1 and len(before) == 1 and before.isalpha() and before != word
            beside = [w for w in (before, after) if w and (is_number[w] or w in known.zeros)]
            if (beside or before in known.point or before in known.repeats) and not spelling:
                yield at + 1, ("0",)
        if word in known.repeats and after:
            digits = "0" if after in known.zeros else dict(is_number.read([after], 0)).get(1, after)
            if len(digits) == 1:
                yield at + 2, (digits,) * known.repeats[word]
        if word in _ROMAN and len(word) == 1 and before in _NUMBERED:
            yield from ((at + 1, said) for said in _counted(_ROMAN[word]))

    def _day(self, day: str, before: str, after: Sequence[str]) -> Iterator[Words]:
        """Beside a month, a number may be read as an ordinal."""
        leads = any(word in self._months for word in after)
        if leads or before in self._months:
            yield (day + ORDINAL,)
            for form in self._words.forms.get("day first" if leads else "day", "").split("|"):
                yield from [tuple(form.format(d=day).split())] if form else []


@cache
def abbreviations(language: str) -> Abbreviations:
    return Abbreviations(language)


def _counted(number: str) -> list[Words]:
    return [(number,), (number + ORDINAL,), ("the", number + ORDINAL)]
