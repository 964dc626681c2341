"""Gross failures on speech: a phrase repeated over and over, and a long stretch left out."""

import re
from collections.abc import Sequence

from asrbench.scoring.errors import Error

#: The fewest words that either failure adds or drops.
LEAST_WORDS = 10
#: Right words that may fall by chance between the errors of one dropped stretch.
_CHANCE = 2
_LOOP = re.compile(r"(?<= )((?:\S+ ){1,30}?)\1{2,}")


def repetitions(ref: str, hyp: str) -> int:
    """The phrases that come three or more times running, well beyond what the reference has."""
    if len(set(words := hyp.split())) + LEAST_WORDS > len(words):
        return 0
    found, ref = 0, f" {ref} "
    for loop in _LOOP.finditer(f" {hyp} "):
        phrase, times = loop[1], len(loop[0]) // len(loop[1])
        said = re.findall(f"(?<= )(?:{re.escape(phrase)})+", ref)
        extra = times - max(max(map(len, said), default=0) // len(phrase), 1)
        found += extra * phrase.count(" ") >= LEAST_WORDS
    return found


def dropped_stretches(errors: Sequence[Error]) -> int:
    deleted, last = [0], -1
    for at, said, heard in errors:
        if at - last > _CHANCE + 1:
            deleted.append(0)
        deleted[-1] += (heard is None) - (said is None)
        last = at
    return sum(count >= LEAST_WORDS for count in deleted)
