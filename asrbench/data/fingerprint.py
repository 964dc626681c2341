"""A digest of a dataset's audio and references that is the same wherever the files lie."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from asrbench.data.clip import Clip, Degradation, Source
from asrbench.data.embedded import row_group
from asrbench.errors import InputError


def fingerprint(clips: Iterable[Clip]) -> str:
    recordings: dict[object, str] = {}
    entries, of_file = [], cache(_of_file)
    for clip in clips:
        source = clip.source
        if source.recording not in recordings:
            recordings.update(_digests(source))
        cut = float(source.offset_s), clip.duration_s, source.channel
        noise = _degradation(source.degradation, of_file)
        entry = recordings[source.recording], cut, noise, clip.text, clip.language, clip.words
        entries.append(hashlib.sha256(json.dumps(entry).encode()).digest())
    return hashlib.sha256(b"".join(sorted(entries))).hexdigest()[:16]


def _degradation(how: Degradation | None, of_file: Callable[[Path], str]) -> list[object]:
    if how is None:
        return [None, 0]
    files = [
        of_file(Path(step)) if isinstance(step, str) else step for step in (how.reverb, how.noise)
    ]
    steps = [*files, how.codec, how.kbps, how.phone]
    return [how.snr_db, how.seed, *(steps if any(steps) else ())]


def _digests(source: Source) -> dict[object, str]:
    if source.embedded is not None:
        return {
            (source.path, None, place): hashlib.sha256(content).hexdigest()
            for place, content in row_group(source)
        }
    if source.command is None:
        return {source.recording: _of_file(Path(source.path))}
    # A command's output may differ from run to run (sox dithers), so use what goes into it.
    parts = []
    for word in re.findall(r"""[^\s'"|<>;]+""", source.command):
        file = Path(source.path, word)
        parts.append(_of_file(file) if os.path.isfile(file) else word)  # noqa: PTH113
    return {source.recording: " ".join(parts)}


def _of_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
