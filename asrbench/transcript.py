"""What a recogniser, or a reference, says about a clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Word(NamedTuple):
    """A word and its place in the audio, in seconds from the start of the clip."""

    word: str
    start: float
    end: float


@dataclass(frozen=True)
class Transcript:
    text: str
    words: Sequence[Word] | None = None
