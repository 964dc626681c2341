"""The rows of `turns`."""

from typing import Literal

from asrbench.results.rows import Interval, Row, Scored, Spread
from asrbench.results.turn_records import Wait


class TurnDelay(Spread):
    """A distribution of delays, one for each utterance."""

    p99: float | None = None
    p99_rough: bool = True
    """Too few utterances (under 299) stand behind the p99 to bound it."""


class TurnRow(Row, Scored):
    """One system at one wait. Its error rates are of the turns as they were cut."""

    dataset: str
    silence_ms: Wait
    """The silence after which the harness ended a turn, or `own` for the engine's endpointing."""
    mode: Literal["stream", "file"] | None = None
    """Whether the engine was streamed each turn, or given it whole."""
    chunk_ms: int | None = None
    final_ms: TurnDelay = TurnDelay()
    """From the end of speech to the final text, with the wait."""
    after_wait_ms: TurnDelay = TurnDelay()
    """The same without the wait: the engine's part."""
    cut_off: float | None = None
    """The percentage of utterances that were cut off at a pause."""
    cut_off_interval: Interval | None = None
    endpoints_missed: int | None = None
    """Utterances that its own endpointing did not end. They count as forced at `max_wait_s`."""
    no_speech: int = 0
    """Clips in which no speech was found. They count in the error rates only."""
    speech_end: str | None = None
    """What found the end of speech."""
    keeps_up: Literal[False] | None = None
    """False if it fell so far behind that it was stopped. Short turns cannot show that it does."""
    retries: int = 0
