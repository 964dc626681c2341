"""NIST's markup in references: `{ colour / color }`, `{ um / @ }` and the optional word `(uh)`."""

import re
from itertools import chain, product
from math import prod
from typing import NamedTuple

#: The most ways that one alternation may be read, with all that is nested in it.
MAX_READINGS = 256
_MARKS = re.compile(r"[{}]|(?<!\S)(?:\([^\s()]+\)|@)(?!\S)")
_OPTIONAL = re.compile(r"\(([^\s()]+)\)")


class Token(NamedTuple):
    word: str
    """Empty for `@`, which stands for no word."""
    omitted: bool = False
    """An optional word that is left out."""


#: The ways to read one place in a reference. The first is the plainest.
Place = list[tuple[Token, ...]]


def has_markup(text: str) -> bool:
    """Whether a reference uses markup. Raises ValueError if it does so wrongly."""
    return bool(_MARKS.search(text) and parse(text))


def plain(text: str) -> str:
    """A reference with its optional words, and the first choice of each alternation."""
    return " ".join(token.word for place in parse(text) for token in place[0] if token.word)


def parse(text: str) -> list[Place]:
    """A place for each word or alternation. Raises ValueError with the cause."""
    # For the text and each brace open in it: its choices so far, each a list of places.
    levels: list[list[list[Place]]] = [[[]]]
    for piece in re.findall(r"[{}]|[^\s{}]+", text):
        for word in filter(None, re.split("(/)", piece)) if len(levels) > 1 else [piece]:
            if word == "{":
                levels.append([[]])
            elif word == "}":
                if len(levels) == 1:
                    raise ValueError("a } closes no {. An alternation is { this / that }")
                place = _readings(levels.pop())
                levels[-1][-1].append(place)
            elif word == "/" and len(levels) > 1:
                levels[-1].append([])
            elif optional := _OPTIONAL.fullmatch(word):
                levels[-1][-1].append([(Token(optional[1]),), (Token(optional[1], True),)])
            else:
                levels[-1][-1].append([(Token("" if word == "@" else word),)])
    if len(levels) > 1:
        raise ValueError("a { is never closed. An alternation is { this / that }")
    return levels[0][0]


def joined(places: list[Place]) -> Place:
    """Places in a row as one."""
    return [tuple(chain.from_iterable(parts)) for parts in product(*places)]


def _readings(choices: list[list[Place]]) -> Place:
    choices = [places for places in choices if places] or [[]]  # as in sclite, only @ is no word
    if sum(prod(map(len, places)) for places in choices) > MAX_READINGS:
        raise ValueError(f"an alternation may have at most {MAX_READINGS} readings")
    return [reading for places in choices for reading in joined(places)]
