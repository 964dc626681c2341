"""Repeating some of an earlier system's calls, so that a system that is timed late is paired."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain

from asrbench.results.log import SampleLog
from asrbench.results.records import Engine
from asrbench.results.sittings import anchors_for, samples_by_sitting
from asrbench.runner.job import Job
from asrbench.runner.tasks import Config, Task, finished, slots

#: An anchor repeats this share of its calls, and at least this many calls or streams.
SHARE, CALLS, STREAMS = 0.2, 16, 3
#: A remainder of this share of a system's calls is too small to move a ratio.
REMAINDER = 0.05


class Anchors:
    """Chooses the tasks that a resumed run does a second time, to measure its slowdown."""

    def __init__(self, job: Job, log: SampleLog) -> None:
        self._job, self._log = job, log
        #: The systems that have had an anchor for calls of `transcribe` in this sitting.
        self._paired: set[str] = set()

    def added_to(
        self,
        tasks: Mapping[str, Sequence[Task]],
        engines: Mapping[str, Engine],
        pending: Callable[[str, Task], bool],
    ) -> Mapping[str, Sequence[Task]]:
        """These tasks, and an anchor's beside any that it did in an earlier sitting."""
        if self._log.sittings < 2 or not self._earlier:
            return tasks
        wanted: dict[str, set[Task]] = defaultdict(set)
        for name, own in tasks.items():
            todo = [task for task in own if self._is_timed(name, task) and pending(name, task)]
            for anchor in anchors_for(name, self._job.suite, engines) if todo else ():
                beam_size = self._job.suite.system(anchor).beam_size
                pairs = {task: task._replace(beam_size=beam_size) for task in todo}
                late = [task for task in todo if (anchor, pairs[task]) in self._earlier]
                if self._matters(name, late):
                    wanted[anchor] |= {pairs[task] for task in late}
                    self._paired |= {name for task in late if task.measure == "offline"}
                if late:
                    break
        added = dict(tasks)
        for anchor, own_tasks in wanted.items():
            chosen = self._some(anchor, own_tasks)
            kept = [task for task in tasks.get(anchor, ()) if task not in chosen]
            added[anchor] = kept + [task._replace(anchor=True) for task in chosen]
        return added

    def _is_timed(self, name: str, task: Task) -> bool:
        if task.measure == "batch":  # which follows the passes at once
            return name not in self._paired
        wanted = self._job.suite.measures(self._job.launches[name].system)
        return task.measure != "offline" or bool(wanted.rtf or wanted.beam or wanted.batch)

    def _matters(self, name: str, late: list[Task]) -> bool:
        counts = Counter((name, task.measure, task.config) for task in late)
        return any(count > REMAINDER * self._counts[key] for key, count in counts.items())

    def _some(self, anchor: str, tasks: set[Task]) -> dict[Task, None]:
        """Whole slots, spread evenly, and at one setting, since each takes a warm-up."""
        by_setting = defaultdict(list)
        for task in sorted(tasks):
            by_setting[task.measure, task.config, task.silence_s].append(task)
        own = max(by_setting.values(), key=len)
        dealt = [slot for _, slot in slots({anchor: own}, self._job.audio_s, self._job.suite.seed)]
        share = max(SHARE, (STREAMS if own[0].chunk_ms else CALLS) / len(own))
        count = min(max(round(share * len(dealt)), 1), len(dealt))
        places = (int((n + 0.5) * len(dealt) / count) for n in range(count))
        return dict.fromkeys(task for place in places for task in dealt[place])

    @cached_property
    def _earlier(self) -> set[tuple[str, Task]]:
        return finished(chain(*samples_by_sitting(self._log)[:-1]))

    @cached_property
    def _counts(self) -> Counter[tuple[str, str, Config]]:
        return Counter((name, task.measure, task.config) for name, task in self._earlier)
