"""CMU Sphinx: `etc/NAME.fileids` and `etc/NAME.transcription`, with the audio in `wav/`."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from asrbench.data.clip import Source
from asrbench.data.reading import Reading, Row
from asrbench.data.text import lines
from asrbench.data.transcripts.nist import parse_trn
from asrbench.errors import InputError


def listings(folder: Path) -> list[Path]:
    return sorted([*folder.glob("[!.]*.fileids"), *folder.glob("etc/[!.]*.fileids")])


def read(path: Path, reading: Reading) -> Iterator[Row]:
    for listing in listings(path) if path.is_dir() else [path.with_suffix(".fileids")]:
        yield from _read_split(listing, reading)


def _read_split(listing: Path, reading: Reading) -> Iterator[Row]:
    transcription = listing.with_suffix(".transcription")
    names = [(line, PurePosixPath(name.replace("\\", "/"))) for line, name in lines(listing)]
    texts = list(lines(transcription))
    if len(names) != len(texts):
        raise InputError(
            f"{transcription}: has {len(texts)} lines where {listing.name} has {len(names)}"
        )
    folder = listing.parent
    roots = reading.locator(folder.parent / "wav", folder / "wav", folder, folder.parent).roots
    unique = len({name.name for _, name in names}) == len(names)
    for (line, name), (text_line, typed) in zip(names, texts, strict=True):
        parsed = parse_trn(typed)
        if parsed is None or parsed[0].lower() not in (name.name.lower(), str(name).lower()):
            reading.complain(
                f"{transcription}:{text_line}: should end in ({name.name}), "
                f"to match line {line} of {listing.name}"
            )
            continue
        files = (root / f"{name}{end}" for root in roots for end in (".wav", ".sph", ".flac"))
        file = next((file for file in files if file.exists()), roots[0] / f"{name}.wav")
        columns = {"split": listing.stem.rpartition("_")[2]}
        if name.parent.name:
            columns["speaker"] = name.parent.name
        clip_id = name.name if unique else str(name)
        yield Row(listing, line, clip_id, Source(str(file)), parsed[1], columns)
