"""Playing one level of load against an adapter, from a thread for each call in flight."""

import resource
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import cycle
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, NamedTuple

from asrbench.adapters.base import Adapter, Audio, Decoding
from asrbench.adapters.remote.secrets import redact
from asrbench.data.audio import decode, resample
from asrbench.data.clip import Source
from asrbench.errors import AsrbenchError, Retry
from asrbench.runner.worker.answers import finish, plain_text
from asrbench.runner.worker.device import synchronizer
from asrbench.runner.worker.dither import dithered
from asrbench.runner.worker.pacer import Pacer

UNANSWERED = "no answer by the end of the level's `timeout_s`"

_PROBE_S = 0.02
_HEAD_START_S = 0.2


class Utterance(NamedTuple):
    audio: Audio
    decoding: Decoding
    #: Its place among the level's clips.
    clip: int

    def new(self, adapter: Adapter) -> "Utterance":
        """A copy that the engine has not heard."""
        return self._replace(audio=dithered(self.audio, adapter, self.decoding.chunk_ms))


def drive(
    adapter: Adapter,
    sources: list[dict[str, Any]],
    languages: list[str],
    beam_size: int,
    chunk_ms: int | None,
    crop_s: float | None,
    schedule: list[tuple[float, list[int]]],
    window_s: tuple[float, float],
    timeout_s: float,
) -> dict[str, Any]:
    """Play a schedule, and return every call's raw times.

    An entry is a start time and the clips to use. Without `chunk_ms` it is one file request.
    With it, it is a speaker who streams those clips one after another. A stream that starts before
    the window closes is played whole, and is timed from when the window opens.
    """
    utterances: list[Utterance] = []
    for source, language in zip(sources, languages, strict=True):
        samples, rate = decode(Source(**source))
        samples = samples[: round(crop_s * rate)] if crop_s else samples
        audio = resample(samples, rate, adapter.sample_rate)
        utterances.append(
            Utterance(audio, Decoding(beam_size, chunk_ms, language), len(utterances))
        )
    with suppress(ValueError, OSError):  # each connection takes several descriptors
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 2**16) if hard > 0 else 10_240, hard))
    level = _Player(adapter, window_s, timeout_s, clients=len(schedule) if chunk_ms else 1)
    if chunk_ms:
        return level.play(level.speak, ((at, [utterances[i] for i in own]) for at, own in schedule))
    # Each is made new while the level waits for its arrival.
    return level.play(level.request, ((at, [utterances[i].new(adapter)]) for at, [i] in schedule))


Act = Callable[[float, Sequence[Utterance]], None]
Schedule = Iterable[tuple[float, list[Utterance]]]


class _Player:
    """The client of one level."""

    def __init__(
        self, adapter: Adapter, window_s: tuple[float, float], timeout_s: float, clients: int
    ) -> None:
        self._adapter = adapter
        self._opens, self._closes = window_s
        #: When the audio of the last timed call ends.
        self._ends = self._closes
        self._lock = Lock()
        self._timeout_s = timeout_s
        self._calls: list[dict[str, Any]] = []
        self._idle: SimpleQueue[Adapter] = SimpleQueue()
        for _ in range(clients):
            self._idle.put(self._new_client() if adapter.remote else adapter)
        self._zero = time.perf_counter() + _HEAD_START_S

    def play(self, act: Act, schedule: Schedule) -> dict[str, Any]:
        if not self._adapter.remote:
            return self._queue_up(schedule)
        lags: list[float] = []
        over = Event()
        Thread(target=self._probe, args=(lags, over), daemon=True).start()
        cpu_s = time.process_time()
        threads = []
        for at, utterances in schedule:
            self._sleep_until(at)
            threads.append(Thread(target=act, args=(at, utterances), daemon=True))
            threads[-1].start()
        self._sleep_until(self._closes)
        cpu_share = (time.process_time() - cpu_s) / self._now()
        over.set()
        for thread in threads:
            while thread.is_alive() and (left_s := self._ends + self._timeout_s - self._now()) > 0:
                thread.join(left_s)
        calls = [dict(call) for call in list(self._calls)]
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()
        return {"visits": calls, "client_lag": list(lags), "client_cpu": cpu_share}

    def _queue_up(self, schedule: Schedule) -> dict[str, Any]:
        """A local engine is one server, which takes requests in order of arrival."""
        for at, utterances in schedule:
            if self._now() > self._closes + self._timeout_s:
                self._calls.append({"error": UNANSWERED})
            else:
                self._sleep_until(at)
                self.request(at, utterances)
        return {"visits": self._calls, "client_lag": [], "client_cpu": None}

    def request(self, at: float, utterances: Sequence[Utterance]) -> None:
        [utterance] = utterances
        late = [self._now() - at] if self._adapter.remote else []
        with self._call(at, utterance) as (client, call):
            self._prepare(client, utterance.decoding, call)
            returned = client.transcribe([utterance.audio], utterance.decoding)
            answers = [finish(answer) for answer in returned]
            synchronizer()()
            if len(answers) != 1:
                raise AsrbenchError(f"transcribe returned {len(answers)} results for 1 clip")
            ended = self._now()
            call.update(late=_rounded(late), final_s=ended - at, ended_s=ended)

    def speak(self, at: float, utterances: Sequence[Utterance]) -> None:
        """Once the window closes, untimed streams keep the load up until the timed ones end."""
        rate = self._adapter.sample_rate
        for utterance in cycle(utterances):
            audio, began = utterance.new(self._adapter).audio, self._now()
            if not (timed := began < self._closes):
                if (room := round((self._ends - began) * rate)) < rate / 10:
                    return
                audio = audio[:room]
            with self._call(began, utterance, timed) as (client, call):
                self._prepare(client, utterance.decoding, call)
                if timed:
                    with self._lock:
                        self._ends = max(self._ends, self._now() + len(audio) / rate)
                call.update(self._stream(client, audio, utterance.decoding))
            if "error" in call and self._now() >= self._closes:
                return
            # After an error, the next utterance still comes no sooner than it would be spoken.
            self._sleep_until(min(began + len(audio) / rate, self._closes))

    def _stream(self, client: Adapter, audio: Audio, decoding: Decoding) -> dict[str, Any]:
        assert decoding.chunk_ms
        pacer = Pacer(client, audio, decoding.chunk_ms, True, self._timeout_s)
        began = self._now()
        stream = pacer.run(decoding)
        if stream["stopped"]:
            raise AsrbenchError("the stream fell more than `timeout_s` behind its audio")
        due, emissions = stream["due"], stream["emissions"]
        *partials, (ended, _, flushed, _, _) = emissions
        answers: dict[int, float] = {}
        for at, _, added, chunk, _ in partials:
            if added and chunk is not None and began + due[chunk] >= self._opens:
                answers.setdefault(chunk, at - due[chunk])
        if answers and flushed:  # or else a server that falls silent would have only its best
            answers.setdefault(len(due) - 1, ended - due[-1])
        spoken_until = began + due[-1]
        return {
            "answers": _rounded(answers.values()),
            "final_s": ended - due[-1] if spoken_until >= self._opens else None,
            "late": _rounded(stream["late"]),
            "playing_s": max(min(spoken_until, self._closes) - max(began, self._opens), 0),
            "course": [
                (round(at, 5), None if chunk is None else due[chunk], keep + len(added))
                for at, keep, added, chunk, _ in emissions
            ],
        }

    @contextmanager
    def _call(
        self, at: float, utterance: Utterance, timed: bool = True
    ) -> Iterator[tuple[Adapter, dict[str, Any]]]:
        """Lend a client, and record how its call ends. It is unanswered until it does."""
        audio_s = len(utterance.audio) / self._adapter.sample_rate
        call: dict[str, Any] = {"error": UNANSWERED}
        call.update(began_s=at, clip=utterance.clip, audio_s=audio_s)
        if timed:
            self._calls.append(call)
        try:
            client = self._idle.get_nowait()
        except Empty:
            client = self._new_client()
        try:
            yield client, call
            del call["error"]
        except Exception as error:
            message = str(error) if isinstance(error, AsrbenchError) else repr(error)
            limited = isinstance(error, Retry) and error.limited
            call.update(error=plain_text(redact(message)[:300]), limited=limited)
        self._idle.put(client)

    def _prepare(self, client: Adapter, decoding: Decoding, call: dict[str, Any]) -> None:
        if client.defines("prepare"):
            began = self._now()
            client.prepare(decoding)
            call["setup_s"] = self._now() - began

    def _new_client(self) -> Adapter:
        """An adapter serves one call at a time, so each call in flight has its own."""
        first = self._adapter
        if clone := getattr(first, "clone", None):
            return clone()
        client = type(first)(first.options, first.device, first.threads, first.base_dir)
        client.load()
        return client

    def _probe(self, lags: list[float], over: Event) -> None:
        """See how late this process wakes a thread that waits for nothing else."""
        due = self._now() + _PROBE_S
        while not over.wait(_PROBE_S):
            now = self._now()
            lags.append(round(now - due, 5))
            due = now + _PROBE_S

    def _now(self) -> float:
        return time.perf_counter() - self._zero

    def _sleep_until(self, moment: float) -> None:
        time.sleep(max(moment - self._now(), 0))


def _rounded(seconds: Iterable[float]) -> list[float]:
    return [round(value, 5) for value in seconds]
