"""A suite: what to measure, on which audio, with which systems."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from asrbench.data.bands import DEFAULT_EDGES
from asrbench.data.spec import DatasetSpec, Normalizer
from asrbench.stages import BOUNDARIES, STAGES
from asrbench.suite.budgets import Budget
from asrbench.suite.fields import Count, Name, Positive, Section
from asrbench.suite.gating import GateSpec
from asrbench.suite.measures import DEFAULT_MEASURES, Measures
from asrbench.suite.quantities import parse_amount


def parse_time_limit(typed: object) -> float | None:
    """In seconds, which a bare number is taken to be in. `none` is no limit."""
    if typed is None or str(typed).lower() == "none":
        return None
    with suppress(ValueError):
        if (seconds := parse_amount(typed, "s")) > 0:
            return seconds
    raise ValueError(f"{typed!r} is not a time above 0, such as 90s, 5min or 1h, or `none`")


class Price(Section):
    per_audio_hour: Positive | None = None
    per_machine_hour: Positive | None = None


class System(Section):
    name: Name
    adapter: Name
    """An installed adapter's name, `./file.py:Class` or `package.module:Class`."""
    options: dict[str, Any] = Field(default_factory=dict)
    beam_size: Count = 1
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    threads: Count | None = None
    """CPU threads for the engine. Left out, the engine chooses."""
    python: Name | None = None
    """The interpreter that runs this system, if not asrbench's own."""
    hardware: Name | None = None
    """What a remote system runs on."""
    price: Price | None = None
    timeout_s: Positive | None = None
    """Replaces the suite's `timeout_s`."""
    datasets: Annotated[list[Name], Field(min_length=1)] | None = None
    """The datasets that it is given. Left out, all of them."""
    measure: Measures | None = None
    """Replaces the suite's `measure`."""
    matrix: dict[str, Annotated[list[Any], Field(min_length=1)]] | None = None
    """Keys of this system, such as `options.dtype`, with values. Each combination is a system."""


class Suite(Section):
    name: Name | None = None
    """Left out, the suite file's name."""
    notes: list[str] = Field(default_factory=list)
    """Sentences for the top of the report."""
    boundary: str | list[str] = "file-to-text"
    """file-to-text, array-to-text, model-only, or a list of consecutive stages."""
    warmup: Annotated[int, Field(ge=0)] | Literal["auto"] = "auto"
    """Calls to discard in each worker at each setting. `auto`: until each band's times settle."""
    normalizer: Normalizer = "auto"
    language: Name = "en"
    """The language of datasets that state none."""
    slices: list[Name] = Field(default_factory=list)
    """Manifest columns to break the error rate down by, besides dataset and duration band."""
    seed: Annotated[int, Field(ge=0)] = 0
    schedule: Literal["auto", "blocks"] = "auto"
    """`blocks` keeps one system in memory at a time. `auto` interleaves them if they fit."""
    time_limit: str | float | None = None
    """How long `run` may take, such as `5min`. It hears the clips that fit. A gate has its own."""
    timeout_s: Positive | None = None
    """How long one call may take. Left out, 120 s plus 20 times its audio."""
    load_timeout_s: Positive = 1800
    """How long loading a model may take, any download included."""
    production_band: tuple[float, float | None] | None = None
    """The band to rank on, as [low, high]. Left out, every clip counts."""
    alignment_reference: Name | None = None
    """The system whose word times are the reference. Left out, the dataset's are."""
    baseline: Name | None = None
    """The system that the others are compared with. Left out, the first."""
    datasets: Annotated[list[DatasetSpec], Field(min_length=1)]
    systems: Annotated[list[System], Field(min_length=1)]
    measure: Measures = DEFAULT_MEASURES
    budgets: list[Budget] = Field(default_factory=list)
    gate: GateSpec = GateSpec()

    @field_validator("boundary")
    @classmethod
    def _known_boundary(cls, value: str | list[str]) -> str | list[str]:
        if isinstance(value, str):
            if value not in BOUNDARIES:
                raise ValueError(f"use {', '.join(BOUNDARIES)} or a list of stages")
        elif not value or not any(
            tuple(value) == STAGES[first : first + len(value)] for first in range(len(STAGES))
        ):
            raise ValueError(f"list consecutive stages, in this order: {', '.join(STAGES)}")
        return value

    @field_validator("time_limit", mode="before")
    @classmethod
    def _is_a_time(cls, value: Any) -> Any:
        parse_time_limit(value)
        return value

    @property
    def stages(self) -> tuple[str, ...]:
        """The stages inside the timer."""
        return BOUNDARIES[self.boundary] if isinstance(self.boundary, str) else (*self.boundary,)

    @property
    def boundary_name(self) -> str:
        named = (name for name, stages in BOUNDARIES.items() if stages == self.stages)
        return next(named, "+".join(self.stages))

    @property
    def band_edges(self) -> list[float]:
        """The band edges, which are the same for every system."""
        measures = [self.measure, *(system.measure for system in self.systems)]
        stated = (
            m.rtf.bands for m in measures if m and m.rtf and "bands" in m.rtf.model_fields_set
        )
        return next(stated, list(DEFAULT_EDGES))

    def measures(self, system: System) -> Measures:
        return system.measure or self.measure

    def dataset_names(self, system: System) -> list[str]:
        names = [dataset.name for dataset in self.datasets]
        return [name for name in names if system.datasets is None or name in system.datasets]

    def system(self, name: str) -> System:
        return next(system for system in self.systems if system.name == name)
