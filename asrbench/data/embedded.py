"""Audio embedded in Parquet files, as Hugging Face stores it."""

from collections.abc import Iterator
from typing import Any

from asrbench.data.clip import Source
from asrbench.errors import MissingExtra


def open_parquet(path: str) -> Any:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise MissingExtra("pyarrow", "parquet") from None
    return ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)


def records(file: Any, group: int, columns: list[str] | None = None) -> Iterator[dict[str, Any]]:
    """A row group's rows, a few at a time, so that its audio is never all in memory."""
    for batch in file.iter_batches(8, row_groups=[group], columns=columns, use_threads=False):
        yield from batch.to_pylist()


def content_of(cell: object) -> bytes | None:
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if isinstance(content, bytes) else None


def place_of(group: int, row: int, column: str) -> str:
    return f"{group}:{row}:{column}"


def row_group(source: Source) -> Iterator[tuple[str, bytes]]:
    """The place and the bytes of all the audio in the row group that holds a source."""
    group, _, column = str(source.embedded).split(":", 2)
    with open_parquet(source.path) as file:
        for row, record in enumerate(records(file, int(group), [column])):
            if (content := content_of(record[column])) is not None:
                yield place_of(int(group), row, column), content
