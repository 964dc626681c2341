"""Picks the reading of a reference with NIST's markup that `sclite -D` would score against."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from asrbench.data.markup import Place, Token, joined, parse
from asrbench.scoring.spoken.letters import UNSPACED

# sclite's costs, in thousandths.
_SUBSTITUTION, _GAP, _OMISSION, _NO_WORD = 4000, 3000, 2000, 1
# A normaliser reads words in context, as in "{ twenty / thirty } five". So each choice is
# normalised with this many words around it, and neighbours together up to this many readings.
_CONTEXT, _MOST_TOGETHER = 3, 32
_UNIT = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")

Normalize = Callable[[Sequence[str]], list[str]]


class Choice(NamedTuple):
    text: str
    """The reference as plain text, not normalised."""
    excused: list[str]
    """The optional words left out of `text`. They count as words, and as right."""


class _Reading(NamedTuple):
    choice: Choice
    units: list[int]
    cost: int


def choose(reference: str, hypothesis: str, normalize: Normalize) -> Choice:
    """The reading of a raw reference that best fits a raw hypothesis, once both are normalised."""
    stretches = _stretches(_without_dropped_words(parse(reference), normalize))
    choices = [[_choice(tokens) for tokens in stretch] for stretch in stretches]
    normalised = normalize([hypothesis, *(choice.text for some in choices for choice in some)])
    numbers: dict[str, int] = {}
    units = ([numbers.setdefault(u, len(numbers)) for u in _UNIT.findall(t)] for t in normalised)
    heard = np.array(next(units), np.int32)
    options = [
        [_Reading(choice, next(units), _cost(tokens)) for choice, tokens in zip(*pair, strict=True)]
        for pair in zip(choices, stretches, strict=True)
    ]
    best = [reading.choice for reading in _cheapest(options, heard)]
    return Choice(
        " ".join(choice.text for choice in best if choice.text),
        [word for choice in best for word in choice.excused],
    )


def _without_dropped_words(places: list[Place], normalize: Normalize) -> list[Place]:
    """An optional word that the normaliser drops, such as a filler, is always excused."""
    optional = [place[0][0].word for place in places if _is_optional(place)]
    kept = dict(zip(optional, normalize(optional), strict=True)) if optional else {}
    return [p[1:] if _is_optional(p) and not kept[p[0][0].word] else p for p in places]


def _is_optional(place: Place) -> bool:
    return len(place) == 2 and len(place[0]) == 1 and place[1] == (Token(place[0][0].word, True),)


def _stretches(places: list[Place]) -> list[Place]:
    choices = [index for index, place in enumerate(places) if len(place) > 1]
    near = {index + step for index in choices for step in range(-_CONTEXT, _CONTEXT + 1)}
    groups: list[list[Place]] = []
    for _, run in groupby(enumerate(places), lambda item: item[0] in near):
        groups.append([])
        for _, place in run:
            if len(place) > 1 and len(place) * prod(map(len, groups[-1])) > _MOST_TOGETHER:
                groups.append([])
            groups[-1].append(place)
    return [joined(group) for group in groups]


def _choice(tokens: tuple[Token, ...]) -> Choice:
    text = " ".join(word for word, omitted in tokens if word and not omitted)
    return Choice(text, [word for word, omitted in tokens if omitted])


def _cost(tokens: tuple[Token, ...]) -> int:
    return sum(_OMISSION * omitted + _NO_WORD * (not word) for word, omitted in tokens)


def _cheapest(options: list[list[_Reading]], heard: np.ndarray) -> list[_Reading]:
    """One reading of each stretch, so that aligning them all with `heard` costs least."""
    gaps = _GAP * np.arange(len(heard) + 1, dtype=np.int32)

    def extended(costs: np.ndarray, reading: _Reading, step: int) -> np.ndarray:
        """The least cost for each length of `heard`, one reading on. Step -1 goes backwards."""
        for unit in reading.units[::step]:
            matched = costs[:-1] + (heard[::step] != unit) * np.int32(_SUBSTITUTION)
            costs = costs + _GAP
            np.minimum(costs[1:], matched, out=costs[1:])
            costs = np.minimum.accumulate(costs - gaps) + gaps
        return costs + reading.cost

    rests = [gaps]
    for readings in reversed(options[1:]):
        rests.append(np.min([extended(rests[-1], reading, -1) for reading in readings], axis=0))
    costs, best = gaps, []
    for readings in options:
        rest, tried = rests.pop()[::-1], [extended(costs, reading, 1) for reading in readings]
        index = int(np.argmin([(attempt + rest).min() for attempt in tried]))
        costs = tried[index]
        best.append(readings[index])
    return best
