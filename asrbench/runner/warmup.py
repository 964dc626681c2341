"""Choosing the calls that are discarded."""

import math
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Literal

from asrbench.data.bands import band_of
from asrbench.runner.caller import crop_s
from asrbench.runner.job import Job
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task

#: Longer clips are used only if there are no others.
PREFERRED_CLIP_S = 30
#: Warming up is given up once this many clips have failed at it.
MAX_REJECTED = 5
#: With `warmup: auto`, the least that a worker discards, and what a service gets at each setting.
FIRST_CALLS = 3


class WarmupCalls:
    """The discarded calls of one system at one configuration, drawn from its real tasks."""

    def __init__(self, tasks: Sequence[Task], audio_s: Callable[[Sequence[str]], float]) -> None:
        distinct = {task.clips: task._replace(silence_s=0) for task in tasks}.values()
        self._audio_s = audio_s
        self._tasks = sorted(distinct, key=lambda task: (audio_s(task.clips), task.clips))
        self._rejected = 0
        self._by_band: dict[tuple[float, ...], dict[int, Task]] = {}
        self._hopeless: WorkerError | None = None

    def warmup(self, count: int | Literal["auto"], really_paced: bool) -> list[Task]:
        """A middling call, the longest (for its allocations), the shortest; or short streams.

        For a local engine under `auto`, whose own times decide, this is a forecast.
        """
        shortest = self._shortest()
        if count == "auto":
            plain = not shortest.chunk_ms and len(shortest.clips) == 1
            count = FIRST_CALLS if really_paced or plain else 2
        if shortest.chunk_ms:
            return [shortest._replace(clock="paced" if really_paced else "replay")] * count
        limit_s = PREFERRED_CLIP_S * len(shortest.clips)
        usable = [task for task in self._tasks if self._audio_s(task.clips) <= limit_s]
        picks = [usable[len(usable) // 2], usable[-1], shortest] if usable else [shortest]
        return list(islice(cycle(picks), count))

    def by_band(self, edges: tuple[float, ...]) -> dict[int, Task]:
        """The longest call in each band, a batch being in its longest clip's; or a short stream."""
        if self._shortest().chunk_ms:
            return {0: self.warmup(1, really_paced=False)[0]}
        if edges not in self._by_band:
            self._by_band[edges] = {
                band_of(max(self._audio_s([key]) for key in task.clips), edges): task
                for task in self._tasks
            }
        return self._by_band[edges]

    def handover(self) -> Task:
        shortest = self._shortest()
        return shortest._replace(clips=shortest.clips[:1])

    def reject(self, call: Task, error: WorkerError) -> bool:
        """Stop using a call that failed, unless it is the last. Say whether to try again."""
        others = [task for task in self._tasks if task.clips[0] != call.clips[0]]
        self._tasks = others or self._tasks
        self._by_band.clear()
        self._rejected += 1
        if self._rejected >= MAX_REJECTED:
            self._hopeless = WorkerError(error.cause, f"it could not be warmed up: {error}")
        return self._hopeless is None

    def _shortest(self) -> Task:
        if self._hopeless:
            raise self._hopeless
        return self._tasks[0]


def warmup_audio_s(job: Job, tasks: Sequence[Task]) -> float:
    """The audio that one worker is given to warm up for these tasks of one configuration."""
    calls = WarmupCalls(tasks, job.audio_s).warmup(job.suite.warmup, really_paced=True)
    return sum(sum(lengths_s(job, call, crop_s(call))) for call in calls)


def lengths_s(job: Job, task: Task, limit_s: float = math.inf) -> list[float]:
    """The audio that a call is given of each of its clips."""
    return [min(job.clips[key].duration_s, limit_s) + task.silence_s for key in task.clips]
