"""The folder that holds downloaded sets. A set is in it whole, or not at all."""

import hashlib
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

from asrbench.atomic import write_atomically
from asrbench.errors import InputError


class NamedSet:
    """A set that can be downloaded."""

    #: The parts of its folder's path in the cache.
    key: tuple[str, ...]
    #: What is downloaded and from where, for `check`.
    about: str
    #: The file or folder to read, within the download.
    entry = "."
    language: str | None = None

    def require(self) -> None:
        """Refuse a set whose client is not installed."""

    def pin(self) -> dict[str, Any]:
        """Settle exactly what to download, as JSON values."""
        raise NotImplementedError

    def download(self, pin: dict[str, Any], scratch: Path, into: Path) -> None:
        """Fill `into`. What an interrupted try left in `scratch` is still there."""
        raise NotImplementedError


def root() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "asrbench")
    return Path(os.environ.get("ASRBENCH_CACHE") or usual).expanduser().absolute()


def folder_of(named: NamedSet) -> Path:
    return root() / "--".join(quote(part, safe="") for part in named.key)


def holds(named: NamedSet) -> bool:
    return (folder_of(named) / "data").is_dir()


def fetch(named: NamedSet) -> Path:
    """The set's files, which are downloaded unless they are here."""
    folder = folder_of(named)
    if not holds(named):
        from filelock import FileLock

        named.require()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                if not holds(named):  # Another run may have held the lock.
                    _download(named, folder)
        except OSError as error:
            raise InputError(
                f"cannot write to {folder}: {error.strerror or error}. "
                "ASRBENCH_CACHE names another place"
            ) from None
    return folder / "data"


def unpack(archive: Path, into: Path) -> None:
    try:
        with tarfile.open(archive) as members:
            members.extractall(into, filter="data")
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"cannot unpack {archive.name}: {error}") from None


def _download(named: NamedSet, folder: Path) -> None:
    record, scratch, draft = folder / "source.json", folder / "partial", folder / "draft"
    if not record.exists():  # It outlives an interruption, so two revisions are never mixed.
        write_atomically(record, json.dumps(named.pin(), indent=1))
    print(f"Downloading {named.about} into {folder}", file=sys.stderr)
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    scratch.mkdir(exist_ok=True)
    named.download(json.loads(record.read_text()), scratch, draft)
    draft.rename(folder / "data")
    shutil.rmtree(scratch)


def verify(file: Path, sha256: str) -> None:
    """Delete and refuse a file with another checksum."""
    with file.open("rb") as content:
        found = hashlib.file_digest(content, "sha256").hexdigest()
    if found != sha256:
        file.unlink()
        raise InputError(
            f"{file.name} has the SHA-256 {found}, not {sha256}. It was deleted; run again"
        )
