"""A Hugging Face audio folder: a `metadata` file with `file_name`, at the top or in each split."""

from collections.abc import Iterator
from pathlib import Path

from asrbench.data.columns import USUAL_NAMES
from asrbench.data.formats import csv, jsonl, parquet
from asrbench.data.reading import Reading, Row

NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def metadata_files(folder: Path) -> list[Path]:
    for depth in ("", "[!.]*/", "[!.]*/[!.]*/"):
        if files := sorted(file for name in NAMES for file in folder.glob(depth + name)):
            return files
    return []


def read(path: Path, reading: Reading) -> Iterator[Row]:
    for file in metadata_files(path) if path.is_dir() else [path]:
        if file.suffix == ".csv":
            rows = csv.read(file, reading, USUAL_NAMES)
        else:
            rows = (jsonl if file.suffix == ".jsonl" else parquet).read(file, reading)
        for row in rows:
            if path.is_dir() and file.parent != path:
                row.columns.setdefault("split", file.parent.name)
                row.id = f"{file.parent.relative_to(path).as_posix()}/{row.id}"
            yield row
