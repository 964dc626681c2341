"""What the sample log holds for `turns` and for word times that a run made itself."""

from typing import Literal

from msgspec import Struct

from asrbench.results.record import Record
from asrbench.transcript import Word

#: The silence that ends a turn, in milliseconds, or the engine's own endpointing.
Wait = int | Literal["own"]

_PREFIX = "turns:"


def turn_measure(wait: Wait) -> str:
    """The `measure` of the samples at one wait."""
    return f"{_PREFIX}{wait}"


def wait_of(measure: str) -> Wait | None:
    """None for a measure other than `turns`."""
    if not measure.startswith(_PREFIX):
        return None
    wait = measure.removeprefix(_PREFIX)
    return "own" if wait == "own" else int(wait)


class Utterance(Struct):
    """The speech in a clip that was played for `turns`.

    Where the harness ended the turns, the stream has one emission for each, at its final text.
    """

    #: None if no speech was found.
    end_s: float | None
    #: `word times`, or the detector and its version.
    found_by: str
    #: Otherwise the engine was given each turn whole.
    streamed: bool


class Aligned(Record, kw_only=True):
    """A machine alignment of a clip whose dataset gave no word times."""

    key: str
    words: list[Word]
