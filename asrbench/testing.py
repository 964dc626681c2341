"""A conformance check for adapters, for use in a plugin's own tests."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np

from asrbench.adapters.base import Adapter, Audio, Decoding
from asrbench.adapters.discovery import find
from asrbench.data.audio import decode, resample
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.errors import Retry
from asrbench.stages import ADAPTER_STAGES
from asrbench.transcript import Transcript

_CHUNK_MS = 200
# Engines pad their input, so a last word may end a little after the audio does.
_OVERHANG_S = 0.5


class NotConforming(AssertionError):
    """An adapter breaks the contract that reports rely on."""


def check_adapter(
    adapter: type[Adapter] | str,
    options: Mapping[str, Any] | None = None,
    *,
    audio: Sequence[Audio] | None = None,
    rate: int = 16_000,
    language: str = "en",
    device: str = "cpu",
    threads: int | None = None,
) -> None:
    """Load an adapter, given as a class or as in a suite, and raise NotConforming for its faults.

    `audio` is two or more mono float32 clips at `rate`. Left out, it is five clips of the
    packaged synthetic English speech. A remote adapter's server receives this audio.
    """
    if audio is not None and len(audio) < 2:
        raise ValueError("it takes two clips to check that their order does not matter")
    kind = find(adapter, Path.cwd()) if isinstance(adapter, str) else adapter
    engine = kind(options, device, threads)
    engine.load()
    try:
        sources = _demo_speech() if audio is None else [(clip, rate) for clip in audio]
        clips = [resample(samples, at, engine.sample_rate) for samples, at in sources]
        problems = _Check(engine, clips, Decoding(language=language)).problems()
    finally:
        engine.close()
    if problems:
        raise NotConforming("\n- ".join([f"{kind.__name__} does not conform:", *problems]))


def _demo_speech() -> list[tuple[Audio, int]]:
    spec = DatasetSpec.model_validate({"name": "demo", "path": "manifest.jsonl"})
    clips = load_dataset(spec, Path(__file__).parent / "demo").clips
    return [decode(clip.source) for clip in sorted(clips, key=lambda clip: clip.duration_s)[:5]]


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise NotConforming(problem)


def _is_own(text: str, own: str, every: list[str], rounded: bool) -> bool:
    """Whether a text is the clip's own. A real batch may round differently, and so flip a word."""
    likeness = {other: SequenceMatcher(None, other, text).ratio() for other in every}
    return likeness[own] == max(likeness.values()) if rounded else text == own


class _Check:
    def __init__(self, engine: Adapter, clips: list[Audio], decoding: Decoding) -> None:
        self.engine = engine
        self.clips = clips
        self.decoding = decoding

    def problems(self) -> list[str]:
        checks = [self.declarations]
        if self.engine.defines("transcribe"):
            checks += [self.offline, self.beam_search, self.short_silence]
        if self.engine.defines("stream") and self.engine.streams:
            checks.append(self.streaming)
        if self.engine.defines("begin_batch"):
            checks.append(self.begun_batches)
        problems = []
        for check in checks:
            try:
                check()
            except NotConforming as problem:
                problems.append(str(problem))
            except Exception as error:
                problems.append(f"{check.__name__.replace('_', ' ')} raised {error!r}")
        return list(dict.fromkeys(problems))

    def declarations(self) -> None:
        engine = self.engine
        _require(
            engine.defines("transcribe") or engine.defines("stream"),
            "it defines neither transcribe nor stream",
        )
        _require(
            set(engine.stages) <= set(ADAPTER_STAGES),
            f"stages may name only {', '.join(ADAPTER_STAGES)}",
        )
        engine.abilities()
        _require(not isinstance(engine.notes, str), "notes must be a sequence of sentences")
        _require(all(Path(path).exists() for path in engine.files()), "files names a missing file")
        try:
            json.dumps(engine.describe(self.decoding), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise NotConforming(f"describe must return JSON values: {error}") from None

    def offline(self) -> None:
        marked: set[str] = set()

        def stage(name: str) -> nullcontext[None]:
            marked.add(name)
            return nullcontext()

        self.engine.stage = stage
        alone = self._in_both_orders("transcribe", lambda clip: self._call([clip])[0], self.clips)
        if self.engine.concurrency == "shared":
            self._at_once("transcribe", lambda clip: self._call([clip])[0], alone)
        declared = set(self.engine.stages)
        _require(
            marked == declared, f"it declares stages {sorted(declared)}, but marks {sorted(marked)}"
        )
        for own, text in zip(alone, self._call(self.clips), strict=True):
            _require(
                _is_own(text, own, alone, rounded=self.engine.batches),
                f"a clip reads {own!r} alone, but its place in a batch holds {text!r}",
            )

    def beam_search(self) -> None:
        if self.engine.beams:
            self._call(self.clips[:1], beam_size=2)

    def short_silence(self) -> None:
        self._call([np.zeros(self.engine.sample_rate // 5, np.float32)])

    def streaming(self) -> None:
        # A remote stream takes as long as its audio.
        clips = self.clips[:2] if self.engine.remote else self.clips
        alone = self._in_both_orders("stream", self._stream, clips)
        if self.engine.concurrency and not self.engine.remote:
            self._at_once("stream", self._stream, alone)

    def begun_batches(self) -> None:
        clips = self.clips[:2]
        plain = [self._call([clip])[0] for clip in clips]
        begun = [self.engine.begin_batch([clip], self.decoding) for clip in clips]
        for own, rest, clip in zip(plain, begun, clips, strict=True):
            texts = [self._text(result, clip, needs_words=False) for result in rest()]
            _require(texts == [own], f"a clip reads {own!r}, but {texts!r} through begin_batch")

    def _at_once(self, method: str, run: Callable[[Audio], str], alone: list[str]) -> None:
        with ThreadPoolExecutor(len(self.clips)) as threads:
            together = list(threads.map(run, self.clips))
        for own, text in zip(alone, together, strict=True):
            _require(
                _is_own(text, own, alone, rounded=self.engine.concurrency == "batched"),
                f"it declares concurrency, but {method} read {text!r} beside others, not {own!r}",
            )

    def _in_both_orders(
        self, method: str, run: Callable[[Audio], str], clips: list[Audio]
    ) -> list[str]:
        forwards = [run(clip) for clip in clips]
        backwards = [run(clip) for clip in clips[::-1]][::-1]
        _require(any(forwards), f"{method} gave no text for any clip")
        for first, second in zip(forwards, backwards, strict=True):
            _require(
                first == second,
                f"{method} depends on earlier clips: one clip read {first!r}, and {second!r} with "
                "the order reversed. Reset the engine's state for each clip.",
            )
        return forwards

    def _call(self, clips: list[Audio], beam_size: int = 1) -> list[str]:
        decoding = replace(self.decoding, beam_size=beam_size)
        given = [clip.copy() for clip in clips]
        returned = self._tried(lambda: self.engine.transcribe(given, decoding), decoding)
        _require(not isinstance(returned, str | Transcript), "transcribe must return a list")
        results = list(returned)
        _require(
            len(results) == len(clips),
            f"transcribe gave {len(results)} results for {len(clips)} clips",
        )
        _require(all(map(np.array_equal, given, clips)), "transcribe changed its input")
        return [
            self._text(*pair, self.engine.word_times) for pair in zip(results, clips, strict=True)
        ]

    def _stream(self, clip: Audio) -> str:
        engine = self.engine
        decoding = replace(self.decoding, chunk_ms=_CHUNK_MS)
        step = engine.sample_rate * _CHUNK_MS // 1000
        fed_s = 0.0
        emitted: list[tuple[object, float]] = []

        def chunks() -> Iterator[Audio]:
            nonlocal fed_s
            for start in range(0, len(clip), step):
                chunk = clip[start : start + step].copy()
                # Even a short wait lets other threads' streams in.
                time.sleep(len(chunk) / engine.sample_rate if engine.remote else 0.001)
                fed_s = (start + len(chunk)) / engine.sample_rate
                yield chunk

        def emit(text: str, *, heard_s: float | None = None, final: bool = False) -> None:
            emitted.append((text, (heard_s or 0) - fed_s))

        result = self._tried(lambda: engine.stream(chunks(), emit, decoding), decoding)
        text = self._text(result, clip, needs_words=False)
        _require(fed_s == len(clip) / engine.sample_rate, "stream returned before the last chunk")
        for shown, ahead_s in emitted:
            _require(isinstance(shown, str), f"emit takes a str, and was given {shown!r}")
            _require(ahead_s <= _OVERHANG_S, "heard_s is past the audio fed so far; it is seconds")
        return text

    def _tried(self, call: Callable[[], Any], decoding: Decoding) -> Any:
        """Make a call, and once more if the adapter asks for that at once."""
        self.engine.prepare(decoding)
        try:
            return call()
        except Retry as retry:
            if retry.after_s != 0:
                raise
        self.engine.prepare(decoding)
        return call()

    def _text(self, result: Any, clip: Audio, needs_words: bool) -> str:
        transcript = result if isinstance(result, Transcript) else Transcript(result)
        text = transcript.text
        _require(isinstance(text, str), f"a result must be a str or Transcript, not {result!r}")
        _require(
            not (needs_words and text.strip() and transcript.words is None),
            "it declares word_times, but a transcript has none",
        )
        latest_s = len(clip) / self.engine.sample_rate + _OVERHANG_S
        previous_s = 0.0
        for word, start_s, end_s in transcript.words or ():
            _require(
                previous_s <= start_s <= end_s <= latest_s,
                f"word times must be seconds in the clip, in order: {word!r} has {start_s}-{end_s}",
            )
            previous_s = start_s
        return text
