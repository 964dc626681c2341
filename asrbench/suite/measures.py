"""The `measure` section of a suite."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from asrbench.data.bands import DEFAULT_EDGES
from asrbench.suite.capacity import LoadSpec, ThroughputSpec
from asrbench.suite.fields import Count, Edges, Percentage, Positive, Section, Sizes, names_as_keys
from asrbench.suite.quantities import parse_percent
from asrbench.suite.turns import TurnsSpec

#: `repeats`, where a precision target is given without it.
MOST_REPEATS = 10


class AccuracySpec(Section):
    """One offline pass over every clip, for the error rates alone."""


class RtfSpec(Section):
    bands: Edges = list(DEFAULT_EDGES)
    """The upper edges of the duration bands, in seconds."""
    repeats: Count = 3
    """Passes over every clip, each in a fresh worker. With `precision` the most, by default 10."""
    precision: Percentage | None = None
    """Stop repeating once fresh workers agree on every band's median within this, such as 2%."""

    @model_validator(mode="before")
    @classmethod
    def _room_to_repeat(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("precision"):
            return {"repeats": MOST_REPEATS, **value}
        return value

    @model_validator(mode="after")
    def _reachable(self) -> "RtfSpec":
        if self.target == 0:
            raise ValueError("`precision` must be above 0%")
        if self.target and self.repeats < 3:
            raise ValueError("`precision` needs 3 or more `repeats`, to judge it by")
        return self

    @property
    def target(self) -> float | None:
        """The precision, in percent."""
        return None if self.precision is None else parse_percent(self.precision)

    def missed_by(self, percent: float | None) -> bool:
        """Whether a measured precision falls short of the target."""
        return bool(percent and self.target and percent > self.target)


class BatchSpec(Section):
    sizes: Sizes = [1, 2, 4, 8, 16]
    clip_s: Positive = 10
    """The clips nearest to this length are used."""
    repeats: Count = 3
    find_max: bool = False
    """Search for the largest batch that fits the GPU, or `host_limit_gib`."""
    host_limit_gib: Positive | None = None
    """A batch that needs more host memory than this counts as out of memory."""
    max_size: Count = 1024
    """Where `find_max` stops looking."""


class StreamingSpec(Section):
    chunk_ms: Sizes = [200, 500, 1000]
    paced_audio_s: Positive = 60
    """Audio to play in real time at each chunk size, shared among the datasets."""
    trailing_silence_s: Annotated[float, Field(ge=0)] = 0
    """Play the paced clips again with this much silence after them, to time the endpoint."""
    max_backlog_s: Positive = 10
    """An engine that falls this far behind the audio cannot keep up, and is stopped."""


class BeamSpec(Section):
    sizes: Sizes = [1, 2, 5]
    repeats: Count = 1


class Measures(Section):
    """The measurements to make. Only those named are made."""

    accuracy: AccuracySpec | None = None
    rtf: RtfSpec | None = None
    batch: BatchSpec | None = None
    streaming: StreamingSpec | None = None
    turns: TurnsSpec | None = None
    beam: BeamSpec | None = None
    load: LoadSpec | None = None
    throughput: ThroughputSpec | None = None

    @model_validator(mode="before")
    @classmethod
    def _named_means_on(cls, value: Any) -> Any:
        """`rtf:` with nothing after it, and `[rtf, beam]`, ask for the defaults."""
        value = names_as_keys(value)
        if not isinstance(value, dict):
            return value
        if not value:
            raise ValueError("name at least one measurement, or leave `measure` out for all")
        return {name: {} if spec is None else spec for name, spec in value.items()}


DEFAULT_MEASURES = Measures(
    rtf=RtfSpec(), batch=BatchSpec(), streaming=StreamingSpec(), beam=BeamSpec()
)
