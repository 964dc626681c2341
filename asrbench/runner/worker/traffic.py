"""Playing one worker's share of a level of load against its adapter."""

import resource
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from statistics import median
from threading import Event, Lock, Thread
from typing import Any, NamedTuple

from asrbench.adapters.base import Adapter, Audio, Decoding
from asrbench.adapters.remote.secrets import redact
from asrbench.data.audio import decode, resample
from asrbench.data.clip import Source
from asrbench.data.speech import Span, with_background
from asrbench.errors import AsrbenchError, Retry
from asrbench.runner.worker.answers import finish_batch, plain_text
from asrbench.runner.worker.device import synchronizer
from asrbench.runner.worker.dither import dithered
from asrbench.runner.worker.pacer import Pacer
from asrbench.runner.worker.turns import Turns

UNANSWERED = "no answer by the end of the level's `timeout_s`"

_PROBE_S = 0.02


class Part(NamedTuple):
    """A stretch of one of the level's clips, and when its stream starts or its file is sent."""

    at: float
    clip: int
    start_s: float
    end_s: float

    @property
    def ends(self) -> float:
        return self.at + self.end_s - self.start_s


class Tally(NamedTuple):
    """The count of late calls, which all of a level's workers keep as the size of one file."""

    path: str
    budget_s: float
    most: float

    def add(self, call: dict[str, Any]) -> None:
        delays = call.get("answers") or [call.get("final_s") or 0]
        if "error" in call or median(delays) > self.budget_s:
            with Path(self.path).open("ab") as file:
                file.write(b".")

    @property
    def is_full(self) -> bool:
        return Path(self.path).stat().st_size >= self.most


class Player:
    """The client of one level.

    Each entry of `schedule` is a list of parts: one file without `chunk_ms`, and with it the
    streams of one speaker. Entries get a thread each or, without `threads`, take their turn.
    With `speech`, the parts are turns. A stream that starts before the window closes is played
    whole, and is timed from when the window opens.
    """

    def __init__(
        self,
        adapter: Adapter,
        *,
        sources: list[dict[str, Any]],
        languages: list[str],
        speech: list[list[Span]] | None,
        beam_size: int,
        chunk_ms: int | None,
        schedule: list[list[tuple[float, int, float, float]]],
        window_s: tuple[float, float],
        ends_s: float,
        timeout_s: float,
        threads: bool,
        clients: int,
        tally: tuple[str, float, float],
    ) -> None:
        self._adapter, self._timeout_s, self._threads = adapter, timeout_s, threads
        self._chunk_ms, self._of_turns, self._tally = chunk_ms, speech is not None, Tally(*tally)
        self._decodings = [Decoding(beam_size, chunk_ms, language) for language in languages]
        self._schedule = [[Part(*part) for part in parts] for parts in schedule]
        self._opens, self._closes = window_s
        #: When the audio of the last timed call ends. A server's callers fall behind the plan.
        self._ends = self._closes if adapter.remote else ends_s
        self._lock = Lock()
        self._calls: list[dict[str, Any]] = []
        self._zero = 0.0
        self._audio: dict[int, Audio] = {}
        every = (part for parts in self._schedule for part in parts)
        for clip, length_s in dict(sorted((part.clip, part.end_s) for part in every)).items():
            samples, rate = decode(Source(**sources[clip]))
            if speech:
                samples = with_background(samples, rate, speech[clip], length_s)
            samples = samples[: round(length_s * rate)].copy()
            self._audio[clip] = resample(samples, rate, adapter.sample_rate)
        self._idle: SimpleQueue[Adapter] = SimpleQueue()
        if adapter.remote:
            _allow_many_files()
            for _ in range(clients):
                self._idle.put(self._new_client())

    def play(self, starts_at: float) -> dict[str, Any]:
        """Begin at this Unix time, and return every call's raw times."""
        self._zero = time.perf_counter() + starts_at - time.time()
        lags: list[float] = []
        over, remote = Event(), self._adapter.remote
        if remote:
            Thread(target=self._probe, args=(lags, over), daemon=True).start()
        cpu_s = time.process_time()
        threads = self._begin_each()
        self._join(threads, self._closes)
        if not self._tally.is_full:
            self._sleep_until(self._closes)
        cpu_share = (time.process_time() - cpu_s) / max(self._now(), _PROBE_S)
        played_s = min(self._now(), self._closes) - self._opens
        over.set()
        self._join(threads)
        calls = [dict(call) for call in list(self._calls)]
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()
        audio_bytes = sum(audio.nbytes for audio in self._audio.values())
        self._audio = {}
        return {
            "visits": calls,
            "played_s": max(played_s, 0) if self._tally.is_full else None,
            "client_lag": list(lags),
            "client_cpu": cpu_share if remote else None,
            "audio_bytes": audio_bytes,
        }

    def _begin_each(self) -> list[Thread]:
        threads = []
        for parts in self._schedule:
            first = parts[0]
            if self._tally.is_full or first.at >= self._ends:
                break
            if not self._threads and self._now() > self._closes + self._timeout_s:
                self._calls.append({"error": UNANSWERED, "began_s": first.at})
                continue
            act: Any = self._speak if self._chunk_ms else self._request
            # A file is made new while the level waits for its arrival.
            arguments = (parts,) if self._chunk_ms else (first, self._new_audio(first))
            self._sleep_until(first.at)
            if self._threads:
                threads.append(Thread(target=act, args=arguments, daemon=True))
                threads[-1].start()
            else:
                act(*arguments)
        return threads

    def _join(self, threads: list[Thread], until: float | None = None) -> None:
        """Wait until then, or else for `timeout_s` past the last timed audio."""
        for thread in threads:
            while thread.is_alive():
                if (left_s := (until or self._ends + self._timeout_s) - self._now()) <= 0:
                    return
                thread.join(left_s)

    def _request(self, part: Part, audio: Audio) -> None:
        taken_up = self._now()
        late = [taken_up - part.at] if self._adapter.remote else []
        decoding = self._decodings[part.clip]
        with self._call(part, audio) as (client, call):
            self._prepare(client, decoding, call)
            finish_batch(client.transcribe([audio], decoding), 1)
            synchronizer()()
            ended = self._now()
            call.update(late=_rounded(late), final_s=ended - part.at, ended_s=ended)
            if not self._threads:
                call["service_s"] = ended - taken_up

    def _speak(self, parts: list[Part]) -> None:
        """Once the window closes, untimed streams keep the load up until the timed ones end.

        A local engine that is still busy with one part starts the next one behind its audio, as in
        one long call. A server's caller connects anew, and speaks once it has.
        """
        rate, remote = self._adapter.sample_rate, self._adapter.remote
        for part in parts:
            audio, decoding = self._new_audio(part), self._decodings[part.clip]
            began = max(part.at, self._now()) if remote else part.at
            timed = began < self._closes
            if not timed:
                audio = audio[: max(round((self._ends - began) * rate), 0)]
            if self._tally.is_full or (not timed and len(audio) < rate / 10):
                return
            self._sleep_until(began)
            with self._call(part._replace(at=began), audio, timed) as (client, call):
                self._prepare(client, decoding, call)
                zero = self._now() if remote else began
                if timed:
                    with self._lock:
                        self._ends = max(self._ends, zero + len(audio) / rate)
                stream = self._turn if self._of_turns else self._stream
                call.update(stream(client, audio, decoding, zero))
            if "error" in call and self._now() >= self._closes:
                return
            # After an error, the next utterance still comes no sooner than it would be spoken.
            self._sleep_until(min(began + len(audio) / rate, self._closes))

    def _turn(
        self, client: Adapter, audio: Audio, decoding: Decoding, began: float
    ) -> dict[str, Any]:
        length_s = len(audio) / client.sample_rate
        turns = Turns(client, audio, decoding, True, self._timeout_s)
        turn = _whole(turns.run([(0, length_s)], lambda _: None, self._now() - began))
        timed = began + length_s >= self._opens
        return {"final_s": turn["emissions"][0][0] - length_s if timed else None}

    def _stream(
        self, client: Adapter, audio: Audio, decoding: Decoding, began: float
    ) -> dict[str, Any]:
        assert decoding.chunk_ms
        pacer = Pacer(client, audio, decoding.chunk_ms, True, self._timeout_s)
        stream = _whole(pacer.run(decoding, 0 if client.remote else self._now() - began))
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
            "late": _rounded(stream["late"]) if client.remote else [],
            "playing_s": max(min(spoken_until, self._closes) - max(began, self._opens), 0),
            "course": [
                (round(at, 5), None if chunk is None else due[chunk], keep + len(added))
                for at, keep, added, chunk, _ in emissions
            ],
        }

    def _new_audio(self, part: Part) -> Audio:
        """A copy that the engine has not heard."""
        rate = self._adapter.sample_rate
        audio = self._audio[part.clip][round(part.start_s * rate) : round(part.end_s * rate)]
        return dithered(audio, self._adapter, self._chunk_ms)

    @contextmanager
    def _call(
        self, part: Part, audio: Audio, timed: bool = True
    ) -> Iterator[tuple[Adapter, dict[str, Any]]]:
        """Lend a client, and record how its call ends. It is unanswered until it does."""
        client = self._adapter
        call: dict[str, Any] = {"error": UNANSWERED}
        call.update(began_s=part.at, clip=part.clip, audio_s=len(audio) / client.sample_rate)
        if timed:
            self._calls.append(call)
        if client.remote:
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
        if timed:
            self._tally.add(call)
        if client.remote:
            self._idle.put(client)

    def _prepare(self, client: Adapter, decoding: Decoding, call: dict[str, Any]) -> None:
        if client.defines("prepare"):
            began = self._now()
            client.prepare(decoding)
            call["setup_s"] = self._now() - began

    def _new_client(self) -> Adapter:
        """A remote adapter serves one call at a time, so each call in flight has its own."""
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


def _allow_many_files() -> None:
    """Each connection takes several descriptors."""
    with suppress(ValueError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 2**16) if hard > 0 else 10_240, hard))


def _whole(stream: dict[str, Any]) -> dict[str, Any]:
    if stream["stopped"]:
        raise AsrbenchError("the stream fell more than `timeout_s` behind its audio")
    return stream


def _rounded(seconds: Iterable[float]) -> list[float]:
    return [round(value, 5) for value in seconds]
