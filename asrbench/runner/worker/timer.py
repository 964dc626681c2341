"""The timer around one call of `transcribe`."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from asrbench.adapters.base import Adapter, Decoding
from asrbench.data.audio import decode, resample
from asrbench.data.clip import Source
from asrbench.errors import AsrbenchError
from asrbench.runner.worker.answers import finish_batch, plain
from asrbench.runner.worker.device import synchronizer
from asrbench.runner.worker.dither import dithered
from asrbench.stages import ADAPTER_STAGES, UNMARKED


class Laps:
    """Splits a span of time among stages. An inner stage's time is not its outer one's too."""

    def __init__(self, synchronize: Callable[[], None]) -> None:
        self.seconds = {UNMARKED: 0.0}
        self.open = [UNMARKED]
        self.since = 0.0
        self._synchronize = synchronize
        self._marks = {name: StageMark(self, name) for name in ADAPTER_STAGES}

    def lap(self) -> None:
        """Give the time since the last lap to the innermost open stage."""
        self._synchronize()
        now = time.perf_counter()
        name = self.open[-1]
        self.seconds[name] = self.seconds.get(name, 0.0) + (now - self.since)
        self.since = now

    def mark(self, name: str) -> "StageMark":
        try:
            return self._marks[name]
        except KeyError:
            raise AsrbenchError(
                f"{name!r} is no stage; an adapter marks {', '.join(ADAPTER_STAGES)}"
            ) from None


class StageMark:
    """What `Adapter.stage` returns in a timed call: the time inside it is that stage's."""

    def __init__(self, laps: Laps, name: str) -> None:
        self._laps, self._name = laps, name

    def __enter__(self) -> None:
        self._laps.lap()
        self._laps.open.append(self._name)

    def __exit__(self, *error: object) -> None:
        self._laps.lap()
        self._laps.open.pop()


def time_call(
    adapter: Adapter,
    sources: Sequence[Source],
    decoding: Decoding,
    boundary: Sequence[str],
    crop_s: float | None = None,
    seeds: Sequence[int] = (),
) -> dict[str, Any]:
    """Take audio files to text, and return the raw sample. `seeds` dither the clips, untimed."""
    synchronize = synchronizer()
    laps = Laps(synchronize)
    target, untimed_stage = adapter.sample_rate, adapter.stage
    adapter.stage = laps.mark
    try:
        synchronize()
        started = time.perf_counter()
        decoded = [decode(source) for source in sources]
        read = time.perf_counter()
        if crop_s:
            decoded = [(samples[: round(crop_s * rate)], rate) for samples, rate in decoded]
        audio = [resample(samples, rate, target) for samples, rate in decoded]
        resampled = time.perf_counter()
        for place, seed in enumerate(seeds):
            audio[place] = dithered(audio[place], adapter, seed=seed)
        laps.since = time.perf_counter()
        answers = finish_batch(adapter.transcribe(audio, decoding), len(sources))
        laps.lap()
    finally:
        adapter.stage = untimed_stage
    stages = {"audio_decode": read - started, "resample": resampled - read, **laps.seconds}
    return {
        "seconds": sum(s for name, s in stages.items() if name in boundary or name == UNMARKED),
        "stages": {name: round(seconds, 9) for name, seconds in stages.items()},
        "audio_s": [len(samples) / rate for samples, rate in decoded],
        **plain(answers),
    }
