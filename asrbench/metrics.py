"""The catalogue of metrics, which budgets, the gate, comparisons, reports and the docs all read."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from operator import attrgetter
from typing import Any, Literal

Unit = Literal["", "x", "%", "ms", "s", "bytes"]
ChangeUnit = Literal["points", "ms", "%"]
#: What a metric is a figure of. It decides how a change is given, and what makes one unfair.
Kind = Literal["errors", "time", "delay", "memory"]

#: What tells the rows of each of a report's tables apart, besides their system.
SELECTORS = {
    "accuracy": ("dataset",),
    "rtf": ("dataset", "band_s"),
    "streaming": ("dataset", "chunk_ms"),
    "turns": ("dataset", "silence_ms"),
    "batch": ("batch_size",),
    "slices": ("slice",),
    "beam": ("beam_size", "slice"),
    "throughput": ("workers",),
    "load": ("traffic", "level"),
    "load_limits": ("traffic",),
}

#: For each kind, the least worsening that matters, and its unit. A time's is for one call.
FLOORS: dict[Kind, tuple[float, Unit]] = {
    "errors": (0.5, "%"),
    "time": (0.2, "ms"),
    "delay": (1, "ms"),
    "memory": (4 * 2**20, "bytes"),
}


@dataclass(frozen=True)
class Metric:
    """A figure that can be reported, compared, budgeted and gated."""

    name: str
    #: What it is, in a few plain words that can stand in a sentence.
    title: str
    kind: Kind
    unit: Unit
    #: The tables of a report that hold it. A budget takes the first that has its selectors.
    tables: tuple[str, ...]
    #: The attribute of a row, if that is not the name.
    attribute: str = ""
    better: Literal["lower", "higher"] = "lower"
    #: The gate checks it unasked, wherever the suite measures it.
    gated: bool = False
    #: For a rate: the columns of a run's transcripts whose sums it is `per` times the ratio of.
    counts: tuple[str, str] | None = None
    per: float = 100
    #: For a delay of streams: the list in `Delays` that it summarises.
    source: str | None = None
    #: It counts from a spoken word's end, so it needs word times.
    from_word_times: bool = False

    @property
    def field(self) -> str:
        return self.attribute or self.name

    @property
    def floor(self) -> float:
        return FLOORS[self.kind][0]

    @property
    def floor_unit(self) -> Unit:
        return self.unit if self.kind == "errors" else FLOORS[self.kind][1]

    @property
    def is_leading(self) -> bool:
        """Whether it is the error rate that leads a dataset: CER where that is the usual one."""
        return self.field == "error_rate"

    @property
    def change_unit(self) -> ChangeUnit:
        return "points" if self.kind == "errors" else "ms" if self.kind == "delay" else "%"

    def title_for(self, leading: str) -> str:
        return self.title.replace("WER", leading.upper())

    def columns(self, leading: str) -> tuple[str, str] | None:
        """Its `counts` on a dataset that leads with `wer` or `cer`."""
        return METRICS["cer"].counts if self.is_leading and leading == "cer" else self.counts

    def of(self, row: object) -> float | None:
        """Its value in a row of one of its tables."""
        return attrgetter(self.field)(row)

    def interval_of(self, row: object) -> tuple[float, float] | None:
        """Its 95% interval in such a row, if that has one."""
        found = getattr(row, f"{self.field}_interval", None)
        return found or getattr(row, "intervals", {}).get(self.name)


def _delay(name: str, title: str, table: str = "streaming", **more: Any) -> Iterator[Metric]:
    """A delay's mean, which has the bare name, its median and its p95."""
    mean = Metric(name, f"mean {title}", "delay", "ms", (table,), f"{name}.mean", **more)
    yield mean
    for point in "median", "p95":
        yield replace(
            mean, name=f"{name}.{point}", title=f"{point} {title}", attribute="", gated=False
        )


def _rate(name: str, title: str, count: str, total: str, per: float = 100, **more: Any) -> Metric:
    unit: Unit = "%" if per == 100 else ""
    return Metric(
        name, title, "errors", unit, ("accuracy",), counts=(count, total), per=per, **more
    )


_WORDS = ("errors", "words")
_SCORED = ("accuracy", "rtf", "streaming", "batch", "slices", "beam", "throughput", "turns")
_CATALOGUE = [
    Metric("wer", "WER", "errors", "%", _SCORED, "error_rate", gated=True, counts=_WORDS),
    Metric("cer", "CER", "errors", "%", _SCORED, counts=("char_errors", "chars")),
    _rate(
        "entity_recall", "entity recall", "entities_found", "entities", better="higher", gated=True
    ),
    _rate("number_recall", "number recall", "numbers_found", "numbers", better="higher"),
    _rate("hallucination_rate", "hallucination rate", "invented", "no_speech", gated=True),
    _rate(
        "invented_words_per_min", "invented words a minute", "invented_words", "no_speech_s", per=60
    ),
    _rate(
        "false_alarms_per_hour",
        "keyword false alarms an hour",
        "keyword_false_alarms",
        "keyword_s",
        per=3600,
    ),
    _rate(
        "repetitions_per_hour", "runaway repetitions an hour", "repetitions", "speech_s", per=3600
    ),
    _rate("drops_per_hour", "dropped stretches an hour", "dropped_stretches", "speech_s", per=3600),
    Metric("rtf", "total RTF", "time", "", ("rtf", "beam"), "total_rtf", gated=True),
    Metric("rtf.median", "median RTF", "time", "", ("rtf",), "median"),
    Metric("rtf.p95", "p95 RTF", "time", "", ("rtf",), "p95"),
    Metric(
        "audio_s_per_s", "batch throughput", "time", "x", ("batch",), better="higher", gated=True
    ),
    Metric("loaded_rss_bytes", "memory once loaded", "memory", "bytes", ("batch",)),
    Metric("peak_rss_bytes", "peak memory", "memory", "bytes", ("batch",), gated=True),
    Metric("peak_cuda_bytes", "peak CUDA memory", "memory", "bytes", ("batch",), gated=True),
    Metric("peak_nvml_bytes", "peak GPU memory", "memory", "bytes", ("batch",)),
    *_delay("first_token_ms", "first-token delay", source="first_token", gated=True),
    *_delay("word_delay_ms", "word delay", source="word_lasting", gated=True, from_word_times=True),
    *_delay(
        "word_first_delay_ms",
        "delay to a word's first showing",
        source="word_first",
        from_word_times=True,
    ),
    *_delay("time_to_first_word_ms", "time to the first word", source="to_first_word"),
    *_delay("final_delay_ms", "final delay", source="final", gated=True),
    *_delay(
        "endpoint_delay_ms", "endpoint delay", source="endpoint", gated=True, from_word_times=True
    ),
    Metric(
        "streamed_wer",
        "streamed WER",
        "errors",
        "%",
        ("streaming",),
        "error_rate",
        gated=True,
        counts=_WORDS,
    ),
    *_delay("final_ms", "speech end to final text", "turns", gated=True),
    Metric("final_ms.p99", "p99 speech end to final text", "delay", "ms", ("turns",)),
    Metric("cut_off", "share of utterances cut off", "errors", "%", ("turns",), gated=True),
    Metric(
        "turn_wer",
        "WER of turns",
        "errors",
        "%",
        ("turns",),
        "error_rate",
        gated=True,
        counts=_WORDS,
    ),
    Metric("compute_rtf", "streaming compute RTF", "time", "", ("streaming",), gated=True),
    Metric("revised_partials", "share of partials revised", "errors", "%", ("streaming",)),
    Metric(
        "alignment_delay_ms",
        "alignment delay",
        "delay",
        "ms",
        ("accuracy", "streaming"),
        better="higher",
    ),
    Metric(
        "audio_hours_per_compute_hour",
        "fleet throughput",
        "time",
        "x",
        ("throughput",),
        better="higher",
        gated=True,
    ),
    Metric("cost_per_audio_hour", "cost of an audio hour", "time", "", ("throughput",)),
    Metric("joules_per_audio_hour", "GPU joules for an audio hour", "time", "", ("throughput",)),
    *_delay("delay_ms", "delay under load", "load", gated=True),
]
METRICS = {metric.name: metric for metric in _CATALOGUE}
#: These are known only to lie between two levels of load, so they take budgets and no comparison.
_BOUNDS = [
    Metric(
        "calls_per_machine", "calls for each machine", "time", "", ("load_limits",), better="higher"
    ),
    Metric("cost_per_call_hour", "cost of a call hour", "time", "", ("load_limits",)),
]
#: All that a budget can name.
BUDGET_METRICS = METRICS | {metric.name: metric for metric in _BOUNDS}
#: The rates of transcripts besides the error rates.
OTHER_RATES = [m for m in _CATALOGUE if m.counts and m.tables == ("accuracy",)]


def known_metric(name: str, known: Collection[str] = METRICS) -> str:
    """The name, if there is such a metric. Otherwise a ValueError that suggests one."""
    if name in known:
        return name
    if known is METRICS and name in BUDGET_METRICS:
        raise ValueError(f"{name} can only have a budget. For a change under load, use delay_ms.")
    word = "peak_" if "mem" in name.lower() else name.lower().replace("throughput", "audio_")
    near = [k for k in known if k.startswith(word)] or get_close_matches(word, known, n=2)
    fix = f"Did you mean {' or '.join(near)}?" if near else f"Use one of {', '.join(known)}."
    raise ValueError(f"there is no metric {name!r}. {fix}")
