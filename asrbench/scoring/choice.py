"""Which normaliser each part of a run's data gets."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol

from asrbench.scoring.normalize import resolve


class Referenced(Protocol):
    @property
    def dataset(self) -> str: ...
    @property
    def language(self) -> str: ...
    @property
    def text(self) -> str | None: ...


def normalizers(name: str, clips: Iterable[Referenced]) -> dict[tuple[str, str], str]:
    """By (dataset, language). The references decide, so every system's text gets the same."""
    texts = defaultdict(list)
    for clip in clips:
        texts[clip.dataset, clip.language].append(clip.text or "")
    return {part: resolve(name, part[1], references) for part, references in texts.items()}
