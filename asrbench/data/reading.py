"""What every format's reader is given, and what it gives back."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from asrbench.data.clip import Source
from asrbench.data.headers import AudioInfo, BadAudio
from asrbench.data.problems import Problems
from asrbench.data.spec import DatasetSpec
from asrbench.errors import InputError, suggest
from asrbench.transcript import Word

AUDIO_SUFFIXES = frozenset(
    ".wav .flac .mp3 .ogg .oga .opus .m4a .mp4 .aac .webm .mka .sph .aif .aiff .au .caf".split()  # noqa: SIM905
)
_DEMO = Path(__file__).parents[1] / "demo"
#: The manifests of the synthetic sets that come with asrbench, by the `path` that names them.
PACKAGED = {
    "asrbench:demo": _DEMO / "manifest.jsonl",
    "asrbench:no-speech": _DEMO / "no-speech" / "manifest.jsonl",
}


@dataclass(slots=True)
class Row:
    """A clip as its manifest describes it, before anyone has looked at the audio."""

    file: Path
    line: int | None
    id: str
    source: Source
    text: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    language: str | None = None
    words: tuple[Word, ...] | None = None
    stated_s: float | None = None
    """The manifest's claim about the length of a whole file."""
    recording: str | None = None
    """The manifest's name for the recording, which a CTM file may use."""
    duration_s: float = 0.0
    """Filled in from the audio."""
    weight: float = 1.0
    entities: tuple[str, ...] = ()
    markup: bool = False

    @property
    def place(self) -> str:
        return str(self.file) if self.line is None else f"{self.file}:{self.line}"


@dataclass
class Reading:
    spec: DatasetSpec
    base_dir: Path
    problems: Problems = field(default_factory=Problems)
    warnings: list[str] = field(default_factory=list)
    #: Each recording's shape or fault. Some files must be decoded whole to learn it.
    probed: dict[object, AudioInfo | BadAudio | InputError] = field(default_factory=dict)

    def complain(self, problem: str) -> None:
        self.problems.add(problem)

    def warn_of(self, places: list[str], what: str) -> None:
        """One warning for a fault that many rows may share."""
        if places:
            more = f" (and {len(places) - 1:,} more)" if len(places) > 1 else ""
            self.warnings.append(f"{places[0]}{more}: {what}")

    def resolve(self, typed: str) -> Path:
        """A path from the suite."""
        if typed.startswith("asrbench:"):
            if typed not in PACKAGED:
                hint = suggest(typed, list(PACKAGED))
                raise InputError(f"dataset {self.spec.name}: there is no set {typed!r}. {hint}")
            return PACKAGED[typed]
        return Path(respelled(str(self.base_dir.absolute() / os.path.expanduser(typed))))  # noqa: PTH111

    def locator(self, *folders: Path) -> "Locator":
        if self.spec.audio_root is None:
            return Locator([*folders, self.base_dir.absolute()])
        root = self.resolve(self.spec.audio_root)
        if not root.is_dir():
            raise InputError(f"dataset {self.spec.name}: audio_root {root} is not a folder")
        return Locator([root])

    def command(self, command: str, place: str, folder: Path) -> Source:
        if not self.spec.allow_commands:
            raise InputError(
                f"{place}: the audio comes from a shell command (`{command:.80}`). If you trust "
                f"this file, add `allow_commands: true` to the dataset {self.spec.name} "
                "(for `align`, pass --allow-commands)"
            )
        return Source(str(self.locator(folder).roots[0]), command=command)


class Locator:
    """Makes a manifest's audio paths absolute.

    Relative paths start from the first root that holds one of them. It is then the root of all
    the rest, so a missing file is never replaced by its namesake elsewhere.
    """

    def __init__(self, roots: list[Path]) -> None:
        self.roots = roots
        self._prefix: str | None = None

    def __call__(self, typed: str) -> str:
        if typed[0] in "/~" or (os.name == "nt" and Path(typed).is_absolute()):
            return os.path.expanduser(typed)  # noqa: PTH111
        if self._prefix is None:
            holders = (root for root in self.roots if _exists(respelled(f"{root}{os.sep}{typed}")))
            if (root := next(holders, None)) is None:
                return f"{self.roots[0]}{os.sep}{typed}"
            self._prefix = f"{root}{os.sep}"
        return self._prefix + typed


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises on a name that is too long)


def respelled(path: str) -> str:
    """The spelling of a path that exists, given Windows' backslashes and macOS's accents."""
    forward = path.replace("\\", "/")
    spellings = (path, forward, *(unicodedata.normalize(form, forward) for form in ("NFC", "NFD")))  # type: ignore[arg-type]
    return next(filter(_exists, dict.fromkeys(spellings)), path)


def walk(folder: Path) -> Iterator[Path]:
    """Every file below a folder, in a fixed order, without hidden files or link loops."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))
