"""The `load` and `throughput` entries of a suite's `measure`."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from asrbench.suite.fields import Count, Positive, Section
from asrbench.suite.quantities import parse_amount

#: The range of a level's length, without `duration_s`. No stream is longer than the second.
SHORTEST_S, LONGEST_S = 20, 600

_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_ASCENDING = AfterValidator(lambda levels: sorted(set(levels)))


class LoadSpec(Section):
    streams: Annotated[list[Count], _ONE_OR_MORE, _ASCENDING] = [1, 2, 4, 8]
    """Numbers of live streams at once."""
    requests_per_s: Annotated[list[Positive], _ONE_OR_MORE, _ASCENDING] = [0.5, 1, 2, 4]
    """Mean rates of file requests, which arrive at random (Poisson) times."""
    duration_s: Positive | None = None
    """How long each level lasts. Left out, as long as its verdict takes: 20 to 600 s."""
    chunk_ms: Count = 200
    p95_ms: Annotated[Positive, BeforeValidator(lambda typed: parse_amount(typed, "ms"))] = 1000
    """The budget: a level meets it with no errors, a stable queue and a p95 delay within this."""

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
        if self.requests_per_s and self.requests_per_s[0] * (self.duration_s or SHORTEST_S) < 1:
            raise ValueError("the lowest `requests_per_s` sends no request within `duration_s`")
        return self


class ThroughputSpec(Section):
    batch_size: Count = 1
    beam_size: Count | None = None
    """Left out, the system's."""
    workers: Annotated[list[Count], Field(min_length=1), _ONE_OR_MORE, _ASCENDING] = [1]
    """Processes that share the device, or requests in flight to a server. A list is a sweep."""
