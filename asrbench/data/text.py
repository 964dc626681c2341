"""Lines, JSON records and times, from text files as people save them."""

import gzip
import json
import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from asrbench.errors import InputError

MAX_LINE_CHARS = 16_000_000
_AMBIGUOUS_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}")
_CLOCK = re.compile(r"(?:(\d+):)?(\d\d?):(\d\d(?:\.\d+)?)")

Complain = Callable[[str], None]


def raw_lines(path: Path) -> Iterator[str]:
    """Every line of a UTF-8 file, gzipped or not, with its line end."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    not_utf8 = f"{path}: not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')"
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS), ""), 1):
                if len(line) >= MAX_LINE_CHARS:
                    raise InputError(
                        f"{path}:{number}: a line may have at most {MAX_LINE_CHARS:,} characters"
                    )
                if "\0" in line:
                    raise InputError(f"{not_utf8}. Line {number} holds a NUL, as UTF-16 does")
                yield line
    except UnicodeDecodeError:
        raise InputError(not_utf8) from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {reason}") from None


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number and the trimmed text of each line that is not blank."""
    for number, line in enumerate(raw_lines(path), 1):
        # Joining files with `cat` leaves byte-order marks in the middle.
        if line := line.lstrip("\ufeff").strip():
            yield number, line


def phrases(path: Path) -> list[str]:
    """The distinct lines of a file of keywords."""
    if found := list(dict.fromkeys(line for _, line in lines(path))):
        return found
    raise InputError(f"{path}: holds no keywords. Write one phrase on each line")


def keyed_lines(path: Path, complain: Complain) -> dict[str, tuple[int, str]]:
    """Kaldi's `key rest of the line`, as key to (line number, rest)."""
    found: dict[str, tuple[int, str]] = {}
    for number, line in lines(path):
        key, *rest = line.split(None, 1)
        if key in found:
            complain(f"{path}:{number}: the id {key!r} is also on line {found[key][0]}")
        else:
            found[key] = number, "".join(rest)
    return found


def json_records(path: Path, complain: Complain) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a JSON Lines file, or of one JSON array, each with its line or position."""
    for index, (number, line) in enumerate(lines(path)):
        if index == 0 and line.startswith("["):
            yield from _json_array(path, complain)
            return
        try:
            record = from_json(line)
        except ValueError as error:
            if index == 0 and line == "{":
                raise InputError(f"{path}:{number}: put each JSON object on one line") from None
            complain(f"{path}:{number}: not valid JSON: {str(error).replace('line 1 ', '')}")
            continue
        if isinstance(record, dict):
            yield number, record
        else:
            complain(f'{path}:{number}: expected a JSON object, as in {{"text": "..."}}')


def _json_array(path: Path, complain: Complain) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        items = json.loads("".join(raw_lines(path)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    for number, item in enumerate(items, 1):
        if isinstance(item, dict):
            yield number, item
        else:
            complain(f"{path}: item {number} is not a JSON object")


def seconds(value: object, name: str, *, decimal_comma: bool = False) -> float:
    """A time of 0 or more: `1.5`, `1,5` or `0:01.5`. Raises ValueError with the cause."""
    if isinstance(value, str):
        if not decimal_comma and _AMBIGUOUS_COMMA.fullmatch(value.strip()):
            raise ValueError(f"{name} {value!r} is ambiguous: write it with a decimal point")
        typed = value.strip().replace(",", ".")
        if clock := _CLOCK.fullmatch(typed):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
        try:
            result = float(typed)
        except ValueError:
            result = math.nan
    elif isinstance(value, float) or (type(value) is int and value < 1e18):
        result = float(value)
    else:
        result = math.nan
    if not 0 <= result < 1e9:
        raise ValueError(f"{name} must be a number of seconds, 0 or more, not {value!r:.60}")
    return result


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
