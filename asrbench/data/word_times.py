"""Reference word times from CTM files and Praat TextGrids."""

import re
from bisect import bisect_left
from collections import Counter
from pathlib import Path

from asrbench.data.reading import Reading, Row, walk
from asrbench.data.transcripts.nist import read_ctm
from asrbench.data.transcripts.passage import is_spoken, middle
from asrbench.errors import InputError
from asrbench.transcript import Word

_OVERSHOOT_S = 0.25

Tracks = dict[str, list[Word]]
"""A recording's words, by CTM channel or TextGrid tier, in order of time."""


def attach_word_times(rows: list[Row], reading: Reading) -> None:
    """Give rows the words of the dataset's `word_times`, and check everyone's times."""
    if reading.spec.word_times is not None and rows:
        try:
            _attach(reading.resolve(reading.spec.word_times), rows, reading)
        except InputError as error:
            reading.problems.extend(error)
    for row in rows:
        for word in row.words or ():
            if not -_OVERSHOOT_S <= word.start <= word.end <= row.duration_s + _OVERSHOOT_S:
                reading.complain(
                    f"{row.place}: the word {word.word!r}, from {word.start:g} to {word.end:g}, "
                    f"does not fit a clip of {row.duration_s:g} s. Word times are seconds "
                    "from the start of the clip"
                )
                break


def _attach(path: Path, rows: list[Row], reading: Reading) -> None:
    grids: dict[str, Path] = {}
    recordings: dict[str, Tracks] = {}
    if path.is_dir():
        files = [file for file in walk(path) if file.suffix.lower() == ".textgrid"]
        stems = Counter(file.stem for file in files)
        grids = {file.stem: file for file in files if stems[file.stem] == 1}
        grids |= {file.relative_to(path).with_suffix("").as_posix(): file for file in files}
    elif path.suffix.lower() == ".textgrid":
        grids = {path.stem: path}
    else:
        for passage in read_ctm(path, reading.complain):
            tracks = recordings.setdefault(passage.recording, {})
            tracks[str(passage.channel)] = list(passage.words or ())
    # `a/7.wav` and `b/7.wav` must not both take the words of `7`.
    namesakes = Counter(Path(file).stem for file in {row.source.path for row in rows})
    # NIST counts a CTM's channels from 1, and Lhotse from 0.
    first_channel = 0 if any("0" in tracks for tracks in recordings.values()) else 1
    for row in rows:
        stem = Path(row.source.path).stem
        of_recording = [row.recording, stem if namesakes[stem] == 1 else None]
        names = [row.id, *of_recording]
        if name := next((name for name in names if name in recordings or name in grids), None):
            if name not in recordings:
                recordings[name] = read_textgrid(grids[name])
            if name in of_recording:
                row.words = _cut(_track(recordings[name], row, first_channel), row) or None
            else:
                row.words = tuple(merged(recordings[name])) or None
    missing = [row.place for row in rows if row.words is None and row.text != ""]
    if len(missing) == len(rows):
        reading.complain(f"{path}: has word times for none of the clips, such as {rows[0].id!r}")
    else:
        reading.warn_of(missing, f"no word times in {path}")


def _track(tracks: Tracks, row: Row, first_channel: int) -> list[Word]:
    """The words of a row's channel or speaker, or everyone's in a downmix."""
    channel = row.source.channel
    if channel is None or list(tracks) == [""]:
        return merged(tracks)
    labels = (str(channel + first_channel), chr(ord("A") + channel), row.columns.get("speaker"))
    return next((tracks[label] for label in labels if label in tracks), [])


def merged(tracks: Tracks) -> list[Word]:
    if len(tracks) == 1:
        return next(iter(tracks.values()))
    return sorted((word for words in tracks.values() for word in words), key=middle)


def _cut(words: list[Word], row: Row) -> tuple[Word, ...]:
    """A recording's words whose middles lie in a segment, timed from the segment's start."""
    offset, length = row.source.offset_s, row.duration_s
    if not offset and row.source.duration_s is None:
        return tuple(words)
    first, last = (bisect_left(words, edge, key=middle) for edge in (offset, offset + length))
    return tuple(
        Word(word, round(max(start - offset, 0.0), 6), round(min(end - offset, length), 6))
        for word, start, end in words[first:last]
    )


def read_textgrid(path: Path) -> Tracks:
    """The word tiers, by speaker: those named `words` or `SPEAKER - words`."""
    from praatio import textgrid

    try:
        grid = textgrid.openTextgrid(str(path), False, "silence", "rename")
    except Exception as error:  # praatio's parser fails with whatever it stumbles on
        raise InputError(f"{path}: not a readable TextGrid in UTF-8 or UTF-16 ({error})") from None
    tracks = {
        named[1]: [
            Word(label, start, end) for start, end, label in tier.entries if is_spoken(label)
        ]
        for tier in grid.tiers
        if isinstance(tier, textgrid.IntervalTier)
        and (named := re.fullmatch(r"(.*?)[\s_-]*words?", tier.name.strip(), re.I))
    }
    if not tracks:
        raise InputError(f"{path}: no tier is called 'words'. It has: {', '.join(grid.tierNames)}")
    return tracks
