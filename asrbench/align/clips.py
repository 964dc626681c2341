"""Aligns a dataset's clips, on several cores."""

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from asrbench.align.aligner import Aligner, AlignmentFailed
from asrbench.align.automatic import MARK
from asrbench.data.audio import decode
from asrbench.data.clip import Clip
from asrbench.data.languages import primary_language
from asrbench.data.markup import plain
from asrbench.errors import InputError

_AUDIO_S_WORTH_A_PROCESS = 120


class Outcome(NamedTuple):
    clip: Clip
    """With its new word times, or as it was if it failed."""
    failure: str | None


def align_clips(clips: Sequence[Clip], jobs: int = 1) -> Iterator[Outcome]:
    """An outcome for each clip, in order. Their sources must be plain files."""
    jobs = min(jobs, int(sum(clip.duration_s for clip in clips) // _AUDIO_S_WORTH_A_PROCESS))
    if jobs <= 1:
        yield from map(_align, clips)
        return
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        yield from pool.map(_align, clips, chunksize=4)
    finally:
        pool.shutdown(cancel_futures=True)


_aligner = cache(Aligner)


def _align(clip: Clip) -> Outcome:
    if clip.text is None:
        return Outcome(clip, "it has no transcript")
    if primary_language(clip.language) != "en":
        return Outcome(clip, f"its language is {clip.language}, and the aligner knows only English")
    try:
        words = _aligner().align(
            *decode(clip.source), plain(clip.text) if clip.markup else clip.text
        )
    except (AlignmentFailed, InputError) as error:
        return Outcome(clip, str(error))
    return Outcome(replace(clip, words=words, columns=clip.columns | MARK), None)
