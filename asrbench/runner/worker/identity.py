"""What a loaded adapter is made of: its code, its libraries and its model's files."""

import hashlib
import platform
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from asrbench.adapters.base import Adapter
from asrbench.adapters.sources import distributions_of

STDLIB = sysconfig.get_path("stdlib")
ENGINE_PACKAGES = ("asrbench.adapters.", "asrbench.elastic.")
HARNESS = (
    "asrbench.adapters.discovery",
    "asrbench.adapters.sources",
    "asrbench.adapters.remote.secret",
)
#: Options that name somewhere to write. Those files change without the model changing.
OUTPUT_KEY = re.compile(r"(^|[_-])(log|out|output|cache|te?mp|trace)s?(file|dir)?($|[_-])")


def module_files() -> dict[str, str]:
    # Not getattr: lazy modules answer it by importing.
    files = {n: getattr(m, "__dict__", {}).get("__file__") for n, m in [*sys.modules.items()]}
    return {n: f for n, f in files.items() if isinstance(f, str) and not n.startswith("__")}


def code(adapter: type[Adapter]) -> dict[str, str]:
    """Hash the adapter's own package, and every imported module that is not a library's."""
    own = ((name, file) for name, file in module_files().items() if _is_code(name, file, adapter))
    return {name: found for name, file in own if (found := digest(Path(file)))}


def digest(file: Path) -> str | None:
    try:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()[:16]
    except OSError:
        return None


def versions() -> dict[str, str]:
    """The version of Python and of each imported library, by the name that it is installed as."""
    found = {"python": platform.python_version()}
    for folder in sorted({d for file in module_files().values() for d in distributions_of(file)}):
        name, _, version = folder.stem.partition("-")
        found[name.lower()] = version
    for name in {name.partition(".")[0] for name in [*sys.modules]} - sys.stdlib_module_names:
        if not name.startswith("_") and name.lower() not in found:  # such as an editable one
            with suppress(metadata.PackageNotFoundError):
                found[name] = metadata.version(name)
    return dict(sorted(found.items()))


class Imports:
    """Notices the code that an adapter imports only once it is called."""

    def __init__(self) -> None:
        self._adapter: type[Adapter] | None = None
        self._count = 0
        self._seen: set[str] = set()

    def begin(self, adapter: type[Adapter]) -> None:
        self._adapter, self._count, self._seen = adapter, len(sys.modules), {*sys.modules}

    def new(self) -> dict[str, str]:
        """The files imported since last asked, with hashes. A library's is its metadata."""
        if self._adapter is None or len(sys.modules) == self._count:
            return {}
        files: set[Path] = set()
        known = {name.partition(".")[0] for name in self._seen}
        for name, file in module_files().items():
            if name not in self._seen and _is_code(name, file, self._adapter):
                files.add(Path(file))
            elif name.partition(".")[0] not in known:
                files |= {folder / "METADATA" for folder in distributions_of(file)}
        self.begin(self._adapter)
        return {str(file): found for file in files if (found := digest(file))}


def _is_code(name: str, file: str, adapter: type[Adapter]) -> bool:
    own, package = adapter.__module__.partition(".")[0], name.partition(".")[0]
    if not Path(file).is_absolute():
        return False
    if package == "asrbench":
        return own == package and name.startswith(ENGINE_PACKAGES) and not name.startswith(HARNESS)
    return package == own or not (file.startswith(STDLIB) or "-packages/" in file)


def model_files(adapter: Adapter) -> list[Path]:
    """The adapter's own list or, if it gives none, what its options name for reading."""
    if adapter.defines("files") or adapter.remote:
        return [Path(path) for path in adapter.files()]
    inputs = {key: value for key, value in adapter.options.items() if not OUTPUT_KEY.search(key)}
    return named_files(inputs, adapter.base_dir)


def named_files(options: dict[str, Any], base_dir: Path) -> list[Path]:
    named = (base_dir / text for text in _strings(options) if text.strip("./"))
    return [path for path in named if _exists(path)]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # such as a prompt that is too long to be a file's name
        return False
