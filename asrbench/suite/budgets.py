"""The `budgets` section of a suite."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from asrbench.metrics import BUDGET_METRICS, SELECTORS, known_metric
from asrbench.suite.fields import Count, Name, Positive, Section
from asrbench.suite.quantities import parse_amount

ALL_SELECTORS = tuple(dict.fromkeys(key for keys in SELECTORS.values() for key in keys))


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
    silence_ms: Count | Literal["own"] | None = None
    """One wait of `turns`, or `own` for the engine's endpointing."""
    batch_size: Count | None = None
    beam_size: Count | None = None
    slice: Name | None = None
    workers: Count | None = None
    traffic: Literal["streams", "requests"] | None = None
    level: Positive | None = None
    """One level of the load sweep: streams at once, or requests a second."""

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
