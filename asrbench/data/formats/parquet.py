"""Parquet files whose audio column holds the bytes of audio files, or their paths."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asrbench.data import embedded
from asrbench.data.columns import plain_name
from asrbench.data.reading import Reading, Row, walk
from asrbench.data.records import Embedded, Records
from asrbench.errors import InputError


def read(path: Path, reading: Reading) -> Iterator[Row]:
    files = [f for f in walk(path) if f.suffix.lower() == ".parquet"] if path.is_dir() else [path]
    for file in files:
        name = file.relative_to(path).with_suffix("").as_posix() if path.is_dir() else file.stem
        reader = Records(file, reading)
        for row in reader.rows(enumerate(_records(file, name, reader), 1)):
            # Hugging Face names its shards `test-00000-of-00002.parquet`.
            if "-of-" in file.stem:
                row.columns.setdefault("split", file.stem.partition("-")[0])
            yield row


def _records(path: Path, name: str, reader: Records) -> Iterator[dict[str, Any]]:
    try:
        with embedded.open_parquet(str(path)) as file:
            names = tuple(file.schema_arrow.names)
            holders = [field.name for field in file.schema_arrow if "binary" in str(field.type)]
            if len(holders) == 1:  # rather than a column of paths on the uploader's disk
                reader.usual = {**reader.usual, "audio": plain_name(holders[0])}
            column = reader.layout(names)[0].get("audio")
            if column is None:
                raise InputError(
                    f"{path}: no audio column among {', '.join(names)}. "
                    "Name it: `columns: {audio: NAME}`"
                )
            count = 0
            language = reader.layout(names)[0].get("language")
            labels = _class_labels(file.schema_arrow.metadata, language)
            for group in range(file.num_row_groups):
                for index, record in enumerate(embedded.records(file, group)):
                    count += 1
                    if language and labels:
                        record[language] = labels.get(record[language], record[language])
                    if embedded.content_of(record[column]) is not None:
                        place = embedded.place_of(group, index, column)
                        record[column] = Embedded(f"{name}/{count}", place)
                    yield record
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None


def _class_labels(metadata: dict[bytes, bytes] | None, column: str | None) -> dict[int, str]:
    """The names that Hugging Face gives to the numbers in a column."""
    described = json.loads((metadata or {}).get(b"huggingface", "{}"))
    feature = described.get("info", {}).get("features", {}).get(column, {})
    return dict(enumerate(feature.get("names", ())))
