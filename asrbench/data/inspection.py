"""Holds what a manifest says against the audio itself."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from asrbench.data import audio
from asrbench.data.headers import AudioInfo, BadAudio
from asrbench.data.reading import Reading, Row, respelled
from asrbench.errors import InputError, MissingExtra

MAX_CLIP_S = 3 * 3600
# Manifests round their times, so a segment may end this far past its file, and is trimmed.
OVERSHOOT_S = 0.1


def inspect(rows: list[Row], reading: Reading, *, verify: bool) -> list[Row]:
    """The rows whose audio is sound, with their real durations. The rest become problems."""
    known: dict[object, AudioInfo | str] = {}
    sound = []
    for batch, group in groupby(rows, _written_out_together):
        scratch = TemporaryDirectory(prefix="asrbench-") if batch else None
        try:
            for row in group:
                key = row.source.recording if batch else row.source.path
                if (info := known.get(key)) is None:
                    info = _look(row, Path(scratch.name) if scratch else None, verify)
                    # A path that had to be respelled must be respelled in the next row too.
                    known[key if batch else row.source.path] = info
                if fault := (info if isinstance(info, str) else _fit(row, info)):
                    reading.complain(f"{row.place}: {fault}")
                else:
                    sound.append(row)
        finally:
            if scratch:
                scratch.cleanup()
    return sound


def warn_of_wrong_durations(rows: Iterable[Row], reading: Reading) -> None:
    wrong = [r for r in rows if r.stated_s and abs(r.stated_s - r.duration_s) > OVERSHOOT_S]
    if wrong:
        reading.warn_of(
            [row.place for row in wrong],
            f"duration says {wrong[0].stated_s:g} s but the file lasts {wrong[0].duration_s:.2f} "
            "s. The whole file is used; to cut a segment, give an offset too, even 0",
        )


def _written_out_together(row: Row) -> object:
    """Equal for rows that share scratch files, and None for plain files."""
    source = row.source
    return source.command or (source.embedded and (source.path, source.embedded.split(":")[0]))


def _look(row: Row, scratch: Path | None, verify: bool) -> AudioInfo | str:
    """A recording's shape, or what is wrong with it."""
    source = row.source
    try:
        path = audio.materialise(source, scratch).path if scratch else source.path
        info = audio.probe(path)
        if verify:
            audio.verify(path)
    except MissingExtra:
        raise
    except InputError as error:
        return str(error)
    except BadAudio as fault:
        if scratch:
            return f"{'the output of its command' if source.command else 'its audio'} {fault}"
        if (other := respelled(path)) != path:
            row.source = replace(source, path=other)
            return _look(row, scratch, verify)
        return str(fault) if path == row.place else f"{path} {fault}"
    return info


def _fit(row: Row, info: AudioInfo) -> str | None:
    """Set a row's duration from its recording, or say why it does not fit."""
    source = row.source
    frames, rate, channels = info
    if source.channel is not None and source.channel >= channels:
        return f"there is no channel {source.channel}: the audio has {channels}, counted from 0"
    if source.offset_s or source.duration_s is not None:
        frames -= audio.to_frames(source.offset_s, rate)
        end_s = source.offset_s + (source.duration_s or 0)
        if frames <= 0 or end_s > info.duration_s + OVERSHOOT_S:
            span = "on" if source.duration_s is None else f"to {end_s:g} s"
            return (
                f"the segment from {source.offset_s:g} s {span} is out of range: "
                f"the audio lasts {info.duration_s:g} s"
            )
        if source.duration_s is not None:
            wanted = audio.to_frames(source.duration_s, rate)
            if wanted <= 0:
                return f"the segment from {source.offset_s:g} s to {end_s:g} s is empty"
            if wanted > frames:
                row.source = replace(source, duration_s=frames / rate)
            frames = min(frames, wanted)
    row.duration_s = frames / rate
    if row.duration_s > MAX_CLIP_S:
        return (
            f"the clip lasts {row.duration_s / 3600:.1f} hours and the limit is "
            f"{MAX_CLIP_S // 3600}. Cut it into segments with offset and duration"
        )
    return None
