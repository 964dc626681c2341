"""What every transcript's reader gives back."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from asrbench.transcript import Word

_NOT_A_WORD = re.compile(r"|sil|sp|spn|!sil|<.*>|\[.*\]|\{.*\}|\+\+.*\+\+", re.I)


class Passage(NamedTuple):
    """The text of a recording, of one of its channels, or of one STM segment."""

    file: Path
    line: int | None
    recording: str
    text: str
    channel: str | None = None
    """As the file labels it, in capitals."""
    span: tuple[float, float] | None = None
    """The start and end of a segment."""
    speaker: str | None = None
    words: tuple[Word, ...] | None = None
    """Timed from the start of the recording."""
    entities: tuple[str, ...] = ()
    markup: bool = False
    language: str | None = None
    ignored: bool = False
    """A segment that is left out of scoring, with whatever is recognised in it."""

    @property
    def place(self) -> str:
        return str(self.file) if self.line is None else f"{self.file}:{self.line}"


def is_spoken(label: str) -> bool:
    """False for the labels that aligners give to silence and noise."""
    return not _NOT_A_WORD.fullmatch(label.strip())


def middle(word: Word) -> float:
    return (word.start + word.end) / 2


def channel_numbers(passages: Iterable[Passage]) -> dict[tuple[str, str | None], int | None]:
    """By (recording, label), each channel's number from 0.

    It is None where a recording has only the first channel, since its audio may well be a mix.
    NIST counts from A or 1, and Lhotse from 0. Labels of other kinds are counted in their order.
    """
    labels = defaultdict(set)
    for passage in passages:
        labels[passage.recording].add(passage.channel)
    first = 0 if any("0" in own for own in labels.values()) else 1
    numbers = {}
    for recording, own in labels.items():
        for number, label in enumerate(sorted(own, key=str)):
            if label and label.isdecimal():
                number = int(label) - first
            elif label in ("A", "B"):
                number = "AB".index(label)
            numbers[recording, label] = None if len(own) == 1 and not number else number
    return numbers
