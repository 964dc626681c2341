"""CSV or TSV with a header."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from asrbench.data.columns import SEGMENT_NAMES, USUAL_NAMES, assign_roles
from asrbench.data.reading import Reading, Row
from asrbench.data.records import Records
from asrbench.data.table import Table, find_table
from asrbench.data.text import lines
from asrbench.errors import InputError


def read(
    path: Path, reading: Reading, usual: Mapping[str, str] = USUAL_NAMES | SEGMENT_NAMES
) -> Iterator[Row]:
    table = audio_table(path, reading)
    records = Records(path, reading, None, usual, decimal_comma=table.delimiter == ";")
    return records.rows(table.records(reading.complain))


def audio_table(path: Path, reading: Reading) -> Table:
    def score(header: list[str]) -> int:
        roles = assign_roles(header, USUAL_NAMES, reading.spec.columns)  # type: ignore[arg-type]
        return len(roles) if "audio" in roles else 0

    if table := find_table(path, score):
        return table
    line, text = next(lines(path), (1, ""))
    raise InputError(
        f"{path}:{line}: no header names an audio column; the file starts {text[:80]!r}. Add a "
        "header such as `path,text`, or name the columns: `columns: {audio: NAME, text: NAME}`"
    )
