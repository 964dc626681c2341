"""Audio files, each with an optional transcript and `.TextGrid` of the same name beside it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from asrbench.data.clip import Source
from asrbench.data.formats.recordings import rows_of
from asrbench.data.languages import engine_language
from asrbench.data.reading import AUDIO_SUFFIXES, Reading, Row, walk
from asrbench.data.text import composed
from asrbench.data.transcripts.files import PLAIN, READERS, one_for_each_name, read_passages
from asrbench.data.word_times import merged, read_textgrid
from asrbench.errors import InputError

# Downloaded subtitles are named as in `talk.en.vtt`.
_WITH_LANGUAGE = re.compile(r"(.+)\.([a-z]{2}(?:-\w+)?)")


def read(path: Path, reading: Reading) -> Iterator[Row]:
    root = path if path.is_dir() else path.parent
    files = list(walk(root) if path.is_dir() else root.iterdir())
    audio = [f for f in files if f.suffix.lower() in AUDIO_SUFFIXES] if path.is_dir() else [path]
    # Whisper and others write `a.wav.txt`, but that is a hypothesis, not a reference.
    transcripts, grids = (_by_name(files, *kinds) for kinds in ((*PLAIN, *READERS), ["textgrid"]))
    subtitles: dict[str, dict[str, Path]] = defaultdict(dict)
    for stem, file in _by_name(files, "vtt", "srt").items():
        if named := _WITH_LANGUAGE.fullmatch(stem):
            subtitles[named[1]][named[2]] = file
    stems = Counter(map(_stem, audio))
    for file in audio:
        stem, name = _stem(file), file.relative_to(root)
        clip_id = (name if stems[stem] > 1 else name.with_suffix("")).as_posix()
        row = Row(file, None, composed(clip_id), Source(str(file)))
        if name.parent.name:
            row.columns["folder"] = name.parent.as_posix()
        try:
            if grid := grids.get(stem):
                row.words = tuple(merged(read_textgrid(grid))) or None
                row.text = " ".join(word.word for word in row.words or ())
            if not (transcript := transcripts.get(stem)) and stem in subtitles:
                row.language = _language(subtitles[stem], file, reading)
                transcript = subtitles[stem][row.language]
            yield from _transcribed(row, transcript, reading) if transcript else [row]
        except InputError as error:
            reading.problems.extend(error)


def _transcribed(row: Row, transcript: Path, reading: Reading) -> Iterator[Row]:
    passages = read_passages(transcript, reading.complain)
    if len({passage.recording for passage in passages}) > 1:
        raise InputError(f"{transcript}: covers several recordings, so give it as the `path`")
    if not passages:
        yield replace(row, text="")
    for part in rows_of(passages, row.file, row.id, reading):
        part.columns |= row.columns
        part.language = row.language
        if part.line is None:  # the transcript of the whole file
            part.file, part.recording, part.words = row.file, None, row.words or part.words
        yield part


def _language(subtitles: dict[str, Path], audio: Path, reading: Reading) -> str:
    wanted = reading.spec.language
    if not wanted and len(subtitles) == 1:
        return next(iter(subtitles))
    if wanted and (code := engine_language(wanted, subtitles)):
        return code
    raise InputError(
        f"{audio}: has subtitles in {', '.join(subtitles)}. "
        "Give the dataset the one that is spoken as its `language`"
    )


def _by_name(files: list[Path], *suffixes: str) -> dict[str, Path]:
    return {composed(str(name)): file for name, file in one_for_each_name(files, suffixes).items()}


def _stem(file: Path) -> str:
    return composed(str(file.with_suffix("")))
