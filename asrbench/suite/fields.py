"""The base class and field types of everything in a suite."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from asrbench.suite.quantities import parse_percent

T = TypeVar("T", int, float)


class Section(BaseModel):
    """A mapping in a suite. Unknown keys are errors, and docstrings become the schema's help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


def names_as_keys(value: Any) -> Any:
    """A list of names is short for a mapping with nothing after each key."""
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return dict.fromkeys(value)
    return value


def _ascending(values: list[T]) -> list[T]:
    if len(set(values)) < len(values):
        raise ValueError("a value is given twice")
    return sorted(values)


def _percentage(typed: str) -> str:
    parse_percent(typed)
    return typed


Percentage = Annotated[str, AfterValidator(_percentage)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Name = Annotated[str, Field(min_length=1)]
Sizes = Annotated[list[Count], Field(min_length=1), AfterValidator(_ascending)]
Edges = Annotated[list[Positive], AfterValidator(_ascending)]
