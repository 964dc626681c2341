"""The `budgets` and `gate` sections of a suite."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, ValidationInfo, field_validator, model_validator

from asrbench.suite.fields import Count, Name, Percentage, Positive, Section, names_as_keys
from asrbench.suite.quantities import Unit, parse_amount, parse_percent

#: What tells the rows of each of a report's tables apart, besides their system.
SELECTORS = {
    "accuracy": ("dataset",),
    "rtf": ("dataset", "band_s"),
    "streaming": ("dataset", "chunk_ms"),
    "batch": ("batch_size",),
    "slices": ("slice",),
    "beam": ("beam_size", "slice"),
}
ALL_SELECTORS = ("dataset", "band_s", "chunk_ms", "batch_size", "beam_size", "slice")


class Figure(NamedTuple):
    """Where a report holds a metric. The first table with a budget's selectors is used."""

    unit: Unit
    field: str
    tables: tuple[str, ...]


_DELAYS = (
    "first_token_ms",
    "word_delay_ms",
    "word_first_delay_ms",
    "time_to_first_word_ms",
    "final_delay_ms",
    "endpoint_delay_ms",
)
BUDGET_METRICS = {
    "wer": Figure("%", "wer", tuple(SELECTORS)),
    "cer": Figure("%", "cer", tuple(SELECTORS)),
    "rtf.median": Figure("", "median", ("rtf",)),
    "rtf.p95": Figure("", "p95", ("rtf",)),
    "audio_s_per_s": Figure("x", "audio_s_per_s", ("batch",)),
    **{
        name: Figure("bytes", name, ("batch",))
        for name in ("loaded_rss_bytes", "peak_rss_bytes", "peak_cuda_bytes", "peak_nvml_bytes")
    },
    **{
        name: Figure("ms", name, ("streaming",))
        for name in (f"{delay}.{point}" for delay in _DELAYS for point in ("median", "p95"))
    },
    "streamed_wer": Figure("%", "wer", ("streaming",)),
    "compute_rtf": Figure("", "compute_rtf", ("streaming",)),
    "revised_partials": Figure("%", "revised_partials", ("streaming",)),
    "alignment_delay_ms": Figure("ms", "alignment_delay_ms", ("accuracy", "streaming")),
}


class Gated(NamedTuple):
    """A metric of the gate. A time's `floor` is in milliseconds a call."""

    unit: Unit
    floor_unit: Unit
    floor: float
    default: bool = True


GATE_METRICS = {
    "rtf": Gated("", "ms", 0.2),
    "peak_rss_bytes": Gated("bytes", "bytes", 4 * 2**20),
    "peak_cuda_bytes": Gated("bytes", "bytes", 4 * 2**20),
    "wer": Gated("%", "%", 0.5),
    "first_token_ms": Gated("ms", "ms", 0.2),
    "word_delay_ms": Gated("ms", "ms", 0.2),
    "final_delay_ms": Gated("ms", "ms", 0.2),
    "streamed_wer": Gated("%", "%", 0.5),
    "audio_s_per_s": Gated("x", "ms", 0.2, default=False),
    "rtf.p95": Gated("", "ms", 0.2, default=False),
    "first_token_ms.p95": Gated("ms", "ms", 0.2, default=False),
    "word_delay_ms.p95": Gated("ms", "ms", 0.2, default=False),
    "final_delay_ms.p95": Gated("ms", "ms", 0.2, default=False),
}


def known_metric(name: str, known: Collection[str]) -> str:
    if name in known:
        return name
    word = "peak_" if "mem" in name.lower() else name.lower().replace("throughput", "audio_s")
    near = [k for k in known if k.startswith(word)] or get_close_matches(word, known, n=2)
    fix = f"Did you mean {' or '.join(near)}?" if near else f"Use one of {', '.join(known)}."
    raise ValueError(f"there is no metric {name!r}. {fix}")


class Budget(Section):
    """A limit that `run` checks on every row of the report that it selects."""

    system: Name | None = None
    """Left out, every system."""
    metric: Annotated[str, Field(json_schema_extra={"enum": [*BUDGET_METRICS]})]
    max: float | None = None
    """In the metric's unit, or with a unit of its own: `300 ms`, `1.5 GiB`, `12%`."""
    min: float | None = None
    dataset: Name | None = None
    band_s: tuple[float, float | None] | None = None
    """One duration band, as [low, high]."""
    chunk_ms: Count | None = None
    batch_size: Count | None = None
    beam_size: Count | None = None
    slice: Name | None = None

    @field_validator("metric")
    @classmethod
    def _known(cls, name: str) -> str:
        return known_metric(name, BUDGET_METRICS)

    @field_validator("max", "min", mode="before", json_schema_input_type=float | str | None)
    @classmethod
    def _in_the_metrics_unit(cls, typed: Any, info: ValidationInfo) -> float | None:
        if typed is None or "metric" not in info.data:
            return None
        return parse_amount(typed, BUDGET_METRICS[info.data["metric"]].unit)

    @model_validator(mode="after")
    def _can_be_met(self) -> "Budget":
        if self.max is None and self.min is None:
            raise ValueError("give `max`, `min` or both")
        if self.max is not None and self.min is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        if self.table is None:
            raise ValueError(f"{self.metric} is not measured per {' and '.join(self.selection)}")
        return self

    @property
    def selection(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ALL_SELECTORS if getattr(self, key) is not None}

    @property
    def table(self) -> str | None:
        tables = BUDGET_METRICS[self.metric].tables
        return next((name for name in tables if set(self.selection) <= {*SELECTORS[name]}), None)


class Tolerance(Section):
    """How much worse a metric may get: the larger of `margin` and `floor`."""

    margin: Percentage | None = None
    """A share of the baseline's value, such as 10%. Left out, the gate's."""
    floor: float | str | None = None
    """An amount: time a call (`1 ms`), memory (`20 MiB`) or points of error rate (`0.5`)."""


class GateSpec(Section):
    """What `asrbench gate` compares, and for how long."""

    margin: Percentage = "5%"
    time_limit_s: Positive = 300
    metrics: dict[str, Tolerance | Literal[False]] = Field(default_factory=dict)
    """Metrics to add, to give a tolerance of their own, or to switch off with `false`."""
    defaults: bool = True
    """If false, only the metrics named are gated."""
    chunk_ms: Count | None = None
    """The chunk size to stream at. Left out, the smallest that the suite measures."""
    batch_size: Count | None = None
    """The batch size for `audio_s_per_s`. Left out, the largest that the suite measures."""

    @field_validator(
        "metrics",
        mode="before",
        json_schema_input_type=list[str] | dict[str, Tolerance | str | bool | None],
    )
    @classmethod
    def _short_forms(cls, metrics: Any) -> Any:
        """`[rtf.p95]`, `rtf.p95:` and `rtf: 10%` are short for mappings."""
        metrics = names_as_keys(metrics)
        if not isinstance(metrics, dict):
            return metrics
        full: dict[str, Any] = {}
        for name, given in metrics.items():
            known_metric(str(name), GATE_METRICS)
            if given is False or given in ("off", "no"):
                full[name] = False
            elif given is None or given is True:
                full[name] = Tolerance()
            else:
                mapping = isinstance(given, dict | Tolerance)
                full[name] = Tolerance.model_validate(given if mapping else {"margin": given})
                if (floor := full[name].floor) is not None:
                    _floor(name, floor)
        return full

    @property
    def gated(self) -> list[str]:
        return [
            name
            for name, metric in GATE_METRICS.items()
            if self.metrics.get(name, self.defaults and metric.default)
        ]

    def tolerance(self, metric: str) -> tuple[float, float]:
        """A metric's margin, as a share, and its floor."""
        own = self.metrics.get(metric) or Tolerance()
        floor = GATE_METRICS[metric].floor if own.floor is None else _floor(metric, own.floor)
        return parse_percent(own.margin or self.margin) / 100, floor


def _floor(metric: str, typed: float | str) -> float:
    floor = parse_amount(typed, GATE_METRICS[metric].floor_unit)
    if floor < 0:
        raise ValueError(f"the floor of {metric} is negative")
    return floor
