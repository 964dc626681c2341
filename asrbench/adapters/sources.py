"""Finding the files that a program's code comes from."""

import json
import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

SOURCE_SUFFIXES = {".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".lua", ".R"}
#: What importing a folder runs.
ENTRY_POINTS = {"__init__", "__main__", "index"}
MAX_SOURCE_BYTES = 2**20

_TOP_LEVEL = re.compile(r"^([A-Za-z_]\w*)(?:/[^,]*\.(?:py|so)|\.py|\.[\w.-]*so),", re.M)


def distributions_of(file: str) -> list[Path]:
    """The `.dist-info` folders of the installed package that a module's file is in."""
    folder, found, rest = file.rpartition("-packages/")
    package = re.split(r"[/.]", rest, maxsplit=1)[0]
    return _installed(Path(folder + found)).get(package, []) if found else []


def loaded_by(files: Sequence[Path], arguments: Sequence[str], folder: Path) -> list[Path]:
    """The code that a command may load, found by the names in its arguments and its scripts.

    `files` are the program and the files among its arguments, and it runs in `folder`. A source
    file counts if it is named and lies in that folder, beside a script, on Python's path, or in a
    named folder below those. An installed Python package counts as its metadata.
    """
    python_path = _python_path(files[0], folder)
    libraries = [place for place in python_path if place.name.endswith("-packages")]
    scripts = [file for file in files if _source(file)]
    folders = {folder, *(script.parent for script in scripts), *python_path} - {*libraries}
    words, found = _words(" ".join(arguments)) | ENTRY_POINTS, set(scripts)
    unread, listed = [*scripts], cache(_entries)
    while True:
        for file in unread:
            words |= _words(_source(file))
        named = {entry for place in folders for entry in listed(place) if entry.stem in words}
        unread = [entry for entry in named - found if entry.suffix in SOURCE_SUFFIXES]
        below = {entry for entry in named - folders if entry.is_dir() and not entry.is_symlink()}
        if not unread and not below:
            break
        found, folders = found | {*unread}, folders | below
    installed = (
        info for at in libraries for word in words for info in _installed(at).get(word, ())
    )
    return sorted(found - {*files} | {info / "METADATA" for info in installed})


@cache
def _installed(folder: Path) -> dict[str, list[Path]]:
    """By importable name. `importlib.metadata.packages_distributions` takes ten times as long."""
    found = defaultdict(list)
    for record in folder.glob("*.dist-info/RECORD"):
        for name in set(_TOP_LEVEL.findall(record.read_text(errors="replace"))):
            found[name].append(record.parent)
    return found


def _python_path(program: Path, folder: Path) -> list[Path]:
    """Where the program imports from, the standard library aside, if Python runs it."""
    first_line = _source(program).partition("\n")[0]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        command = shlex.split(first_line[2:]) if first_line.startswith("#!") else [str(program)]
        if any(Path(word).name.startswith("python") for word in command):
            ask = "import json, os, sys; print(json.dumps([os.__file__, *sys.path]))"
            answer = subprocess.check_output([*command, "-c", ask], cwd=folder, timeout=30)
            stdlib, *places = (folder / place for place in json.loads(answer))
            return [place for place in places if place != stdlib.parent]
    return []


def _source(file: Path) -> str:
    """A script's text, or nothing for another kind of file."""
    with suppress(OSError), file.open("rb") as content:
        text = content.read(MAX_SOURCE_BYTES)
        if file.suffix in SOURCE_SUFFIXES or text.startswith(b"#!"):
            return text.decode(errors="replace")
    return ""


def _words(text: str) -> set[str]:
    return {*re.findall(r"\w+", text), *re.findall(r"[\w-]+", text)}


def _entries(folder: Path) -> list[Path]:
    """Its source files and folders, for it may also hold a corpus."""
    with suppress(OSError), os.scandir(folder) as entries:
        suffixes = tuple(SOURCE_SUFFIXES)
        return [Path(entry) for entry in entries if entry.name.endswith(suffixes) or entry.is_dir()]
    return []
