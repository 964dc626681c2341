"""How long calls will take, judging by those in the log."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from asrbench.results.log import SampleLog
from asrbench.results.records import Call, Loaded, Stream
from asrbench.runner.job import Job
from asrbench.runner.tasks import Config, Task

#: What a call costs outside its stages: new audio, the trip to the worker, and the log.
CALL_S = 0.002
#: What a worker costs besides its adapter's loading: starting Python, and exiting.
WORKER_S = 0.3
#: Until it has streamed, an engine is taken to need this many times what it does for a file.
STREAM_FACTOR = 10
#: Until it has been warmed up at a configuration, that is taken to need this many calls.
WARMUP_CALLS = 3


@dataclass
class _Spent:
    seconds: float = 0.0
    audio_s: float = 0.0


class Costs:
    """Predicts each system's time from its time for a second of audio, at each configuration."""

    def __init__(self, job: Job, log: SampleLog) -> None:
        self._job, self._log = job, log
        self._read = {Call: 0, Stream: 0}
        #: By system, configuration and role.
        self._spent: dict[tuple[str, Config, str], _Spent] = defaultdict(_Spent)
        #: The workers that each system has used at each configuration.
        self._workers: dict[tuple[str, Config], set[int]] = defaultdict(set)
        self._timed: Counter[tuple[str, Task]] = Counter()

    def seconds(self, name: str, task: Task, audio_s: float | None = None) -> float:
        """Of one call in a warm worker. `audio_s` stands in for the length of the task's clips."""
        audio_s = (self._job.audio_s(task.clips) if audio_s is None else audio_s) + task.silence_s
        busy_s = CALL_S + audio_s * self.rate(name, task.config)
        return max(busy_s, audio_s) if task.chunk_ms and task.clock == "paced" else busy_s

    def total_s(self, name: str, tasks: Iterable[Task]) -> float:
        return sum(self.seconds(name, task) for task in tasks)

    def rate(self, name: str, config: Config) -> float:
        """Busy seconds for a second of audio. It is 0 until the system has made a call."""
        self._catch_up()
        for role in "timed", "warmup":
            if (spent := self._spent.get((name, config, role))) and spent.audio_s:
                return spent.seconds / spent.audio_s
        own = Config(1, self._job.launches[name].system.beam_size, None)
        if config == own:
            return 0.0
        if config.chunk_ms:
            return min(STREAM_FACTOR * self.rate(name, own), 1)
        return self.rate(name, own) * (1 + config.beam_size) / (1 + own.beam_size)

    def load_s(self, name: str) -> float:
        """Of a fresh worker, judging by the system's latest."""
        own = (loaded for loaded in reversed(self._log.all(Loaded)) if loaded.system == name)
        return next((loaded.seconds + WORKER_S for loaded in own), 0.0)

    def warmup_s(self, name: str, task: Task, audio_s: float | None = None) -> float:
        self._catch_up()
        if spent := self._spent.get((name, task.config, "warmup")):
            return spent.seconds / len(self._workers[name, task.config])
        calls = WARMUP_CALLS if self._job.suite.warmup else 0
        return calls * self.seconds(name, task._replace(clock="replay"), audio_s)

    def is_warm(self, name: str, worker: int, config: Config) -> bool:
        self._catch_up()
        return worker in self._workers[name, config]

    def has_run(self, name: str) -> bool:
        self._catch_up()
        return any(own == name for own, _ in self._timed)

    def made(self, name: str, task: Task) -> int:
        """How many timed calls there have been that differ from this one in their clips alone."""
        self._catch_up()
        return self._timed[name, alike(task)]

    def _catch_up(self) -> None:
        for kind, read in self._read.items():
            samples: list = self._log.all(kind)
            self._read[kind] = len(samples)
            for sample in samples[read:]:
                self._add(sample)

    def _add(self, sample: Call | Stream) -> None:
        name, task = sample.system, Task.behind(sample)
        self._workers[name, task.config].add(sample.worker)
        if sample.role == "timed":
            self._timed[name, alike(task)] += 1
        spent = self._spent[name, task.config, sample.role]
        if isinstance(sample, Call):
            spent.seconds += sample.stages.total + (sample.setup_s or 0)
            spent.audio_s += sum(sample.audio_s)
        elif sample.due:
            spent.seconds += sample.due[-1] if sample.asynchronous else sample.busy_s
            spent.audio_s += sample.due[-1]


def alike(task: Task) -> Task:
    """A task with its clips' names blanked."""
    return task._replace(clips=("",) * len(task.clips))
