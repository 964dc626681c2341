"""Reading and appending to `samples.jsonl`."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from sys import intern
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout

from asrbench.atomic import write_atomically
from asrbench.collector import collector_paused
from asrbench.errors import AsrbenchError, InputError
from asrbench.results.record import Record
from asrbench.results.records import (
    FORMAT_VERSION,
    AnyRecord,
    Call,
    End,
    Failure,
    Revised,
    Run,
    Start,
)

LOG_NAME = "samples.jsonl"
LOCK_NAME = ".lock"

R = TypeVar("R", bound=Record)

_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(AnyRecord)


class _Version(msgspec.Struct):
    format_version: int


class SampleLog:
    """A run's records. They stay in memory until `save_to`, and go to disk one by one after it."""

    def __init__(self) -> None:
        self.finished = False
        #: Failures since measuring last started. Earlier ones have been tried again.
        self.failures: list[Failure] = []
        #: The records that are not on disk, in order.
        self.unsaved: list[Record] = []
        #: Gives the records that must go before these.
        self.annotate: Callable[[Sequence[Record]], list[Record]] | None = None
        self._by_type: dict[type, list] = defaultdict(list)
        #: At each `Start`, how many records of each type there were.
        self._before: list[dict[type, int]] = []
        self._path: Path | None = None
        self._size = 0

    @classmethod
    def read(cls, folder: Path) -> "SampleLog":
        """Read a run folder's log. A torn last line is left out."""
        path = folder / LOG_NAME
        if not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no {LOG_NAME}")
        log = cls()
        seen: dict[str, dict[str, Call]] = defaultdict(dict)
        calls = log.all(Call)
        with path.open("rb", buffering=2**20) as file, collector_paused():
            for number, line in enumerate(file, 1):
                try:
                    if number == 1:
                        _check_version(path, line)
                    record = _decoder.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    if not line.endswith(b"\n"):
                        log._size -= len(line)
                    elif not line.isspace():
                        raise InputError(f"{path}:{number}: damaged line: {error}") from None
                else:
                    if type(record) is Call:
                        calls.append(_sharing(record, seen))
                    else:
                        log._keep(record)
            log._size += file.tell()
        if not log.all(Run):
            raise InputError(f"{path} is not a sample log: its first line is missing")
        return log

    @property
    def run(self) -> Run:
        """The first line, with the latest suite."""
        run, revisions = self.all(Run)[0], self.all(Revised)
        return msgspec.structs.replace(run, suite=revisions[-1].suite) if revisions else run

    @property
    def sittings(self) -> int:
        """How many times measuring has started: once, and again at each `--resume`."""
        return len(self._before)

    @property
    def saving(self) -> bool:
        return self._path is not None

    def all(self, kind: type[R]) -> list[R]:
        return self._by_type[kind]

    def by_sitting(self, kind: type[R]) -> list[list[R]]:
        records = self.all(kind)
        edges = [0, *(counts.get(kind, 0) for counts in self._before[1:]), len(records)]
        return [records[start:end] for start, end in pairwise(edges)]

    def append(self, record: Record) -> None:
        self.extend([record])

    def extend(self, records: Sequence[Record]) -> None:
        if self.annotate:
            records = [*self.annotate(records), *records]
        if self._path:
            self._write(self._path, _encoder.encode_lines(records))
        else:
            self.unsaved += records
        for record in records:
            self._keep(record)

    def save_to(self, folder: Path) -> None:
        """Start the folder's log, or continue the one that was read from it."""
        path, lines = folder / LOG_NAME, _encoder.encode_lines(self.unsaved)
        if self._size:
            self._write(path, lines)
        else:
            write_atomically(path, lines)
            self._size = len(lines)
        self._path, self.unsaved = path, []

    def _write(self, path: Path, lines: bytes) -> None:
        """Write after the last whole record, over anything torn."""
        try:
            with path.open("r+b") as file:
                if os.fstat(file.fileno()).st_size > self._size:
                    file.truncate(self._size)
                file.seek(self._size - 1)
                file.write(lines if file.read(1) == b"\n" else b"\n" + lines)
                end = file.tell()
        except OSError as error:
            raise AsrbenchError(
                f"cannot write {path}: {error.strerror}. Fix that, then use --resume."
            ) from None
        self._size = end

    def _keep(self, record: Record) -> None:
        self._by_type[type(record)].append(record)
        if type(record) is Failure:
            self.failures.append(record)
        elif type(record) is Start:
            self.finished, self.failures = False, []
            self._before.append({kind: len(own) for kind, own in self._by_type.items()})
        elif type(record) is End:
            self.finished = True


def _sharing(call: Call, seen: dict[str, dict[str, Call]]) -> Call:
    """Let a repeat hold the first call's equal parts, which are most of a large log's memory."""
    call.system, call.measure = intern(call.system), intern(call.measure)
    first = seen[call.system].setdefault(call.clips[0], call)
    if first is call:
        call.clips[0] = intern(call.clips[0])
    elif first.texts == call.texts and first.clips == call.clips and first.audio_s == call.audio_s:
        call.clips, call.audio_s, call.texts = first.clips, first.audio_s, first.texts
        if first.words == call.words:
            call.words = first.words
    return call


def _check_version(path: Path, first_line: bytes) -> None:
    version = msgspec.json.decode(first_line, type=_Version).format_version
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this asrbench reads up to {FORMAT_VERSION}. "
            "Upgrade asrbench."
        )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a run folder, so that nothing else writes to it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / LOCK_NAME).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another asrbench is writing to {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    with held:
        yield
