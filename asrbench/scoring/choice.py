"""Which normaliser each part of a run's data gets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Protocol

from asrbench.scoring.normalize import choose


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


def normalizers(name: str, clips: Iterable[Referenced]) -> dict[tuple[str, str], str]:
    texts = defaultdict(list)
    for clip in clips:
        texts[clip.dataset, clip.language].append(clip.text or "")
    return {part: choose(name, part[1], references, 1).name for part, references in texts.items()}
