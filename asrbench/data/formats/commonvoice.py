"""Common Voice: a TSV for each split, with the audio in `clips/`."""

from collections.abc import Iterator
from pathlib import Path

from asrbench.data.formats.csv import audio_table
from asrbench.data.reading import Reading, Row
from asrbench.data.records import Records


def read(path: Path, reading: Reading) -> Iterator[Row]:
    if path.is_dir():
        path /= "test.tsv"
        reading.warnings.append(f"{path}: using the test split. For another, give its file's path")
    records = Records(path, reading, reading.locator(path.parent / "clips", path.parent))
    # Quotes in these files belong to the sentence.
    return records.rows(audio_table(path, reading).records(reading.complain, quoted=False))
