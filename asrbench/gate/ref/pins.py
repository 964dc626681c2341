"""Finding dependency pins that differ between two versions of a project."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

import yaml


def _requirements(text: str) -> Iterable[str]:
    return (re.sub(r"(^|\s)#.*|--hash[= ]\S+|\\$", "", line) for line in text.splitlines())


def _pyproject(text: str) -> Iterable[str]:
    document = tomllib.loads(text)
    project = document.get("project", {})
    yield from project.get("dependencies", [])
    for extra in project.get("optional-dependencies", {}).values():
        yield from extra
    poetry = document.get("tool", {}).get("poetry", {}).get("dependencies", {})
    yield from (f"{name}={version}" for name, version in poetry.items())


def _toml_lock(text: str) -> Iterable[str]:
    document = tomllib.loads(text)
    for package in document.get("package", []) + document.get("packages", []):
        source = package.get("source", {})
        if not {"editable", "virtual"} & set(source):
            yield f"{package['name']}=={package.get('version')}{source.get('git', '')}"


def _pipfile_lock(text: str) -> Iterable[str]:
    packages = json.loads(text).get("default", {})
    return (f"{name}{pin.get('version', pin.get('ref'))}" for name, pin in packages.items())


def _conda(text: str) -> Iterable[str]:
    for entry in yaml.safe_load(text).get("dependencies", []):
        yield from entry.get("pip", []) if isinstance(entry, dict) else [entry]


_READERS: dict[str, Callable[[str], Iterable[str]]] = {
    "*requirements*.txt": _requirements,
    "requirements/*.txt": _requirements,
    "constraints*.txt": _requirements,
    "pyproject.toml": _pyproject,
    "uv.lock": _toml_lock,
    "poetry.lock": _toml_lock,
    "pdm.lock": _toml_lock,
    "pylock*.toml": _toml_lock,
    "Pipfile.lock": _pipfile_lock,
    "environment.y*ml": _conda,
}


def changed_pins(before: Path, after: Path, names: Iterable[str]) -> list[str]:
    """One line for each of the named files whose pins differ between two folders."""
    changes = []
    for name in sorted(names):
        read = next((r for glob, r in _READERS.items() if PurePosixPath(name).match(glob)), None)
        if read and (old := _pins(before / name, read)) != (new := _pins(after / name, read)):
            changes.append(f"{name}: {_some(old - new)} -> {_some(new - old)}")
    return changes


def _pins(path: Path, read: Callable[[str], Iterable[str]]) -> set[str]:
    if not path.is_file():
        return set()
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        pins = list(read(text))
    except (ValueError, KeyError, AttributeError, TypeError, yaml.YAMLError):
        pins = text.splitlines()  # Any change to a file that cannot be parsed counts.
    return {"".join(str(pin).lower().split()) for pin in pins} - {""}


def _some(pins: set[str]) -> str:
    more = f" and {len(pins) - 3} more" if len(pins) > 3 else ""
    return (", ".join(sorted(pins)[:3]) or "nothing") + more
