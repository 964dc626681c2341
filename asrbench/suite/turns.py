"""The `turns` measurement of a suite."""

from typing import Any, Literal

from pydantic import field_validator

from asrbench.suite.fields import Count, Positive, Section, Sizes

Mode = Literal["auto", "stream", "file"]


class TurnsSpec(Section):
    silence_ms: Sizes = [200, 500]
    """The waits: a turn ends after this much silence."""
    mode: Mode = "auto"
    """How an engine gets a turn. `auto` streams it only to a streaming model."""
    chunk_ms: Count = 100
    """The chunks that a streaming engine is fed."""
    paced_audio_s: Positive = 120
    """Audio to play in real time at each wait, shared among the datasets."""
    max_wait_s: Positive = 3
    """How long an engine's own endpointing is given, after the end of speech."""

    @field_validator("silence_ms", mode="before", json_schema_input_type=int | list[int])
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]
