"""The speech in each clip, found before any system plays it, and the request that plays it."""

from pathlib import Path
from typing import Any

from asrbench.data.audio import decode
from asrbench.data.derived import materialise
from asrbench.data.speech import WORD_TIMES, Span, detect, detector
from asrbench.errors import AsrbenchError
from asrbench.results.turn_records import wait_of
from asrbench.runner.job import Job
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task
from asrbench.suite.model import System
from asrbench.suite.turns import TurnsSpec


class Utterances:
    """Finds a clip's speech once, so that every system is timed from the same end."""

    def __init__(self, job: Job, scratch: Path) -> None:
        self._job, self._scratch = job, scratch
        self._found: dict[str, tuple[list[Span], str]] = {}

    def request(self, system: System, task: Task) -> dict[str, Any]:
        """What a worker's `turns` takes besides the arguments of a stream."""
        (key,) = task.clips
        speech, found_by = self.speech(key)
        spec = self._job.suite.measures(system).turns or TurnsSpec()
        wait = wait_of(task.measure)
        return {"speech": speech, "found_by": found_by, "wait": wait, "mode": spec.mode}

    def speech(self, key: str) -> tuple[list[Span], str]:
        """A clip's stretches of speech, and what found them."""
        if key not in self._found:
            self._found[key] = self._find(key)
        return self._found[key]

    def _find(self, key: str) -> tuple[list[Span], str]:
        clip = self._job.clips[key]
        if clip.words:
            return [(word.start, word.end) for word in clip.words], WORD_TIMES
        try:
            return detect(*decode(materialise(clip.source, self._scratch))), detector()
        except AsrbenchError as error:
            raise WorkerError("error", str(error)) from None
