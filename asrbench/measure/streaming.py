"""Streaming a few clips in real time, then every clip on the replay clock."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from asrbench.data.clip import Clip
from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities, Stream
from asrbench.runner.job import Job
from asrbench.runner.site import Site
from asrbench.runner.tasks import Task, shuffle_key
from asrbench.suite.model import System

#: An engine that is slower than real time is stopped after this much of its own time.
BOUNDED_SAMPLE_S = 30


@dataclass
class Pace:
    """Whether an engine keeps up with the audio, over its streams at one chunk size."""

    busy_s: float = 0
    audio_s: float = 0
    stopped: bool = False

    def add(self, stream: Stream) -> None:
        self.stopped |= stream.stopped
        if not stream.asynchronous and stream.due:
            self.busy_s += stream.busy_s
            self.audio_s += stream.due[-1]

    @property
    def keeps_up(self) -> bool:
        return not self.stopped and self.busy_s <= self.audio_s

    @property
    def hopeless(self) -> bool:
        return self.stopped or (not self.keeps_up and self.busy_s >= BOUNDED_SAMPLE_S)


def paced_clips(clips: Mapping[str, Clip], audio_s: float, seed: int) -> list[str]:
    """Seeded whole clips that come to about `audio_s`, those with word times first."""
    chosen, left = [], audio_s
    for key in sorted(clips, key=lambda key: (not clips[key].words, shuffle_key(seed, key))):
        if clips[key].duration_s <= left:
            chosen.append(key)
            left -= clips[key].duration_s
    return chosen or [min(clips, key=lambda key: clips[key].duration_s)]


def plan(job: Job, system: System, abilities: Abilities) -> list[Task]:
    spec = job.suite.measures(system).streaming
    if not spec or not abilities.streams:
        return []
    by_dataset: dict[str, dict[str, Clip]] = defaultdict(dict)
    for key, clip in job.clips_of(system).items():
        by_dataset[clip.dataset][key] = clip
    share_s = spec.paced_audio_s / len(job.datasets)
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


class Pointless:
    """Says that a stream is not worth playing, from those in the log so far."""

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
                self._paces[stream.system, stream.chunk_ms].add(stream)
        self._seen = len(streams)
        # Skipping the waits would take from a background engine the time that it works in.
        return self._paces[name, task.chunk_ms].hopeless or (
            task.clock == "replay" and name in self._asynchronous
        )


def collect(site: Site) -> None:
    tasks = site.planned(plan)
    for clock, label in ("paced", "streams in real time"), ("replay", "streams of every clip"):
        on_clock = {name: [t for t in own if t.clock == clock] for name, own in tasks.items()}
        site.interleave(on_clock, label, skip=Pointless())
