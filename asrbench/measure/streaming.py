"""Streaming a few clips in real time, then every clip on the replay clock."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from asrbench.analysis.backlog import PLAIN_GROWTH, SLACK_S, Backlog, Lags, backlog, stream_lags
from asrbench.data.clip import Clip
from asrbench.measure.offline import Focus, within
from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities, Reference, Stream
from asrbench.runner import ration
from asrbench.runner.executor import Executor
from asrbench.runner.job import Job
from asrbench.runner.tasks import Task, shuffle_key
from asrbench.suite.model import System

#: An engine that is slower than real time is stopped after this much of its own time.
BOUNDED_SAMPLE_S = 30


class Pace:
    """Whether an engine keeps up with the audio, over its streams at one chunk size."""

    def __init__(self) -> None:
        #: These two cover the streams that it worked on between chunks.
        self.busy_s = self.audio_s = 0.0
        self.backlog = Backlog(None)
        self._background_s = 0.0
        self._stopped = False
        self._lags: list[Lags] = []

    def add(self, streams: Iterable[Stream], references: Mapping[str, Reference]) -> None:
        before = len(self._lags)
        for stream in streams:
            self._stopped |= stream.stopped
            if stream.asynchronous:
                self._background_s += stream.emissions[-1].at
            elif stream.due:
                self.busy_s += stream.busy_s
                self.audio_s += stream.due[-1]
            answers_count = stream.clock == "paced" or stream.asynchronous
            if answers_count and not (stream.stopped or stream.silence_s):
                reference = references.get(stream.clips[0])
                self._lags.append(stream_lags(stream, reference.words if reference else None))
        if len(self._lags) > before:
            self.backlog = backlog(self._lags)

    @property
    def keeps_up(self) -> bool | None:
        grows, growth = self.backlog
        if self._stopped or self.busy_s > self.audio_s:
            return False
        if self._background_s:
            return None if grows is None else not grows
        # Its compute time says that it does, unless it has a queue that it does not declare.
        late = any(lags.final_s > SLACK_S for lags in self._lags)
        return not (grows and late and (growth or 0) > PLAIN_GROWTH)

    @property
    def hopeless(self) -> bool:
        spent_s = self.busy_s + self._background_s
        return self._stopped or (self.keeps_up is False and spent_s >= BOUNDED_SAMPLE_S)


def paced_clips(clips: Mapping[str, Clip], audio_s: float, seed: int) -> list[str]:
    """Seeded whole clips that come to about `audio_s`, those with word times first.

    Where most of the audio is in clips that are longer than that, the shortest of them is added.
    """
    chosen, left = [], audio_s
    for key in sorted(clips, key=lambda key: (not clips[key].words, shuffle_key(seed, key))):
        if clips[key].duration_s <= left:
            chosen.append(key)
            left -= clips[key].duration_s
    heard_s = {key: clip.weight * clip.duration_s for key, clip in clips.items()}
    long = [key for key, clip in clips.items() if clip.duration_s > audio_s]
    if 2 * sum(heard_s[key] for key in long) > sum(heard_s.values()):
        chosen.append(min(long, key=lambda key: clips[key].duration_s))
    return chosen


def plan(job: Job, system: System, abilities: Abilities) -> list[Task]:
    spec = job.suite.measures(system).streaming
    if not spec or not abilities.streams:
        return []
    by_dataset: dict[str, dict[str, Clip]] = defaultdict(dict)
    for key, clip in job.clips_of(system).items():
        by_dataset[clip.dataset][key] = clip
    share_s = spec.paced_audio_s / len({clip.dataset for clip in job.clips.values()})
    paced = [
        k for clips in by_dataset.values() for k in paced_clips(clips, share_s, job.suite.seed)
    ]
    # Where every clip is paced, those streams serve for the error rate and word delays too.
    everything = job.clips_of(system)
    replayed = [] if abilities.remote or len(paced) == len(everything) else everything
    tasks = []
    for chunk_ms in spec.chunk_ms:
        task = Task("streaming", (), system.beam_size, chunk_ms=chunk_ms)
        for silence_s in {0, spec.trailing_silence_s}:
            tasks += [task._replace(clips=(key,), silence_s=silence_s) for key in paced]
        tasks += [task._replace(clips=(key,), clock="replay") for key in replayed]
    return tasks


class SkipStream:
    """The test of whether a stream is no longer worth playing, from those in the log so far."""

    def __init__(self) -> None:
        self._seen = 0
        self._paces: dict[tuple[str, int | None], Pace] = defaultdict(Pace)
        self._asynchronous: set[str] = set()

    def __call__(self, log: SampleLog, name: str, task: Task) -> bool:
        streams = log.all(Stream)
        for stream in streams[self._seen :]:
            if stream.asynchronous:
                self._asynchronous.add(stream.system)
            if stream.role == "timed" and stream.measure == "streaming":
                self._paces[stream.system, stream.chunk_ms].add([stream], {})
        self._seen = len(streams)
        # Skipping the waits would take from a background engine the time that it works in.
        return self._paces[name, task.chunk_ms].hopeless or (
            task.clock == "replay" and name in self._asynchronous
        )


def collect(executor: Executor, focus: Focus | None = None) -> None:
    tasks, deadline = within(executor.job, executor.planned(plan), focus), executor.deadline
    paced, replayed = (
        {name: [task for task in own if task.clock == clock] for name, own in tasks.items()}
        for clock in ("paced", "replay")
    )
    with deadline.within(deadline.left_s() / (1 + any(replayed.values()))):
        ration.interleave(executor, paced, "streaming in real time", skip=SkipStream())
    ration.interleave(executor, replayed, "streaming without the waits", skip=SkipStream())
