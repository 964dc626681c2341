"""The rows that a report leads with: configurations side by side, on the clips they share."""

from typing import Literal

from asrbench.results.rows import BandEdges, Interval, Row

#: `best` beats every other configuration. The leader and those it may not beat are `undecided`.
Standing = Literal["best", "undecided", "worse"]


class Choice(Row):
    """One configuration. Rows with the same `datasets` are ranked against each other."""

    configuration: str
    """Its name: the system, with the setting that tells it from the system's others."""
    datasets: list[str]
    clips: int = 0
    clips_left_out: int = 0
    """Clips that some configuration finished and another did not. No row counts them."""
    metric: Literal["wer", "cer"] = "wer"
    words: int | None = None
    """Reference words, or characters if the metric is `cer`."""
    error_rate: float | None = None
    error_rate_interval: Interval | None = None
    speed: Standing | None = None
    accuracy: Standing | None = None
    pareto: Literal["yes", "no", "undecided"] | None = None
    """`yes`: as measured, none is both as fast and as accurate. `no`: one is, beyond doubt."""


class OfflineChoice(Choice):
    band_s: BandEdges
    n: int = 0
    workers: int = 0
    """Fresh workers that timed its system. It takes 3 to call a difference in speed real."""
    rtf: float | None = None
    """The median over calls."""
    rtf_interval: Interval | None = None
    rtf_p95: float | None = None
    p95_rough: bool = True


class LiveChoice(Choice):
    chunk_ms: int
    lookahead_ms: float | None = None
    clock: Literal["replay", "paced"] | None = None
    keeps_up: bool = True
    word_delay_p95_ms: float | None = None
    """From a spoken word's end to its lasting appearance."""
    word_delay_p95_interval: Interval | None = None
    word_delay_median_ms: float | None = None
    timed_words: int = 0
    """The recognised words that the delays cover."""
    p95_rough: bool = True
