"""Choosing and holding the folder that a run or a gate writes to."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from os import PathLike
from pathlib import Path

from asrbench.errors import InputError
from asrbench.results.log import LOCK_NAME, LOG_NAME, SampleLog, locked

REPORTS = Path("reports")


@contextmanager
def output_folder(out: str | PathLike[str] | None, name: str) -> Iterator[Path]:
    """Hold `out`, or a new folder in `reports/` that is removed again if it gets no samples."""
    folder = Path(out) if out is not None else new_folder(name)
    try:
        with locked(folder):
            yield folder
    finally:
        if out is None and not (folder / LOG_NAME).exists():
            (folder / LOCK_NAME).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()


def new_folder(name: str) -> Path:
    """Make a folder in `reports/` that no other run has."""
    plain = re.sub(r"\W+", "-", name).strip("-")[:50] or "run"
    stem = f"{plain}-{datetime.now():%Y%m%d-%H%M%S}"
    for number in count(1):
        folder = REPORTS / (stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"cannot make {folder}: {error.strerror}. Use --out.") from None
        break
    return folder


def earlier_log(folder: Path, resume: bool) -> SampleLog | None:
    """The run to resume, or None for an empty folder. Any other folder is refused."""
    if (folder / LOG_NAME).exists():
        if not resume:
            raise InputError(f"{folder} holds a run. Add --resume to continue it, or pick another.")
        return SampleLog.read(folder)
    refuse_occupied(folder)
    return None


def refuse_occupied(folder: Path) -> None:
    if any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(f"{folder} is not empty. Give --out a new or empty folder.")
