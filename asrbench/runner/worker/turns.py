"""Playing one utterance as a voice agent would hear it, and timing each turn's final text."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from asrbench.adapters.base import Adapter, Audio, Decoding
from asrbench.data.audio import decode, resample
from asrbench.data.clip import Source
from asrbench.data.speech import Span, joined, with_background
from asrbench.errors import AsrbenchError
from asrbench.runner.worker.answers import finish, plain_text
from asrbench.runner.worker.device import synchronizer
from asrbench.runner.worker.dither import dithered
from asrbench.runner.worker.pacer import Pacer

#: A turn begins this long before its speech, since a detector notices speech late.
LEAD_S = 0.5
#: How the `method` of such an adapter begins.
IMITATES = "not a streaming model"

#: Gets the adapter ready for a call, and returns the seconds that took, if anything was done.
Prepare = Callable[[Decoding], float | None]


def play(
    adapter: Adapter,
    prepare: Prepare,
    *,
    sources: list[dict[str, Any]],
    beam_size: int,
    language: str,
    crop_s: float | None,
    seeds: list[int],
    chunk_ms: int,
    paced: bool,
    silence_s: float,
    max_backlog_s: float,
    speech: list[Span],
    found_by: str,
    wait: int | str,
    mode: str,
) -> dict[str, Any]:
    """The raw sample of one clip, which runs on for `silence_s` after its speech."""
    samples, rate = decode(Source(**sources[0]))
    clip_s = len(samples) / rate
    if crop_s:  # a discarded call must reach the engine, speech or not
        speech = [(0, min(clip_s, crop_s))]
    end_s = max((end for _, end in speech), default=None)
    length_s = (end_s or clip_s) + silence_s
    heard = resample(with_background(samples, rate, speech, length_s), rate, adapter.sample_rate)
    heard = heard[: round(length_s * adapter.sample_rate)]
    heard = dithered(heard, adapter, chunk_ms, seeds[0])
    decoding = Decoding(beam_size, chunk_ms, language)
    can = Adapter.abilities(adapter)
    streamed = is_streamed(mode, can["streams"], can["offline"], lambda: adapter.describe(decoding))
    if wait == "own" and streamed:
        pacer = Pacer(adapter, heard, chunk_ms, paced, max_backlog_s, silence_s=silence_s)
        setup_s = prepare(decoding)
        sample = pacer.run(decoding) | {"setup_s": setup_s, "words": None}
    else:
        decoding = decoding if streamed else replace(decoding, chunk_ms=None)
        turns = [] if wait == "own" else cut(speech, silence_s)
        sample = Turns(adapter, heard, decoding, paced, max_backlog_s).run(turns, prepare)
    utterance = {"end_s": end_s, "found_by": found_by, "streamed": streamed}
    return sample | {"audio_s": [clip_s], "utterance": utterance}


def cut(speech: Sequence[Span], silence_s: float) -> list[Span]:
    """The audio of each turn: from just before its speech, to the end of the wait after it."""
    turns, ended_s = [], 0.0
    for start_s, end_s in joined(speech, silence_s):
        turns.append((max(start_s - LEAD_S, ended_s), end_s + silence_s))
        ended_s = end_s + silence_s
    return turns


def is_streamed(
    mode: str, streams: bool, offline: bool, describe: Callable[[], dict[str, Any]]
) -> bool:
    """Whether turns are streamed. A model that only imitates streaming is best given them whole."""
    if mode != "auto" or not (streams and offline):
        return streams and mode != "file"
    return not str(describe().get("method")).startswith(IMITATES)


class Turns:
    """Gives an engine one turn after another, on the clock of the audio.

    A local engine that is still busy with a turn starts the next one late. A service takes turns
    side by side, so the clock is put back for it.
    """

    def __init__(
        self, adapter: Adapter, audio: Audio, decoding: Decoding, paced: bool, max_backlog_s: float
    ) -> None:
        self._adapter, self._audio, self._decoding = adapter, audio, decoding
        self._paced, self._max_backlog_s = paced, max_backlog_s
        self._zero = self._waited_s = 0.0
        self._fed = self._stopped = False
        #: When the engine called its text final, after a turn's end, and that text.
        self._final: tuple[float, str] | None = None

    def run(self, turns: list[Span], prepare: Prepare, behind_s: float = 0) -> dict[str, Any]:
        """`behind_s` is how long ago the audio began."""
        synchronize, text = synchronizer(), ""
        emissions, setups, busy_s = [], [], 0.0
        self._zero = time.perf_counter() - behind_s
        for start_s, end_s in turns:
            self._wait_until(start_s)
            setups.append(prepare(self._decoding))
            self._zero += self._now() - start_s if self._adapter.remote else setups[-1] or 0
            began_s, self._waited_s, self._fed, self._final = self._now(), 0.0, False, None
            take = self._stream if self._decoding.chunk_ms else self._transcribe
            said = finish(take(start_s, end_s))[0]
            synchronize()
            at = self._now()
            busy_s += at - began_s - self._waited_s
            if self._final and self._final[1] == said:
                at = self._final[0]
            add = f"{' ' * bool(text)}{plain_text(said).strip()}".rstrip()
            emissions.append((round(at, 7), len(text), add, None, True))
            text += add
            if self._stopped:
                break
        due = [end_s for _, end_s in turns] or [len(self._audio) / self._adapter.sample_rate]
        return {
            "due": due,
            "late": [0.0] * len(due),
            "emissions": emissions,
            "busy_s": busy_s,
            "stopped": self._stopped,
            "texts": [text],
            "setup_s": setups[0] if setups else None,
        }

    def _transcribe(self, start_s: float, end_s: float) -> object:
        turn = self._cut(start_s, end_s).copy()
        self._wait_until(end_s)
        answers = self._adapter.transcribe([turn], self._decoding)
        if answers is None or isinstance(answers, str) or len(listed := list(answers)) != 1:
            raise AsrbenchError("transcribe must return a list, with one result for each clip")
        return listed[0]

    def _stream(self, start_s: float, end_s: float) -> object:
        stream = getattr(self._adapter, "stream_turn", self._adapter.stream)
        chunks = self._chunks(start_s, end_s)
        answer = stream(chunks, self._emit, self._decoding)
        if not (self._fed or self._stopped):
            raise AsrbenchError("`stream` returned before it had read all of the audio")
        return answer

    def _chunks(self, start_s: float, end_s: float) -> Iterator[Audio]:
        """The last chunk is cut short, so that the turn ends exactly when the wait does."""
        step_s = (self._decoding.chunk_ms or 0) / 1000
        count = int((end_s - start_s - 0.001) / step_s) + 1
        for begins_s, due_s in pairwise([*(start_s + n * step_s for n in range(count)), end_s]):
            if self._now() - due_s > self._max_backlog_s:
                self._stopped = True
                return
            self._wait_until(due_s)
            self._fed = due_s == end_s
            yield self._cut(begins_s, due_s)

    def _emit(self, text: str, *, heard_s: float | None = None, final: bool = False) -> None:
        if self._final and self._final[1] != text:
            self._final = None
        if final and self._fed and not self._final:
            self._final = self._now(), text

    def _cut(self, start_s: float, end_s: float) -> Audio:
        rate = self._adapter.sample_rate
        return self._audio[round(start_s * rate) : round(end_s * rate)]

    def _wait_until(self, due_s: float) -> None:
        if (asked_s := self._now()) >= due_s:
            return
        if self._paced:
            time.sleep(due_s - asked_s)
        else:
            self._zero -= due_s - asked_s
        self._waited_s += self._now() - asked_s

    def _now(self) -> float:
        return time.perf_counter() - self._zero
