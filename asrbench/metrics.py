"""The catalogue of metrics, which budgets, the gate, comparisons, reports and the docs all read."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from operator import attrgetter
from typing import Literal

Unit = Literal["", "x", "%", "ms", "s", "bytes"]
#: What a metric is a figure of. It decides how a change is given, and what makes one unfair.
Kind = Literal["errors", "time", "delay", "memory"]

#: What tells the rows of each of a report's tables apart, besides their system.
SELECTORS = {
    "accuracy": ("dataset",),
    "rtf": ("dataset", "band_s"),
    "streaming": ("dataset", "chunk_ms"),
    "batch": ("batch_size",),
    "slices": ("slice",),
    "beam": ("beam_size", "slice"),
    "throughput": ("workers",),
    "load": ("traffic", "level"),
}

#: For each kind, the least worsening that matters, and its unit. A time's is for one call.
FLOORS: dict[Kind, tuple[float, Unit]] = {
    "errors": (0.5, "%"),
    "time": (0.2, "ms"),
    "delay": (0.2, "ms"),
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

    @property
    def field(self) -> str:
        return self.attribute or self.name

    @property
    def floor(self) -> float:
        return FLOORS[self.kind][0]

    @property
    def floor_unit(self) -> Unit:
        return FLOORS[self.kind][1]

    def of(self, row: object) -> float | None:
        """Its value in a row of one of its tables."""
        return attrgetter(self.field)(row)


def _delay(
    name: str, title: str, table: str = "streaming", gated: bool = False
) -> Iterator[Metric]:
    """A delay's mean, which has the bare name, its median and its p95."""
    mean = Metric(name, f"mean {title}", "delay", "ms", (table,), f"{name}.mean", gated=gated)
    yield mean
    for point in "median", "p95":
        yield replace(
            mean, name=f"{name}.{point}", title=f"{point} {title}", attribute="", gated=False
        )


_SCORED = ("accuracy", "rtf", "streaming", "batch", "slices", "beam", "throughput")
_CATALOGUE = [
    Metric("wer", "WER", "errors", "%", _SCORED, gated=True),
    Metric("cer", "CER", "errors", "%", _SCORED),
    Metric("rtf", "total time over total audio", "time", "", ("rtf", "beam"), gated=True),
    Metric("rtf.median", "median RTF", "time", "", ("rtf",), "median"),
    Metric("rtf.p95", "p95 RTF", "time", "", ("rtf",), "p95"),
    Metric(
        "audio_s_per_s", "batch throughput", "time", "x", ("batch",), better="higher", gated=True
    ),
    Metric("loaded_rss_bytes", "memory once loaded", "memory", "bytes", ("batch",)),
    Metric("peak_rss_bytes", "peak memory", "memory", "bytes", ("batch",), gated=True),
    Metric("peak_cuda_bytes", "peak CUDA memory", "memory", "bytes", ("batch",), gated=True),
    Metric("peak_nvml_bytes", "peak GPU memory", "memory", "bytes", ("batch",)),
    *_delay("first_token_ms", "first-token delay", gated=True),
    *_delay("word_delay_ms", "word delay", gated=True),
    *_delay("word_first_delay_ms", "delay to a word's first showing"),
    *_delay("time_to_first_word_ms", "time to the first word"),
    *_delay("final_delay_ms", "final delay", gated=True),
    *_delay("endpoint_delay_ms", "endpoint delay", gated=True),
    Metric("streamed_wer", "streamed WER", "errors", "%", ("streaming",), "wer", gated=True),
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
    *_delay("delay_ms", "delay under load", "load", gated=True),
]
METRICS = {metric.name: metric for metric in _CATALOGUE}


def known_metric(name: str, known: Collection[str] = METRICS) -> str:
    """The name, if there is such a metric. Otherwise a ValueError that suggests one."""
    if name in known:
        return name
    word = "peak_" if "mem" in name.lower() else name.lower().replace("throughput", "audio_")
    near = [k for k in known if k.startswith(word)] or get_close_matches(word, known, n=2)
    fix = f"Did you mean {' or '.join(near)}?" if near else f"Use one of {', '.join(known)}."
    raise ValueError(f"there is no metric {name!r}. {fix}")
