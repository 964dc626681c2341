"""The `gate` section of a suite."""

from typing import Any, Literal, NamedTuple

from pydantic import Field, field_validator

from asrbench.metrics import Unit, known_metric
from asrbench.suite.fields import Count, Percentage, Positive, Section, names_as_keys
from asrbench.suite.quantities import parse_amount, parse_percent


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
