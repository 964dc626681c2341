"""Aligning the English clips that were streamed without word times, for their word delay."""

from pathlib import Path
from tempfile import TemporaryDirectory

from asrbench.align.automatic import wants_word_times, word_times
from asrbench.results.records import Stream
from asrbench.results.turn_records import Aligned
from asrbench.runner.executor import Executor

#: Seconds that aligning takes for a second of audio, at most.
ALIGNING_RTF = 0.05


def collect(executor: Executor) -> None:
    """It comes last, so that it disturbs no timing and covers only what was streamed."""
    log, clips = executor.log, executor.job.clips
    streams = (s for s in log.all(Stream) if (s.measure, s.role) == ("streaming", "timed"))
    lacking = {stream.clips[0] for stream in streams} - {own.key for own in log.all(Aligned)}
    keys = [key for key, clip in clips.items() if key in lacking and wants_word_times(clip)]
    if not keys or not executor.deadline.allows(0):
        return
    executor.retire()
    executor.progress.phase("aligning words", len(keys))
    with TemporaryDirectory(prefix="asrbench-") as scratch:
        for key in keys:
            if not executor.deadline.allows(ALIGNING_RTF * clips[key].duration_s):
                break
            if words := word_times(clips[key], Path(scratch)):
                log.append(Aligned(key=key, words=words))
            executor.progress.advance()
