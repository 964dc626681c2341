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

ENGINE_PACKAGES = ("asrbench.adapters.", "asrbench.elastic.")
HARNESS = ("asrbench.adapters.discovery", "asrbench.adapters.remote.secret")
#: Options that name somewhere to write. Those files change without the model changing.
OUTPUT_KEY = re.compile(r"(^|[_-])(log|out|output|cache|te?mp|trace)s?(file|dir)?($|[_-])")


def module_files() -> dict[str, str]:
    # Not getattr: lazy modules answer it by importing.
    files = {n: getattr(m, "__dict__", {}).get("__file__") for n, m in [*sys.modules.items()]}
    return {n: f for n, f in files.items() if isinstance(f, str) and not n.startswith("__")}


def code(adapter: type[Adapter]) -> dict[str, str]:
    """Hash the adapter's own package, and every imported module that is not a library's."""
    own = adapter.__module__.partition(".")[0]
    stdlib = sysconfig.get_path("stdlib")
    hashes = {}
    for name, file in module_files().items():
        package = name.partition(".")[0]
        if package == "asrbench":
            wanted = (
                own == package and name.startswith(ENGINE_PACKAGES) and not name.startswith(HARNESS)
            )
        else:
            library = file.startswith(stdlib) or "-packages/" in file
            wanted = package == own or not library
        if wanted and Path(file).is_absolute():
            with suppress(OSError):
                hashes[name] = hashlib.sha256(Path(file).read_bytes()).hexdigest()[:16]
    return hashes


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    packages = {name.partition(".")[0] for name in [*sys.modules]} - sys.stdlib_module_names
    for name in sorted(packages):
        if not name.startswith("_"):
            with suppress(metadata.PackageNotFoundError):
                found[name] = metadata.version(name)
    return found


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
