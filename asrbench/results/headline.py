"""The rows that a report leads with: configurations side by side, on the clips they share."""

from typing import Literal

from pydantic import Field

from asrbench.metrics import ChangeUnit
from asrbench.results.rows import BandEdges, Interval, Model, Row, Spread
from asrbench.results.turn_records import Wait
from asrbench.results.turns import TurnDelay

#: `best` beats every other configuration. The leader and those it may not beat are `undecided`.
Standing = Literal["best", "undecided", "worse"]


class Choice(Row):
    """One configuration. Rows with the same `datasets` are ranked against each other."""

    configuration: str
    """Its name: the system, with the setting that tells it from the system's others."""
    datasets: list[str]
    """The one dataset that it was ranked on."""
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
    """The suite's `production_band`, or every clip."""
    n: int = 0
    workers: int = 0
    """The fresh workers that timed it."""
    total_rtf: float | None = None
    """Total time over total audio, which `speed` ranks."""
    total_rtf_interval: Interval | None = None
    call_ms: Spread = Spread()
    rtf: float | None = None
    """The median over calls."""
    rtf_interval: Interval | None = None
    rtf_p95: float | None = None
    p95_rough: bool = True
    slowdown: float | None = None
    """If it was timed in a later sitting: what its times here are divided by, to stay paired."""
    anchor: str | None = None
    """The system whose repeated calls took `slowdown` times as long as they first did."""


class LiveChoice(Choice):
    """Ranked by the median `final_ms` where `turns` is measured, and else by p95 word delay."""

    chunk_ms: int | None
    """Null for an engine that is given whole turns."""
    silence_ms: Wait | None = None
    final_ms: TurnDelay = TurnDelay()
    """From the end of speech to the final text, with the wait."""
    final_interval: Interval | None = None
    """Of its median."""
    after_wait_ms: TurnDelay = TurnDelay()
    cut_off: float | None = None
    endpoints_missed: int | None = None
    lookahead_ms: float | None = None
    clock: Literal["replay", "paced"] | None = None
    keeps_up: bool | None = True
    final_delay_ms: Spread = Spread()
    word_delay_p95_ms: float | None = None
    """From a spoken word's end to its lasting appearance."""
    word_delay_p95_interval: Interval | None = None
    word_delay_median_ms: float | None = None
    timed_words: int = 0
    """The recognised words that the delays cover."""
    machine_aligned: bool = False
    """A machine made some of the word times that its word delays count from."""
    p95_rough: bool = True


class Versus(Model):
    """One system against the baseline, in one metric, on the clips of a dataset that both did."""

    system: str
    baseline: str
    dataset: str
    metric: str
    title: str
    """The metric in words. `wer` is CER where that leads the dataset."""
    where: str
    """The settings that it is at, where the metric has several."""
    value: float
    baseline_value: float
    change: float
    change_unit: ChangeUnit
    """`%` is of the baseline's value."""
    interval: Interval | None
    """Of the change."""
    verdict: Literal["better", "worse", "same", "undecided"]
    to_settle: str | None = None
    clips: int | None = None
    workers: int | None = None
    speakers: int | None = None
    """The number of speakers that it holds for, where they are too few to stand for others."""


class Effect(Versus):
    """One key of a `matrix` against its first value, with the other keys held still."""

    matrix: str
    key: str
    setting: str
    """The key's value in `system`, as that system's name has it."""
    baseline_setting: str
    held: dict[str, str]
    """The values of the other keys, in both systems."""


class Deployment(Model):
    """The best configuration for one goal, among those that meet the budgets."""

    dataset: str
    use: Literal["offline", "live"]
    goal: Literal["fastest", "most accurate"]
    system: str | None = None
    """Null if no configuration meets the budgets."""
    configuration: str | None = None
    beam_size: int | None = None
    chunk_ms: int | None = None
    silence_ms: Wait | None = None
    batch_size: int | None = None
    speed: float | None = None
    """Offline, the total RTF over the batch curve's gain at that size. Live, the ranked delay."""
    error_rate: float | None = None
    peak_rss_bytes: int | None = None
    """At that batch size, given files at the system's own beam size. So is `peak_gpu_bytes`."""
    peak_gpu_bytes: int | None = None
    same_as: list[str] = Field(default_factory=list)
    """Configurations that are as good for this goal, and no better for the other."""
    undecided_with: list[str] = Field(default_factory=list)
    """Configurations that it leads as measured, and may not beat."""
    to_settle: str | None = None
    speakers: int | None = None
    """The number of speakers that it holds for, where they are too few to stand for others."""
    passed_over: list[str] = Field(default_factory=list)
    """Configurations that are faster, but get far too much wrong beside the most accurate."""
    ruled_out: dict[str, str] = Field(default_factory=dict)
    """Each configuration that is not known to meet the budgets, and those budgets' metrics."""
    in_doubt: list[str] = Field(default_factory=list)
    """Those of `ruled_out` that miss no budget, and have one that is `unmeasured`."""
