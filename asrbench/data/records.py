"""A manifest's records, whether JSON objects or table rows, as Rows."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from asrbench.data.clip import Source
from asrbench.data.columns import USUAL_NAMES, assign_roles
from asrbench.data.markup import has_markup
from asrbench.data.reading import Locator, Reading, Row
from asrbench.data.text import seconds
from asrbench.errors import InputError
from asrbench.transcript import Word

_CHANNEL_NAMES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}


class Records:
    """Reads the records of one file."""

    def __init__(
        self,
        file: Path,
        reading: Reading,
        locate: Locator | None = None,
        usual: Mapping[str, str] = USUAL_NAMES,
        *,
        decimal_comma: bool = False,
    ) -> None:
        self.file, self.reading, self.usual = file, reading, usual
        self.locate = locate or reading.locator(file.parent, *file.parents[1:2])
        self.decimal_comma = decimal_comma
        self._layouts: dict[tuple[str, ...], tuple[dict[str, str], list[str]]] = {}

    def rows(self, records: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[Row]:
        for line, record in records:
            try:
                yield self._row(line, record)
            except ValueError as error:
                self.reading.complain(f"{self.file}:{line}: {error}")
        self._check_stated_columns()

    def layout(self, names: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
        """The column for each role, and the columns left over."""
        if names not in self._layouts:
            roles = assign_roles(names, self.usual, self.reading.spec.columns)  # type: ignore[arg-type]
            taken = {*roles.values(), *roles}
            self._layouts[names] = roles, [name for name in names if name not in taken]
        return self._layouts[names]

    def _check_stated_columns(self) -> None:
        found = {role for roles, _ in self._layouts.values() for role in roles}
        names = ", ".join(next(iter(self._layouts), ()))
        for role, name in self.reading.spec.columns.items():
            if names and name is not None and role not in found:
                raise InputError(f"{self.file}: no column {name!r} for {role}. It has: {names}")
        if names and "text" not in found and "text" not in self.reading.spec.columns:
            self.reading.warnings.append(
                f"{self.file}: none of its columns ({names}) is a usual name for the "
                "transcript. If one holds it, say so: `columns: {text: NAME}`"
            )

    def _row(self, line: int, record: dict[str, Any]) -> Row:
        roles, others = self.layout(tuple(record))
        cell = {role: v for role, name in roles.items() if (v := record[name]) not in (None, "")}
        audio = cell.get("audio")
        if isinstance(audio, dict):
            audio = audio.get("path")
        if isinstance(audio, Embedded):
            name, path, embedded = audio.name, str(self.file), audio.place
        elif isinstance(audio, str) and (name := audio.strip()):
            path, embedded = self.locate(name), None
        else:
            raise ValueError(
                "no audio path. Call it audio_filepath, or name its column: "
                "`columns: {audio: NAME}`"
            )
        offset, duration = self._span(cell)
        channel = parse_channel(cell["channel"]) if "channel" in cell else None
        stated_s = None
        if offset is None:
            stated_s, duration = duration, None
        recording = name.rpartition(".")[0]
        if "id" in cell:
            name = as_text(cell["id"], "id")
        else:
            name = default_id(name, offset, duration, channel)
        columns = {
            key: str(value).strip()
            for key in others
            if isinstance(value := record[key], str | int | float) and value != ""
        }
        if "speaker" in cell:
            columns["speaker"] = as_text(cell["speaker"], "speaker")
        if channel is not None:
            columns["channel"] = str(channel)
        text = record[roles["text"]] if "text" in roles else None
        text = None if text is None else as_text(text, "the transcript")
        return Row(
            self.file,
            line,
            name,
            Source(path, offset or 0.0, duration, channel, None, embedded),
            text,
            columns,
            as_text(cell["language"], "language") if "language" in cell else None,
            _words(cell["words"]) if "words" in cell else None,
            stated_s,
            recording,
            entities=parse_entities(cell["entities"]) if "entities" in cell else (),
            markup=uses_markup(cell, text or ""),
        )

    def _span(self, cell: dict[str, Any]) -> tuple[float | None, float | None]:
        offset = duration = None
        if "offset" in cell:
            offset = seconds(cell["offset"], "offset", decimal_comma=self.decimal_comma)
        if "duration" in cell:
            duration = seconds(cell["duration"], "duration", decimal_comma=self.decimal_comma)
        if "end" in cell:
            end = seconds(cell["end"], "end", decimal_comma=self.decimal_comma)
            offset = offset or 0.0
            duration = round(end - offset, 9)
        return offset, duration


class Embedded:
    """Stands in a record for audio that the file itself holds."""

    def __init__(self, name: str, place: str) -> None:
        self.name, self.place = name, place


def default_id(path: str, offset: float | None, duration: float | None, channel: int | None) -> str:
    """The path as typed, with the segment and the channel: `calls/7.wav@12.5+3#1`."""
    name = path.replace("\\", "/")
    if offset is not None:
        name += f"@{offset:.10g}" + ("" if duration is None else f"+{duration:.10g}")
    return name if channel is None else f"{name}#{channel}"


def as_text(value: object, what: str) -> str:
    if isinstance(value, str):
        return value.strip()
    if type(value) is int or (isinstance(value, float) and value == value):
        return str(value)
    raise ValueError(f"{what} must be text, not {value!r:.60}")


def parse_channel(value: object) -> int:
    typed = str(value).strip().lower().removesuffix(".0")
    if typed.isdecimal():
        return int(typed)
    if typed in _CHANNEL_NAMES:
        return _CHANNEL_NAMES[typed]
    raise ValueError(
        f"channel must be a number from 0, A or B, or left or right, not {value!r:.60}. If the "
        "column means something else, say `columns: {channel: null}`"
    )


def uses_markup(cell: dict[str, Any], text: str) -> bool:
    return "markup" in cell and str(cell["markup"]).lower() in ("true", "1") and has_markup(text)


def parse_entities(items: Any) -> tuple[str, ...]:
    """A list of phrases. In a cell: JSON, as pandas writes it, or parted by `;` or `|`."""
    try:
        if isinstance(items, str):
            items = ast.literal_eval(items) if items.startswith("[") else re.split("[;|]", items)
        phrases = items if isinstance(items, list) else [items]
        return tuple(filter(None, (as_text(phrase, "an entity") for phrase in phrases)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise ValueError(
            'entities must be a list of phrases, such as ["Ada Lovelace", "42"]. If the column '
            "means something else, say `columns: {entities: null}`"
        ) from None


def _words(items: Any) -> tuple[Word, ...] | None:
    try:
        if isinstance(items, str) and items.startswith("[{"):  # JSON in a table's cell
            items = from_json(items)
        words = tuple(
            Word(
                as_text(item["word"], "a word"),
                seconds(item["start"], "a word's start"),
                seconds(item["end"], "a word's end"),
            )
            for item in items
        )
    except (KeyError, TypeError):
        raise ValueError(
            "words must be a list of {word, start, end}. If the column means something else, "
            "say `columns: {words: null}`"
        ) from None
    return words or None
