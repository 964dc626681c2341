"""Giving every call audio that its engine has not heard, while transcripts stay reproducible.

A clip's first timed call, whose text counts, gets the clip itself or a dither that is the same in
every run. All other calls get a random dither.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from random import SystemRandom
from typing import NamedTuple

from msgspec.structs import replace

from asrbench.results.records import Call, Engine, Role
from asrbench.runner.job import Job
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task, shuffle_key

#: An engine knew a clip already if it took less than this share of what new audio takes (a
#: service's time includes its network's),
LOCAL_SHARE, REMOTE_SHARE = 0.4, 2 / 3
#: and saved at least this much time.
REMEMBERED_S = 0.005

#: The seed of each clip's dither. 0 is none.
Seeds = list[int]
#: Makes the task's call with these seeds, in this role.
Ask = Callable[[Seeds, Role], Call]


class Hearing(NamedTuple):
    """A clip's first timed call."""

    text: str
    seed: int
    batch: list[str]


class Novelty:
    """What each system has heard, and so which dither its next call gets."""

    def __init__(self, job: Job, engines: Mapping[str, Engine], earlier: Iterable[Call]) -> None:
        self._job, self._engines = job, engines
        #: By system, beam size and clip.
        self._first: dict[tuple[str, int, str], Hearing] = {}
        #: The audio that has been given without dither, and to whom.
        self._undithered: set[tuple[str | None, object]] = set()
        self._called: set[tuple[str, Task]] = set()
        #: The texts of calls that were made again on their first hearings' audio.
        self._checked: dict[tuple[str, Task], list[str]] = {}
        #: Systems that give other text for the very same audio.
        self._unsteady: set[str] = set()
        #: Systems that have known audio from another system or run.
        self._remembering: set[str] = set()
        #: By system, beam size and batch size: the seconds that new audio takes, by its length.
        self._costs: dict[tuple[str, int, int], dict[float, float]] = {}
        self._earlier = [c for c in earlier if c.measure in ("offline", "batch")]

    def seeds(self, name: str, task: Task, role: Role) -> Seeds:
        """For a call that stands alone, such as a stream. A service may remember other runs."""
        call = name, task._replace(repeat=0)
        remembers = self._is_remote(name) or name in self._remembering
        if role != "timed" or call in self._called or remembers:
            return _random(task)
        self._called.add(call)
        own = "" if task.chunk_ms else name  # systems are compared on their streams' texts
        return [_fixed(own, call[1], place) for place in range(len(task.clips))]

    def transcribe(self, name: str, task: Task, role: Role, ask: Ask) -> list[Call]:
        """Make an offline call, and any that it takes to tell that the dither changed nothing."""
        for call in self._earlier:  # only now is it known which systems are remote
            if call.system in self._job.launches:
                self._note(call)
        self._earlier = []
        if role != "timed":
            calls = [ask(_random(task), role)]
        else:
            heard = [self._first.get((name, task.beam_size, key)) for key in task.clips]
            calls = [ask(self._timed_seeds(name, task, heard), role)]
            with suppress(WorkerError):  # the timed call stands
                if any(heard):
                    calls = self._check_text(task, calls[0], heard, ask)
                elif self._is_timed(name, task):
                    calls = self._check_time(task, calls[0], ask)
        for call in calls:
            self._note(call)
        return calls

    def _timed_seeds(self, name: str, task: Task, heard: list[Hearing | None]) -> Seeds:
        own_beam = task.beam_size == self._job.launches[name].system.beam_size
        listener, seeds = self._listener(name), _random(task)
        sources = [self._job.clips[key].source for key in task.clips]
        for place, (key, source) in enumerate(zip(task.clips, sources, strict=True)):
            if heard[place] or key in task.clips[:place]:
                continue
            spent = (listener, source) in self._undithered or source in sources[:place]
            fixed = _fixed(key, task.beam_size, name if listener is None else "")
            seeds[place] = 0 if own_beam and not spent else fixed
        return seeds

    def _check_text(
        self, task: Task, call: Call, heard: list[Hearing | None], ask: Ask
    ) -> list[Call]:
        """If the text is not as before, take it from a call on the audio that was given before."""
        name, assumed = call.system, call.dither or [0] * len(heard)
        key = name, task._replace(repeat=0)
        texts = [h.text if h else text for h, text in zip(heard, call.texts, strict=True)]
        expected = self._checked.get(key, texts)
        if call.texts == expected or name in self._unsteady:
            return [call]
        check = ask([h.seed if h else s for h, s in zip(heard, assumed, strict=True)], "check")
        made_before = key in self._checked or all(h and h.batch == call.clips for h in heard)
        if made_before and check.texts != expected:
            self._unsteady.add(name)
        self._checked[key] = check.texts
        return [_with_text_of(check, call), check]

    def _check_time(self, task: Task, call: Call, ask: Ask) -> list[Call]:
        """If an engine answers as though it knew the clip from elsewhere, time it anew."""
        costs, audio_s = self._costs.get(_setting(call)), sum(call.audio_s)
        share = REMOTE_SHARE if self._is_remote(call.system) else LOCAL_SHARE
        if not costs:
            return [call]
        nearest = min(costs, key=lambda length: abs(math.log(length / audio_s)))
        ratio = audio_s / nearest  # part of a call's time does not grow with its audio
        if not _remembered(call.seconds, costs[nearest] * min(ratio, math.sqrt(ratio)), share):
            return [call]
        again = ask(_random(task), "check")
        if _remembered(call.seconds, again.seconds, share):
            self._remembering.add(call.system)
            return [replace(call, role="check"), replace(_with_text_of(call, again), role="timed")]
        if 0.5 < ratio < 2:  # it was measured cold
            del costs[nearest]
        costs[audio_s] = min(call.seconds, again.seconds)
        return [call, again]

    def _note(self, call: Call) -> None:
        name = call.system
        if call.role == "warmup":
            self._costs.setdefault(_setting(call), {})[sum(call.audio_s)] = call.seconds
        if call.role == "timed":
            seeds = call.dither or [0] * len(call.clips)
            for key, text, seed in zip(call.clips, call.texts, seeds, strict=True):
                self._first.setdefault((name, call.beam_size, key), Hearing(text, seed, call.clips))
                if not seed:
                    self._undithered.add((self._listener(name), self._job.clips[key].source))

    def _listener(self, name: str) -> str | None:
        """Remote systems count as one, since they may share a server."""
        return None if self._is_remote(name) else name

    def _is_remote(self, name: str) -> bool:
        return name in self._engines and self._engines[name].abilities.remote

    def _is_timed(self, name: str, task: Task) -> bool:
        wanted = self._job.suite.measures(self._job.launches[name].system)
        return bool(wanted.rtf or wanted.batch or wanted.beam or task.repeat)


def _setting(call: Call) -> tuple[str, int, int]:
    return call.system, call.beam_size, len(call.clips)


def _remembered(seconds: float, on_new_audio_s: float, share: float) -> bool:
    return seconds < min(share * on_new_audio_s, on_new_audio_s - REMEMBERED_S)


def _with_text_of(source: Call, timed: Call) -> Call:
    return replace(timed, texts=source.texts, words=source.words, dither=source.dither)


def _random(task: Task) -> Seeds:
    return [SystemRandom().randrange(1, 2**32) for _ in task.clips]


def _fixed(*parts: object) -> int:
    return int.from_bytes(shuffle_key(*parts)[:4]) or 1
