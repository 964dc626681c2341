"""Holds what a manifest says against the audio itself."""

import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from asrbench.data import verification
from asrbench.data.audio import probe
from asrbench.data.derived import materialise
from asrbench.data.headers import AudioInfo, BadAudio, to_frames
from asrbench.data.reading import Reading, Row, respelled
from asrbench.errors import InputError, MissingExtra

MAX_CLIP_S = 3 * 3600
# A segment may end this far past its file, as in Kaldi, and is trimmed.
OVERSHOOT_S = 0.5
# Manifests round the durations that they state.
ROUNDING_S = 0.1
_MAX_THREADS = 8

Fault = BadAudio | InputError


def inspect(rows: list[Row], reading: Reading, *, verify: bool) -> list[Row]:
    """The rows whose audio has sound headers, with their real durations. The rest become problems.

    `verify` also decodes their audio.
    """
    known, sound = reading.probed, []
    for batch, group in groupby(rows, _written_out_together):
        with TemporaryDirectory(prefix="asrbench-") if batch else nullcontext() as scratch:
            by_file = defaultdict(list)
            for row in group:
                key = row.source.recording if batch else row.source.path
                if (info := known.get(key)) is None:
                    info = _look(row, scratch)
                    # A path that had to be respelled must be respelled in the next row too.
                    known[key if batch else row.source.path] = info
                if not isinstance(info, AudioInfo):
                    _complain(row, info, reading)
                elif misfit := _fit(row, info):
                    reading.complain(f"{row.place}: {misfit}")
                else:
                    sound.append(row)
                    if verify and not (info.intact and info.channels == 1):
                        by_file[_file(row, scratch)].append(row)
            _verify(by_file, reading)
    return sound


def warn_of_wrong_durations(rows: Iterable[Row], reading: Reading) -> None:
    wrong = [r for r in rows if r.stated_s and abs(r.stated_s - r.duration_s) > ROUNDING_S]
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


def _file(row: Row, scratch: str | None) -> str:
    return materialise(row.source, Path(scratch)).path if scratch else row.source.path


def _look(row: Row, scratch: str | None) -> AudioInfo | Fault:
    """A recording's shape, or what is wrong with it."""
    try:
        return probe(_file(row, scratch))
    except MissingExtra:
        raise
    except InputError as error:
        return error
    except BadAudio as fault:
        if not scratch and (other := respelled(row.source.path)) != row.source.path:
            row.source = replace(row.source, path=other)
            return _look(row, scratch)
        return fault.with_traceback(None)


def _verify(by_file: dict[str, list[Row]], reading: Reading) -> None:
    def check(path: str) -> BadAudio | None:
        sources = [row.source for row in by_file[path]]
        averaged = reading.spec.channel is None and any(s.channel is None for s in sources)
        try:
            verification.verify(path, sources, averaged=averaged)
        except BadAudio as fault:
            return fault.with_traceback(None)
        return None

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for rows, fault in zip(by_file.values(), pool.map(check, by_file), strict=True):
            if fault:
                _complain(rows[0], fault, reading)


def _complain(row: Row, fault: Fault, reading: Reading) -> None:
    source = row.source
    if isinstance(fault, InputError):
        subject = ""
    elif source.is_plain:
        subject = "" if source.path == row.place else f"{source.path} "
    else:
        subject = "the output of its command " if source.command else "its audio "
    reading.problems.add(f"{row.place}: {subject}{fault}", str(fault))


def _fit(row: Row, info: AudioInfo) -> str | None:
    """Set a row's duration from its recording, or say why it does not fit."""
    source = row.source
    frames, rate, channels, _ = info
    if source.channel is not None and source.channel >= channels:
        return f"there is no channel {source.channel}: the audio has {channels}, counted from 0"
    if source.offset_s or source.duration_s is not None:
        frames -= to_frames(source.offset_s, rate)
        end_s = source.offset_s + (source.duration_s or 0)
        if frames <= 0 or end_s > info.duration_s + OVERSHOOT_S:
            span = "on" if source.duration_s is None else f"to {end_s:g} s"
            return (
                f"the segment from {source.offset_s:g} s {span} is out of range: "
                f"the audio lasts {info.duration_s:g} s"
            )
        if source.duration_s is not None:
            wanted = to_frames(source.duration_s, rate)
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
