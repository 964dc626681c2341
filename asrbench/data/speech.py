"""Where a clip holds speech, and the background noise that lies between."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import distribution
from importlib.util import find_spec
from typing import Any

import numpy as np

from asrbench.data.audio import resample
from asrbench.errors import MissingExtra

#: A start and an end, in seconds.
Span = tuple[float, float]

WORD_TIMES = "word times"

_RATE, _FRAME, _CONTEXT, _BLOCK = 16_000, 512, 64, 512
#: Silero's own thresholds: speech starts above the first, and lasts until below the second.
_STARTS, _STOPS = 0.5, 0.35
#: A shorter sound is a click.
_SHORTEST_S = 0.09
#: Noise is judged in windows this long, of which this share, the quietest, stand for it.
_WINDOW_S, _QUIET_SHARE = 0.05, 0.5


def detector() -> str:
    """The voice detector's name and version. It raises if that is not installed."""
    if not (find_spec("silero_vad") and find_spec("onnxruntime")):
        raise MissingExtra("`turns` needs word times or a voice detector, and Silero VAD", "vad")
    return f"silero-vad {distribution('silero-vad').version}"


def detect(samples: np.ndarray, rate: int) -> list[Span]:
    """The stretches of speech, by Silero VAD, to 32 ms."""
    spans, start, frame_s = [], None, _FRAME / _RATE
    for frame, chance in enumerate([*_chances(resample(samples, rate, _RATE)), 0]):
        if start is None and chance >= _STARTS:
            start = frame * frame_s
        elif start is not None and chance < _STOPS:
            if frame * frame_s - start >= _SHORTEST_S:
                spans.append((start, min(frame * frame_s, len(samples) / rate)))
            start = None
    return spans


def joined(spans: Iterable[Span], pause_s: float) -> list[Span]:
    """The stretches that are left when only a pause of `pause_s` or more parts them."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start - found[-1][1] < pause_s - 1e-6:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def with_background(
    samples: np.ndarray, rate: int, speech: Sequence[Span], length_s: float
) -> np.ndarray:
    """The clip, continued to `length_s` by noise with the spectrum and level of its own pauses.

    Looping a pause would repeat its breaths and clicks. A clip with no pause gets silence.
    """
    missing, size = round(length_s * rate) - len(samples), round(_WINDOW_S * rate)
    if missing <= 0:
        return samples
    windows = samples[: len(samples) // size * size].reshape(-1, size)
    paused = np.ones(len(windows), bool)
    for start, end in speech:
        paused[int(start * rate) // size : -(-round(end * rate) // size)] = False
    noise = np.zeros(missing)
    if len(windows := windows[paused]):
        quiet = windows[np.argsort(windows.var(axis=1))[: round(_QUIET_SHARE * len(windows)) or 1]]
        offset, level = quiet.mean(), np.sqrt(quiet.var(axis=1).mean())
        power = np.abs(np.fft.rfft((quiet - offset) * np.hanning(size))) ** 2
        length = max(missing, size)
        shape = np.interp(np.fft.rfftfreq(length), np.fft.rfftfreq(size), power.mean(axis=0))
        white = np.fft.rfft(np.random.default_rng(0).standard_normal(length))
        shaped = np.fft.irfft(white * np.sqrt(shape), length)
        noise = offset + shaped[:missing] * level / (shaped.std() or 1)
    return np.concatenate([samples, noise.astype(np.float32)])


def _chances(audio: np.ndarray) -> list[float]:
    padded = np.pad(audio, (_CONTEXT, -len(audio) % _FRAME)).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + _FRAME)[::_FRAME]
    hidden = cell = np.zeros((1, 1, 128), np.float32)
    chances = []
    for start in range(0, len(frames), _BLOCK):
        inputs = {"input": frames[start : start + _BLOCK].copy(), "h": hidden, "c": cell}
        found, hidden, cell = _model().run(["speech_probs", "hn", "cn"], inputs)
        chances += found.ravel().tolist()
    return chances


@cache
def _model() -> Any:
    """The package's ONNX file. Importing the package itself would import torch."""
    detector()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
