"""`report.json`: every figure of a run."""

from typing import Any, Literal

from pydantic import Field

from asrbench.results.budget_row import BudgetRow
from asrbench.results.capacity import LoadLimitRow, LoadRow, ThroughputRow
from asrbench.results.headline import Deployment, Effect, LiveChoice, OfflineChoice, Versus
from asrbench.results.rows import (
    AccuracyRow,
    BandEdges,
    BatchCurveRow,
    BatchRow,
    BeamRow,
    Interval,
    Model,
    RtfRow,
    SliceRow,
    StreamingRow,
)
from asrbench.results.turns import TurnRow

SCHEMA_VERSION = 1

ALIGNMENT_CONVENTION = (
    "Alignment delay is mean(T_ref - T_model) over matched word ends, in audio time: negative "
    "means that the model places words later. It includes no look-ahead, buffering or compute."
)


class SystemInfo(Model):
    name: str
    adapter: str
    options: dict[str, Any]
    hardware: str
    remote: bool = False
    notes: list[str] = Field(default_factory=list)
    settings: dict[str, Any] = Field(default_factory=dict)
    """The model, its revision, its dtype and its decoding parameters."""
    versions: dict[str, str] = Field(default_factory=dict)
    workers: int = 0
    load_s: float | None = None
    """The median over workers, as is `first_call_s`. Neither is in any other figure."""
    first_call_s: float | None = None
    setup_ms: float | None = None
    """The median time to get ready for a call, such as by connecting. It is outside the timer."""
    round_trip_ms: float | None = None
    retries: int = 0
    failures: int = 0


class FailedWork(Model):
    system: str
    measure: str
    cause: str
    message: str
    clips: list[str]
    beam_size: int | None
    chunk_ms: int | None
    count: int


class Difference(Model):
    """Two systems on the clips that both finished."""

    metric: Literal["rtf", "wer", "cer"]
    a: str
    b: str
    dataset: str
    band_s: BandEdges | None = None
    clips: int
    workers: int | None = None
    """Pairs of fresh workers behind a speed difference."""
    value: float
    """For `rtf`, b's total time over a's. For an error rate, b's minus a's, in points."""
    interval: Interval | None
    better: str | None
    """The better system's name, or null if the evidence leaves it undecided."""


class Drift(Model):
    """Calls got slower as the run, or each worker, got older."""

    system: str
    over: Literal["run", "worker"]
    percent: float


class Caution(Model):
    cause: str
    next_step: str
    system: str | None = None


class Coverage(Model):
    """A measurement that the time limit left unfinished."""

    measurement: str
    """A key of `measure`, `memory`, `word_times`, or `paced` for the streams in real time.
    `rtf` stands for the passes after the first."""
    system: str | None = None
    done: int | None = None
    planned: int | None = None
    unit: Literal["clips", "passes", "calls", "streams"] | None = None


class Report(Model):
    schema_version: int = SCHEMA_VERSION
    status: Literal["complete", "incomplete"]
    stopped_early: bool = False
    time_limit_s: float | None = None
    coverage: list[Coverage] = Field(default_factory=list)
    name: str
    started: str
    asrbench_version: str
    notes: list[str]
    host: dict[str, Any]
    schedule: str
    normalizer: str
    production_band: BandEdges
    """The suite's, or else the band with the most audio in the whole datasets."""
    alignment_convention: str = ALIGNMENT_CONVENTION
    alignment_reference: str
    datasets: dict[str, str]
    """Each dataset's fingerprint."""
    systems: list[SystemInfo]
    failures: list[FailedWork]
    warnings: list[Caution]
    accuracy: list[AccuracyRow]
    slices: list[SliceRow]
    rtf: list[RtfRow]
    batch: list[BatchRow]
    batch_curves: list[BatchCurveRow]
    streaming: list[StreamingRow]
    beam: list[BeamRow]
    differences: list[Difference]
    drift: list[Drift]
    headline: list[OfflineChoice] = Field(default_factory=list)
    live_headline: list[LiveChoice] = Field(default_factory=list)
    baseline: str | None = None
    versus: list[Versus] = Field(default_factory=list)
    effects: list[Effect] = Field(default_factory=list)
    deploy: list[Deployment] = Field(default_factory=list)
    turns: list[TurnRow] = Field(default_factory=list)
    load: list[LoadRow] = Field(default_factory=list)
    load_limits: list[LoadLimitRow] = Field(default_factory=list)
    throughput: list[ThroughputRow] = Field(default_factory=list)
    budgets: list[BudgetRow] = Field(default_factory=list)
