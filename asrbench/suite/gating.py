"""The `gate` section of a suite."""

from typing import Any, Literal

from pydantic import Field, field_validator

from asrbench.metrics import METRICS, known_metric
from asrbench.suite.fields import Count, Percentage, Positive, Section, names_as_keys
from asrbench.suite.quantities import parse_amount, parse_percent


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
    """How long the gate may take. The suite's `time_limit` is for runs, and does not apply."""
    metrics: dict[str, Tolerance | Literal[False]] = Field(default_factory=dict)
    """Metrics to add, to give a tolerance of their own, or to switch off with `false`."""
    defaults: bool = True
    """If false, only the metrics named are gated."""
    chunk_ms: Count | None = None
    """The only chunk size to gate. Left out, all that the suite measures."""
    batch_size: Count | None = None
    """The only batch size to gate. Left out, all that the suite measures."""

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
            known_metric(str(name))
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
            for name, metric in METRICS.items()
            if self.metrics.get(name, self.defaults and metric.gated)
        ]

    def tolerance(self, metric: str) -> tuple[float, float]:
        """A metric's margin, as a share, and its floor."""
        own = self.metrics.get(metric) or Tolerance()
        floor = METRICS[metric].floor if own.floor is None else _floor(metric, own.floor)
        return parse_percent(own.margin or self.margin) / 100, floor


def _floor(metric: str, typed: float | str) -> float:
    floor = parse_amount(typed, METRICS[metric].floor_unit)
    if floor < 0:
        raise ValueError(f"the floor of {metric} is negative")
    return floor
