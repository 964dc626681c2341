"""Audio files, each with an optional `.txt` or `.lab` transcript and `.TextGrid` beside it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from asrbench.data.clip import Source
from asrbench.data.reading import AUDIO_SUFFIXES, Reading, Row, walk
from asrbench.data.text import composed, lines
from asrbench.data.word_times import merged, read_textgrid
from asrbench.errors import InputError


def read(path: Path, reading: Reading) -> Iterator[Row]:
    root = path if path.is_dir() else path.parent
    files = list(walk(root) if path.is_dir() else root.iterdir())
    beside = {(_stem(file), file.suffix.lower()): file for file in files}
    audio = [f for f in files if f.suffix.lower() in AUDIO_SUFFIXES] if path.is_dir() else [path]
    stems = Counter(map(_stem, audio))
    for file in audio:
        stem, name = _stem(file), file.relative_to(root)
        clip_id = (name if stems[stem] > 1 else name.with_suffix("")).as_posix()
        row = Row(file, None, composed(clip_id), Source(str(file)))
        if name.parent.name:
            row.columns["folder"] = name.parent.as_posix()
        # Whisper and others write `a.wav.txt`, but that is a hypothesis, not a reference.
        transcript = beside.get((stem, ".txt")) or beside.get((stem, ".lab"))
        try:
            if grid := beside.get((stem, ".textgrid")):
                row.words = tuple(merged(read_textgrid(grid))) or None
                row.text = " ".join(word.word for word in row.words or ())
            if transcript:
                row.text = " ".join(line for _, line in lines(transcript))
        except InputError as error:
            reading.problems.extend(error)
        yield row


def _stem(file: Path) -> str:
    return composed(str(file.with_suffix("")))
