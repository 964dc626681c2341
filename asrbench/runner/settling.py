"""`warmup: auto`: discarding a worker's calls, in each band that is timed, until times settle."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from weakref import WeakKeyDictionary

from asrbench.data.bands import DEFAULT_EDGES
from asrbench.results.records import Call, Stream
from asrbench.runner.caller import WARMUP_CALL_S
from asrbench.runner.deadline import Deadline
from asrbench.runner.job import Job
from asrbench.runner.process import Worker
from asrbench.runner.tasks import Config, Task
from asrbench.runner.warmup import FIRST_CALLS, WarmupCalls, lengths_s

#: Times have settled once a call is neither this much quicker than the one before,
QUICKER = 1.05
#: nor this much slower, as when an engine compiles at its second call.
SLOWER = 1.25
#: A smaller difference is none.
NOISE_S = 0.001
#: Settling is given up after this many calls, or this long in calls after the first.
MAX_CALLS, MAX_S = 10, 20
#: A GPU's new lengths are tried out before they are timed, until this many have cost nothing.
PROBES = 5

#: A setting, and the length of each clip of a call.
Shape = tuple[Config, tuple[float, ...]]


@dataclass
class History:
    """What one worker has done."""

    seconds: dict[Shape, list[float]] = field(default_factory=lambda: defaultdict(list))
    calls: int = 0
    #: The bands that it is warm for, at each setting.
    bands: dict[Config, set[int]] = field(default_factory=lambda: defaultdict(set))
    #: The shapes that were tried out before they were timed, at each setting.
    tried: dict[Config, list[Shape]] = field(default_factory=lambda: defaultdict(list))


class Settling:
    """Chooses each discarded call of a local system from the times of those before it."""

    def __init__(self, job: Job, deadline: Deadline) -> None:
        self._job, self._deadline = job, deadline
        self._histories: WeakKeyDictionary[Worker, History] = WeakKeyDictionary()
        #: By system, and band or kind of setting: whether a warm worker's first call was slow.
        self._costly: dict[tuple[str, int | str], bool] = {}
        self._failed: set[tuple[str, Task]] = set()

    def note(self, worker: Worker, task: Task, sample: Call | Stream) -> None:
        history = self._history(worker)
        history.calls += 1
        seconds = sample.seconds if isinstance(sample, Call) else sample.busy_s
        history.seconds[self._shape(task)].append(seconds)

    def calls(
        self, name: str, worker: Worker, config: Config, choices: WarmupCalls, on_gpu: bool
    ) -> Iterator[Task]:
        """What a worker still needs at a setting. Make and `note` each before taking the next.

        On a CPU, once a first call has proved no slower than its repeat, that band is left out
        from then on, and a setting of that kind takes one call.
        """
        history = self._history(worker)
        rtf = self._job.suite.measures(self._job.launches[name].system).rtf
        warm = history.bands[config]
        picks = choices.by_band(tuple(rtf.bands if rtf else DEFAULT_EDGES))
        # A call that it has made already is half-way to settling.
        for band in sorted(picks.keys() - warm, key=lambda b: (not self._of(worker, picks[b]), b)):
            call, seconds = picks[band], self._of(worker, picks[band])
            key = name, band if warm else _kind(config)
            is_new_worker, is_new_shape = history.calls < FIRST_CALLS, not seconds
            while not warm and (history.calls < FIRST_CALLS or not seconds):
                yield call
            in_doubt = on_gpu or is_new_worker or self._costly.get(key, True)
            if in_doubt and not (warm and (name, call) in self._failed):
                while not self._settled(seconds):
                    yield call
                if is_new_shape and not is_new_worker and len(seconds) > 1:
                    self._costly[key] = _ratio(seconds[0], seconds[-1]) > QUICKER
            warm.add(band)

    def do_without(self, name: str, worker: Worker, call: Task) -> bool:
        """Drop a call that failed, if it was for a further band. Its own clips will tell why."""
        if further := bool(self._history(worker).bands[call.config]):
            self._failed.add((name, call))
        return further

    def try_out(self, worker: Worker, task: Task) -> bool:
        """Whether to make a call untimed first, since a GPU's libraries may plan for each shape."""
        history, shape = self._history(worker), self._shape(task)
        if task.chunk_ms or history.seconds[shape] or max(shape[1]) > WARMUP_CALL_S:
            return False
        tried = history.tried[task.config]
        times = (history.seconds[each][:2] for each in tried[-PROBES:])
        ratios = [_ratio(*both) for both in times if len(both) == 2]
        if len(ratios) == PROBES and median(ratios) <= QUICKER and max(ratios) <= SLOWER:
            return False
        tried.append(shape)
        return True

    def _settled(self, seconds: Sequence[float]) -> bool:
        if len(seconds) < 2:
            return bool(seconds) and self._deadline.left_s() < 0
        if len(seconds) >= MAX_CALLS or sum(seconds[1:]) > MAX_S or self._deadline.left_s() < 0:
            return True
        return 1 / SLOWER <= _ratio(*seconds[-2:]) <= QUICKER

    def _history(self, worker: Worker) -> History:
        return self._histories.setdefault(worker, History())

    def _of(self, worker: Worker, task: Task) -> list[float]:
        return self._history(worker).seconds[self._shape(task)]

    def _shape(self, task: Task) -> Shape:
        return task.config, tuple(sorted(lengths_s(self._job, task)))


def _kind(config: Config) -> str:
    return "chunk size" if config.chunk_ms else "batch size" if config.batch_size > 1 else "beam"


def _ratio(earlier_s: float, later_s: float) -> float:
    return 1.0 if abs(earlier_s - later_s) < NOISE_S else earlier_s / max(later_s, 1e-9)
