"""Lhotse: cuts, or recordings with supervisions. Each supervision is a clip."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from asrbench.data.clip import Source
from asrbench.data.reading import Reading, Row
from asrbench.data.records import as_text
from asrbench.data.text import json_records, seconds
from asrbench.data.transcripts.passage import is_spoken
from asrbench.errors import InputError
from asrbench.transcript import Word

Record = dict[str, Any]


def kind_of(file: Path) -> str | None:
    """`cuts`, `recordings` or `supervisions`, by a manifest's first record."""
    first: Record = next(json_records(file, lambda _: None), (0, {}))[1]
    if "audio_filepath" in first:
        return None
    if "supervisions" in first or str(first.get("type")).endswith("Cut"):
        return "cuts"
    if "sources" in first and "sampling_rate" in first:
        return "recordings"
    return "supervisions" if {"recording_id", "start", "duration"} <= first.keys() else None


def manifests(folder: Path) -> list[Path]:
    """A folder's recordings that have supervisions, or else its cuts."""

    def named(kind: str) -> list[Path]:
        files = sorted(folder.glob(f"*{kind}*.json*"))
        return [file for file in files if file.name[0] != "." and kind_of(file) == kind]

    paired = [f for f in named("recordings") if _partner(f, "recordings", "supervisions")]
    return paired or named("cuts") or named("recordings")


def _partner(file: Path, kind: str, other: str) -> Path | None:
    stem = file.name.partition(".json")[0].replace(kind, other)
    files = (file.with_name(stem + end) for end in (".jsonl.gz", ".jsonl", ".json.gz", ".json"))
    return next((f for f in files if kind in file.name and f.is_file()), None)


def read(path: Path, reading: Reading) -> Iterator[Row]:
    files = manifests(path) if path.is_dir() else [path]
    for file in files:
        for row in _read_file(file, reading):
            if len(files) > 1:
                row.columns["manifest"] = file.name.partition(".json")[0]
            yield row


def _read_file(file: Path, reading: Reading) -> Iterator[Row]:
    kind = kind_of(file)
    if kind == "cuts":
        return _Reader(file, reading).cuts()
    if kind == "recordings":
        return _Reader(file, reading).recordings(_partner(file, kind, "supervisions"))
    if kind is None:
        raise InputError(f"{file}: holds no Lhotse cuts, recordings or supervisions")
    if recordings := _partner(file, kind, "recordings"):
        return _Reader(recordings, reading).recordings(file)
    raise InputError(f"{file}: its recordings must lie beside it, named with 'recordings'")


class _Reader:
    def __init__(self, file: Path, reading: Reading) -> None:
        self.file, self.reading = file, reading
        # Lhotse stores paths as seen from the recipe, which keeps them in `data/manifests`.
        self.locate = reading.locator(*file.parents[:3])

    @contextmanager
    def _at(self, file: Path, line: int) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            self.reading.complain(f"{file}:{line}: the field {error} is missing")
        except (ValueError, TypeError, AttributeError, IndexError) as error:
            self.reading.complain(f"{file}:{line}: {error}")

    def cuts(self) -> Iterator[Row]:
        for line, cut in json_records(self.file, self.reading.complain):
            with self._at(self.file, line):
                if "recording" not in cut:
                    raise ValueError(
                        "the cut has no recording: it is mixed, padded or holds only features. "
                        "Write its audio with CutSet.save_audios"
                    )
                start = seconds(cut["start"], "start")
                whole = {"start": 0, "duration": cut["duration"]}
                parts = cut.get("supervisions") or [whole]
                for part in parts:
                    name = cut["id"] if len(parts) == 1 else f"{cut['id']}/{part['id']}"
                    part = {"channel": cut.get("channel"), **part, "id": name}
                    yield self._row(self.file, line, part, cut["recording"], start)

    def recordings(self, supervisions: Path | None) -> Iterator[Row]:
        known: dict[str, Record] = {}
        for line, recording in json_records(self.file, self.reading.complain):
            with self._at(self.file, line):
                if known.setdefault(recording["id"], recording) is not recording:
                    raise ValueError(f"the id {recording['id']!r} is repeated")
                if supervisions is None:
                    source = self._source(recording, None, f"{self.file}:{line}")
                    yield Row(self.file, line, str(recording["id"]), source)
        if supervisions is None:
            return
        for line, part in json_records(supervisions, self.reading.complain):
            with self._at(supervisions, line):
                if (name := part["recording_id"]) not in known:
                    raise ValueError(f"the recording {name!r} is not in {self.file.name}")
                yield self._row(supervisions, line, part, known[name], 0.0)

    def _row(self, file: Path, line: int, part: Record, recording: Record, origin: float) -> Row:
        start = seconds(round(origin + float(part["start"]), 9), "start")
        source = self._source(recording, part.get("channel"), f"{file}:{line}")
        source = replace(source, offset_s=start, duration_s=seconds(part["duration"], "duration"))
        extra = {key: part.get(key) for key in ("speaker", "gender")} | (part.get("custom") or {})
        columns = {key: str(v) for key, v in extra.items() if isinstance(v, str | int | float)}
        row = Row(file, line, str(part["id"]), source, None, columns, recording=recording["id"])
        if part.get("text") is not None:
            row.text = as_text(part["text"], "text")
        if part.get("language"):
            row.language = as_text(part["language"], "language")
        row.words = _words((part.get("alignment") or {}).get("word") or [], start) or None
        return row

    def _source(self, recording: Record, channel: int | list[int] | None, place: str) -> Source:
        changes = {step["name"] for step in recording.get("transforms") or []} - {"Resample"}
        if changes:
            raise ValueError(
                f"the recording has transforms ({', '.join(sorted(changes))}) that only Lhotse "
                "can apply. Write its audio with CutSet.save_audios"
            )
        wanted = [channel] if isinstance(channel, int) else channel or []
        chosen = self.reading.spec.channel
        if isinstance(chosen, int) and len(wanted) != 1:
            wanted = [chosen]
        holders = [s for s in recording["sources"] if set(wanted) <= set(s["channels"])]
        if len(wanted) == 1 and not holders:
            raise ValueError(f"the recording {recording['id']!r} has no channel {wanted[0]}")
        if len(holders) != 1 or 1 < len(wanted) < len(holders[0]["channels"]):
            raise ValueError(
                "its channels are not one whole audio file, so they cannot be mixed. "
                "Pick one for the dataset, such as `channel: 0`"
            )
        kind, typed, channels = (holders[0][key] for key in ("type", "source", "channels"))
        is_picked = len(wanted) == 1 and (len(channels) > 1 or isinstance(chosen, int))
        index = channels.index(wanted[0]) if is_picked else None
        if kind == "command":
            return replace(self.reading.command(typed, place, self.file.parent), channel=index)
        if kind != "file":
            raise ValueError(f"audio of type {kind!r} cannot be read; it must be a local file")
        return Source(self.locate(typed), channel=index)


def _words(items: list[Any], origin: float) -> tuple[Word, ...]:
    """Lhotse times its alignments from the start of the recording."""
    triples = (
        (item["symbol"], item["start"], item["duration"]) if isinstance(item, dict) else item[:3]
        for item in items
    )
    return tuple(
        Word(word, round(start - origin, 6), round(start + duration - origin, 6))
        for word, start, duration in triples
        if is_spoken(word)
    )
