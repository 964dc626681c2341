"""The `load` and `throughput` entries of a suite's `measure`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, model_validator

from asrbench.suite.fields import Count, Positive, Section
from asrbench.suite.quantities import parse_amount
from asrbench.suite.turns import Mode

#: The range of a level's length, without `duration_s`. No stream is longer than the second.
SHORTEST_S, LONGEST_S = 20, 600
STREAMS = [1, 2, 4, 8]


def _sweep(level: Any, *words: str) -> PlainValidator:
    """Takes one level or a list of them, which it puts in order, or else one of these words."""
    levels = list[level]

    def validate(value: Any) -> Any:
        if value in words:
            return value
        if words and isinstance(value, str):
            raise ValueError(f"give a number, a list of numbers or {' or '.join(words)}")
        listed = value if isinstance(value, list) else [value]
        return sorted(set(TypeAdapter(levels).validate_python(listed)))

    typed = level | levels | Literal[words] if words else level | levels
    return PlainValidator(validate, json_schema_input_type=typed)


class LoadSpec(Section):
    streams: Annotated[list[Count] | Literal["auto"], _sweep(Count, "auto")] = STREAMS
    """Numbers of live calls at once. `auto` searches for the most that meet the budget."""
    max_streams: Count | None = None
    """Where `auto` stops. Left out, at 1024, or at 64 for a server, whose audio may be paid for."""
    requests_per_s: Annotated[list[Positive], _sweep(Positive)] = [0.5, 1, 2, 4]
    """Mean rates of file requests, which arrive at random (Poisson) times."""
    duration_s: Positive | None = None
    """How long each level lasts. Left out, as long as its verdict takes: 20 to 600 s."""
    mode: Mode = "auto"
    """How an engine gets a call. `auto` streams it to a streaming model, and gives others turns."""
    chunk_ms: Count = 200
    silence_ms: Count | None = None
    """The silence that ends a turn. Left out, only file engines get turns, ended by 500 ms."""
    p95_ms: Annotated[Positive, BeforeValidator(lambda typed: parse_amount(typed, "ms"))] = 1000
    """The budget: a level meets it with no errors, a stable queue and a p95 delay within this."""

    @property
    def asks_for_calls(self) -> bool:
        """Whether the suite names live calls, so that even a file engine is given them."""
        return bool(self.streams and self.model_fields_set & {"streams", "mode", "silence_ms"})

    @model_validator(mode="before")
    @classmethod
    def _only_the_named_sweep(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.keys() & {"streams", "requests_per_s"}:
            return {"streams": [], "requests_per_s": [], **value}
        return value

    @model_validator(mode="after")
    def _has_levels(self) -> "LoadSpec":
        if not (self.streams or self.requests_per_s):
            raise ValueError("give `streams` or `requests_per_s` at least one level")
        if self.max_streams and self.streams != "auto":
            raise ValueError("`max_streams` is where a search stops, so it needs `streams: auto`")
        if self.requests_per_s and self.requests_per_s[0] * (self.duration_s or SHORTEST_S) < 1:
            raise ValueError("the lowest `requests_per_s` sends no request within `duration_s`")
        return self


class ThroughputSpec(Section):
    batch_size: Count = 1
    beam_size: Count | None = None
    """Left out, the system's."""
    workers: Annotated[list[Count], _sweep(Count), Field(min_length=1)] = [1]
    """Processes that share the device, or requests in flight to a server. A list is a sweep."""
