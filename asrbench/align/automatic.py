"""The word times that a run makes for itself, and keeps for the next."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from asrbench.atomic import write_atomically
from asrbench.data.audio import decode
from asrbench.data.clip import Clip
from asrbench.data.derived import materialise
from asrbench.data.languages import primary_language
from asrbench.data.named import cache
from asrbench.errors import AsrbenchError
from asrbench.transcript import Word

#: The column of a clip whose word times a machine made.
MARK = {"word_times": "machine (pocketsphinx)"}
#: Raise it when the aligner would give other times.
REVISION = 1


def wants_word_times(clip: Clip) -> bool:
    return bool(clip.text) and not clip.words and primary_language(clip.language) == "en"


def word_times(clip: Clip, scratch: Path) -> list[Word] | None:
    """None if the clip cannot be aligned. A degraded copy gets the times of its clean source."""
    from asrbench.align.aligner import sounds_like_speech
    from asrbench.align.clips import align_clips

    try:
        clean = replace(clip, source=materialise(replace(clip.source, degradation=None), scratch))
        samples, rate = decode(clean.source)
    except AsrbenchError:
        return None
    if not sounds_like_speech(samples, rate):
        return None
    path = _place(clean, samples, rate)
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=list[Word] | None)
    ((aligned, _),) = align_clips([clean])
    words = list(aligned.words or ()) or None
    with suppress(OSError, AsrbenchError):  # without a cache, the next run aligns it again
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, msgspec.json.encode(words))
    return words


def _place(clip: Clip, samples: np.ndarray, rate: int) -> Path:
    what = REVISION, version("pocketsphinx"), clip.text, clip.markup, rate
    name = hashlib.sha256(ascii(what).encode() + samples.tobytes()).hexdigest()
    return cache.root() / "word-times" / name[:2] / f"{name[2:32]}.json"
