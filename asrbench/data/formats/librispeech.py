"""LibriSpeech: `SPLIT/SPEAKER/CHAPTER/` folders, each with audio and a `.trans.txt`."""

from collections.abc import Iterator
from pathlib import Path

from asrbench.data.clip import Source
from asrbench.data.reading import AUDIO_SUFFIXES, Reading, Row, walk
from asrbench.data.text import keyed_lines


def read(path: Path, reading: Reading) -> Iterator[Row]:
    files = list(walk(path if path.is_dir() else path.parent))
    audio = {(f.parent, f.stem): f for f in files if f.suffix.lower() in AUDIO_SUFFIXES}
    for listing in (file for file in files if file.name.endswith(".trans.txt")):
        folder = listing.parent
        speaker, _, chapter = listing.name.removesuffix(".trans.txt").partition("-")
        columns = {"speaker": speaker, "chapter": chapter}
        if (folder.parent.name, folder.name) == (speaker, chapter):
            columns["split"] = folder.parent.parent.name
        for name, (line, text) in keyed_lines(listing, reading.complain).items():
            file = audio.pop((folder, name), folder / f"{name}.flac")
            yield Row(listing, line, name, Source(str(file)), text, dict(columns))
    reading.warn_of([str(file) for file in audio.values()], "in no .trans.txt, so it is left out")
