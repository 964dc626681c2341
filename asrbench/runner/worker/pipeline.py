"""Transcribing one batch on the device while the host gets the next one ready."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from asrbench.adapters.base import Adapter, Decoding
from asrbench.data.audio import decode, resample
from asrbench.data.clip import Source
from asrbench.runner.worker.answers import finish_batch, plain
from asrbench.runner.worker.device import synchronizer
from asrbench.runner.worker.dither import dithered
from asrbench.stages import UNMARKED


class Batch(NamedTuple):
    sources: list[dict[str, Any]]
    seeds: list[int]


class _Begun(NamedTuple):
    batch: Batch
    audio_s: list[float]
    finish: Callable[[], Any]
    #: The time that went on dither, which no real job spends.
    dither_s: float
    ended: float


class Pipeline:
    """A call lasts until both parts are done, so no work is left to run between timed calls."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._host = ThreadPoolExecutor(1)
        self._next: _Begun | None = None

    def call(self, batch: Batch, following: Batch | None, decoding: Decoding) -> dict[str, Any]:
        """The raw sample of one batch. Its stages overlap, so they are not told apart."""
        synchronize = synchronizer()
        synchronize()
        own, self._next = self._next, None
        started = time.perf_counter()
        if not own or own.batch.sources != batch.sources:
            own = self._begin(batch, decoding)
            started += own.dither_s
        ahead = following and self._host.submit(self._begin, following, decoding)
        try:
            answers = finish_batch(own.finish(), len(batch.sources))
            synchronize()
            ended = time.perf_counter()
        finally:
            # A batch that cannot be begun is tried again in its own call, and fails there.
            if ahead and not ahead.exception():
                self._next = ahead.result()
        if self._next:
            ended = max(ended, self._next.ended - self._next.dither_s)
        return {
            "seconds": ended - started,
            "stages": {UNMARKED: round(ended - started, 9)},
            "audio_s": own.audio_s,
            "dither": own.batch.seeds,
            **plain(answers),
        }

    def _begin(self, batch: Batch, decoding: Decoding) -> _Begun:
        adapter = self._adapter
        decoded = [decode(Source(**source)) for source in batch.sources]
        audio = [resample(samples, rate, adapter.sample_rate) for samples, rate in decoded]
        resampled = time.perf_counter()
        audio = [
            dithered(a, adapter, seed=seed) for a, seed in zip(audio, batch.seeds, strict=True)
        ]
        dither_s = time.perf_counter() - resampled
        finish = adapter.begin_batch(audio, decoding)
        audio_s = [len(samples) / rate for samples, rate in decoded]
        return _Begun(batch, audio_s, finish, dither_s, time.perf_counter())
