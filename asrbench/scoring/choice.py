"""What scoring reads of a suite and its clips, and which normaliser each dataset asks for."""

from collections.abc import Sequence
from typing import Protocol


class Referenced(Protocol):
    """A `Clip` or a `Reference`."""

    @property
    def dataset(self) -> str: ...
    @property
    def entry(self) -> str: ...
    @property
    def language(self) -> str: ...
    @property
    def duration_s(self) -> float: ...
    @property
    def text(self) -> str | None: ...
    @property
    def entities(self) -> tuple[str, ...]: ...
    @property
    def markup(self) -> bool: ...


class _Dataset(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def normalizer(self) -> str | None: ...


class Stated(Protocol):
    """A `Suite`."""

    @property
    def normalizer(self) -> str: ...
    @property
    def datasets(self) -> Sequence[_Dataset]: ...


def asked(suite: Stated, instead: str | None = None) -> dict[str, str]:
    """The normaliser named for each dataset. Any name but the suite's own replaces them all."""
    instead = None if instead == suite.normalizer else instead
    return {d.name: instead or d.normalizer or suite.normalizer for d in suite.datasets}
