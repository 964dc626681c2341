"""NeMo's JSON Lines, the native manifest."""

from collections.abc import Iterator
from pathlib import Path

from asrbench.data.reading import Reading, Row
from asrbench.data.records import Records
from asrbench.data.text import json_records


def read(path: Path, reading: Reading) -> Iterator[Row]:
    return Records(path, reading).rows(json_records(path, reading.complain))
