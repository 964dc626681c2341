"""Transcripts of whole recordings, as a file or a folder, with audio of the same names."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from asrbench.data.clip import Source
from asrbench.data.reading import AUDIO_SUFFIXES, Reading, Row, walk
from asrbench.data.records import default_id
from asrbench.data.text import composed
from asrbench.data.transcripts.files import READERS, one_for_each_name, read_passages
from asrbench.data.transcripts.passage import Passage, channel_numbers
from asrbench.errors import InputError

# Where corpora keep their audio, beside the folder of transcripts or the one above it.
_AUDIO_FOLDERS = ("audio", "media", "sph", "wav", "flac", "mp3")


def read(path: Path, reading: Reading) -> Iterator[Row]:
    stated = reading.spec.format
    files = [path]
    if path.is_dir():
        files = [*one_for_each_name(walk(path), [stated] if stated else READERS).values()]
    by_recording = defaultdict(list)
    for file in files:
        for passage in read_passages(file, reading.complain, stated):
            by_recording[passage.recording].append(passage)
    audio = _audio_files(path, reading) if by_recording else {}
    for name, passages in by_recording.items():
        # `4453225.aligned.nlp` and `talk.en.srt` belong to `4453225.mp3` and `talk.m4a`.
        found = audio.get(_key(name)) or audio.get(_key(name).rpartition(".")[0], [])
        found = [file for file in found if file.parent == passages[0].file.parent] or found
        if len(found) == 1:
            yield from rows_of(passages, found[0], name, reading)
        elif found:
            reading.complain(f"{passages[0].place}: both {found[0]} and {found[1]} have its name")
        else:
            reading.complain(
                f"{passages[0].place}: no audio file is called {name!r}. "
                "Give the dataset the `audio_root` that holds it"
            )


def _key(name: str) -> str:
    return composed(name).replace("\\", "/").rpartition("/")[2].casefold()


def _audio_files(path: Path, reading: Reading) -> dict[str, list[Path]]:
    """By name, the audio below `audio_root`, or else that near the transcripts."""
    folder = path if path.is_dir() else path.parent
    if reading.spec.audio_root is not None:
        places = reading.locator().roots
    else:
        above = folder.resolve().parents[:2]
        places = [folder, *(parent / name for parent in above for name in _AUDIO_FOLDERS)]
    files = defaultdict(list)
    for place in places:
        for file in walk(place):
            if file.suffix.lower() in AUDIO_SUFFIXES:
                files[_key(file.stem)].append(file)
        if files:
            return files
    raise InputError(
        f"dataset {reading.spec.name}: {places[0]} holds no audio for these transcripts. "
        "Give the dataset the `audio_root` that does"
    )


def rows_of(passages: list[Passage], audio: Path, name: str, reading: Reading) -> Iterator[Row]:
    """A row for the recording, or for each of its channels or segments."""
    numbers = channel_numbers(passages)
    for passage in passages:
        if passage.ignored:
            continue
        channel = numbers[passage.recording, passage.channel]
        offset = duration = None
        columns = {}
        if passage.span:
            offset, duration = passage.span[0], round(passage.span[1] - passage.span[0], 9)
            if not (duration or passage.text):
                continue
            columns = {"speaker": str(passage.speaker), "recording": name}
        if channel is not None:
            columns["channel"] = str(channel)
        heard = None if reading.spec.channel == "mean" else channel
        yield Row(
            passage.file,
            passage.line,
            default_id(name, offset, duration, channel),
            Source(str(audio), offset or 0.0, duration, heard),
            passage.text,
            columns,
            words=passage.words or None,
            recording=passage.recording,
            entities=passage.entities,
            markup=passage.markup,
        )
