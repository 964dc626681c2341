"""What each installed adapter declares, read without importing its engine."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asrbench.adapters.base import Adapter
from asrbench.adapters.discovery import find, installed, require
from asrbench.errors import InputError, MissingExtra


class Entry(NamedTuple):
    name: str
    runs: str
    abilities: list[str]
    #: What it takes to use it here, if anything.
    needs: str | None
    tested: str = ""


def catalogue(base_dir: Path) -> Iterator[Entry]:
    for name in installed():
        try:
            kind = find(name, base_dir)
        except InputError as error:  # One broken plugin must not hide the others.
            yield Entry(name, "", [], str(error))
            continue
        abilities = {
            "files": kind.defines("transcribe"),
            "streams": kind.defines("stream"),
            "beams": kind.beams,
            "batches": kind.batches,
            "word times": kind.word_times,
            "stages": bool(kind.stages),
            "keywords": "keywords" in getattr(kind.Options, "model_fields", ()),
        }
        runs = "remote" if kind.remote else "local"
        able = [what for what, can in abilities.items() if can]
        yield Entry(name, runs, able, _needs(kind), kind.tested)


def _needs(kind: type[Adapter]) -> str | None:
    try:
        require(kind)
    except MissingExtra:
        return f'pip install ".[{kind.extra}]"'
    except InputError as error:
        return str(error)
    if variable := getattr(kind, "default_key_env", None):
        return f"{variable}, or a base_url"
    return "a server" if kind.remote else None
