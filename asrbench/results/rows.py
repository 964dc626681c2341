"""The rows of a report. Error rates are percentages, and intervals are 95% (low, high)."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Interval = tuple[float, float]
BandEdges = tuple[float, float | None]

NOT_APPLICABLE = "not applicable"
EMPTY_BAND = "no clips in this band"
OUT_OF_TIME = "not measured: the time limit came first"
UNDISCLOSED = "undisclosed"


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


class Durations(Model):
    """The lengths of the distinct clips behind a row."""

    clips: int
    total_s: float
    min_s: float | None
    median_s: float | None
    max_s: float | None
    band_edges_s: list[float]
    band_clips: list[int]
    sampled: tuple[int, int] | None = None
    """Under `limit` or a time limit: the clips heard of the row's datasets, and all of theirs."""


class Conditions(Model):
    """The six fields that make a figure portable, then the rest of its settings."""

    boundary: str
    durations: Durations
    batch_size: int
    beam_size: int | Literal["not applicable", "undisclosed"]
    hardware: str
    warmup: str
    stages: list[str]
    """The stages inside the boundary."""
    dtype: str | None
    normalizer: str
    decoding: dict[str, Any]
    """Every setting that the adapter reports for these calls."""


class Row(Model):
    system: str
    conditions: Conditions
    failed: int = 0
    """The row's clips that the system failed on. They are in none of its figures."""
    reasons: dict[str, str] = Field(default_factory=dict)
    """Why a field is null, by field name. `row` stands for all of the row's figures."""


class Scored(Model):
    """Error counts over `clips`, and rates, which from a sample estimate the whole dataset's.

    Clips without a reference add no words.
    """

    clips: int = 0
    errors: int | None = None
    words: int | None = None
    wer: float | None = None
    wer_interval: Interval | None = None
    chars: int | None = None
    cer: float | None = None
    cer_interval: Interval | None = None
    leading_metric: Literal["wer", "cer"] = "wer"
    """The error rate that tables, quotes and `wer` budgets use for these clips."""

    @property
    def error_rate(self) -> float | None:
        return self.cer if self.leading_metric == "cer" else self.wer

    @property
    def error_rate_interval(self) -> Interval | None:
        return self.cer_interval if self.leading_metric == "cer" else self.wer_interval

    @property
    def units(self) -> int | None:
        """The words or characters that `error_rate` is over."""
        return self.chars if self.leading_metric == "cer" else self.words


class Spread(Model):
    """A distribution of delays."""

    n: int = 0
    mean: float | None = None
    median: float | None = None
    p95: float | None = None
    p95_rough: bool = True
    """Too few distinct clips (under 59) stand behind the p95 to bound it."""


class AccuracyRow(Row, Scored):
    dataset: str
    substitutions: int | None = None
    deletions: int | None = None
    insertions: int | None = None
    entity_recall: float | None = None
    """The percentage of the entities and keywords said that came out right."""
    number_recall: float | None = None
    hallucination_rate: float | None = None
    """The percentage of clips with no speech that got words."""
    invented_words_per_min: float | None = None
    false_alarms_per_hour: float | None = None
    """Keywords that were recognised and not said."""
    repetitions_per_hour: float | None = None
    drops_per_hour: float | None = None
    intervals: dict[str, Interval] = Field(default_factory=dict)
    """Of the rates from `entity_recall` on, by name."""
    alignment_delay_ms: float | None = None
    """mean(T_ref - T_model) over matched word ends: negative means that the model is later."""
    alignment_words: int = 0
    retries: int = 0
    confusions: list[tuple[str | None, str | None, int]] = Field(default_factory=list)
    """The commonest errors, as (reference word, hypothesis word, count)."""


class SliceRow(Row, Scored):
    slice: str


class RtfRow(Row, Scored):
    dataset: str
    band_s: BandEdges
    n: int = 0
    """Timed calls, over all passes."""
    total_rtf: float | None = None
    """Total time over total audio."""
    total_rtf_interval: Interval | None = None
    median: float | None = None
    median_interval: Interval | None = None
    """Over the choice of clips and, from 3 passes, of workers."""
    passes: int = 0
    precision: float | None = None
    """Half the median's interval over fresh workers on these clips, as a percentage of it."""
    p95: float | None = None
    p95_interval: Interval | None = None
    p95_rough: bool = True
    """Too few distinct clips (under 59) stand behind the p95 to bound it."""
    stage_ms: dict[str, float] = Field(default_factory=dict)
    """Mean time per call of each stage inside the boundary, and of `unmarked` adapter time."""
    new_band_ms: float | None = None
    """How much longer a warm worker's first clip in this band took. It is in no other figure."""
    new_length_ms: float | None = None
    """The same for a clip of a new length in the band, where such calls were discarded."""


class BatchRow(Row, Scored):
    batch_size: int
    mode: Literal["streaming", "offline", "sequential"]
    """The product that this size describes. A `sequential` engine only loops over a batch."""
    n: int = 0
    audio_s_per_s: float | None = None
    """The median over repeats of audio seconds per wall second."""
    audio_s_per_s_range: Interval | None = None
    """The slowest and the fastest repeat."""
    bucketed: bool = True
    padding_waste: float | None = None
    """The percentage of a batch, padded to its longest clip, that is padding."""
    differs_from_batch_1: int | None = None
    out_of_memory: bool = False
    loaded_rss_bytes: int | None = None
    peak_rss_bytes: int | None = None
    peak_cuda_bytes: int | None = None
    peak_nvml_bytes: int | None = None
    nvml_method: str | None = None
    by_worker: dict[str, list[int]] = Field(default_factory=dict)
    """At batch 1: each memory figure over every clip, from each pass's fresh worker."""


class BatchCurveRow(Row):
    knee: int | None = None
    """The size after which no doubling gains 20%."""
    saturates_at: int | None = None
    """The size that no larger one beats by 5%."""
    largest_fitting: int | None = None
    """The memory ceiling, if `find_max` found one."""
    verdict: str


class Live(Scored):
    """What a listener sees, over a set of streams on one clock."""

    word_delay_ms: Spread = Spread()
    """From a spoken word's end to its lasting appearance."""
    word_first_delay_ms: Spread = Spread()
    """From a spoken word's end to its first appearance."""
    words_matched: float | None = None
    """The percentage of timed reference words that the word delays cover."""
    time_to_first_word_ms: Spread = Spread()
    """From the start of the audio to the first text."""
    final_delay_ms: Spread = Spread()
    """From the end of the audio to the final text."""
    revised_partials: float | None = None
    """The percentage of updates that changed words already shown."""
    compute_rtf: float | None = None


class StreamingRow(Row, Live):
    dataset: str
    chunk_ms: int
    effective_chunk_ms: float | None = None
    lookahead_ms: float | None = None
    context_ms: float | None = None
    method: str | None = None
    clock: Literal["replay", "paced"] | None = None
    """The clock of this row's own figures, except `first_token_ms`, which is always paced."""
    keeps_up: bool | None = None
    """If false, streaming was stopped early, and its delays grow with a clip's length."""
    lag_growth: float | None = None
    """Seconds that its answers fell further behind for each second of audio."""
    retries: int = 0
    paced_durations: Durations | None = None
    """The audio that was played in real time, which `first_token_ms` and `paced` cover."""
    first_token_ms: Spread = Spread()
    paced_chunks: int = 0
    chunks_without_token: int | None = None
    endpoint_delay_ms: Spread = Spread()
    """From the end of speech to the endpoint, under trailing silence."""
    speech_end: Literal["last word", "end of clip"] | None = None
    """Where speech is taken to end. Without word times, silence in a clip shortens the delay."""
    endpoints_missed: int | None = None
    alignment_delay_ms: float | None = None
    """mean(T_ref - T_model) over matched word ends: negative means that the model is later."""
    machine_aligned: bool = False
    """A machine made some of the word times that its delays count from."""
    intervals: dict[str, Interval] = Field(default_factory=dict)
    """Where a time limit cut the run short: of the figures that have budgets, by metric."""
    paced: Live = Live()
    """The same figures from the really paced clips, which all systems share."""


class BeamRow(Row, Scored):
    beam_size: int
    slice: str
    n: int = 0
    rtf: float | None = None
    """The median over calls."""
    total_rtf: float | None = None
