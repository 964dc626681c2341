"""The user's own normaliser, `./file.py:function`."""

import runpy
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from asrbench.errors import InputError
from asrbench.scoring.normalize import Normalizer

Function = Callable[[str], str]


def is_own(name: str) -> bool:
    return ".py:" in name


def file_of(name: str, base_dir: Path) -> Path:
    return (base_dir / Path(name.rpartition(":")[0]).expanduser()).resolve()


def load(name: str, base_dir: Path) -> Function:
    """Run the user's file, and return the function in it."""
    place, _, attribute = name.rpartition(":")
    path = file_of(name, base_dir)
    if not path.is_file():
        raise InputError(f"normalizer {name}: there is no file {path}")
    try:
        found = _names_in(path, path.read_bytes()).get(attribute)
    except Exception as error:
        raise InputError(f"cannot import {name}: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise InputError(f"normalizer {name}: {place} has no function called {attribute}")
    return found


@dataclass(frozen=True)
class OwnNormalizer(Normalizer):
    """Looks texts up in `known`. With a `function`, it adds those that are not there."""

    function: Function | None = None
    known: dict[str, str] = field(default_factory=dict)

    def __call__(self, texts: Sequence[str]) -> list[str]:
        for text in texts:
            if text not in self.known:
                self.known[text] = self._normalize(text)
        return [self.known[text] for text in texts]

    def each(self, texts: Sequence[str]) -> list[str]:
        return self(texts)

    def _normalize(self, text: str) -> str:
        if not text:
            return ""
        if self.function is None:
            raise InputError(
                f"this run does not hold what {self.name} made of all its texts. Rescore it with "
                f"`asrbench report --normalizer {self.name}`, or with another normalizer"
            )
        try:
            result = self.function(text)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"normalizer {self.name} failed on {text[:60]!r}: {cause}") from error
        if not isinstance(result, str):
            raise InputError(f"normalizer {self.name} returned {type(result).__name__}, not str")
        return Normalizer("none", self.language)([result])[0]


@cache
def _names_in(path: Path, source: bytes) -> dict:
    """The file is run once for each version of its source, and can import its neighbours."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    return runpy.run_path(str(path), run_name=f"asrbench_normalizer_{path.stem}")
