"""Makes speech worse: reverberation, noise, a telephone line and lossy codecs."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from asrbench.data.audio import decode, probe, resample
from asrbench.data.clip import Degradation, Source

PHONE_RATE = 8000
# Every bit rate that a suite may ask for is one that both encoders have at this rate.
CODEC_RATE = 16_000
_ENCODERS = {"opus": "libopus", "mp3": "libmp3lame"}


def write_degraded(path: Path, samples: np.ndarray, rate: int, how: Degradation) -> None:
    """Write a WAV file of the same length, with the steps in the order that sound meets them."""
    random = np.random.default_rng(how.seed)
    if how.reverb is not None:
        samples = _reverberant(samples, _room(how.reverb, rate, random))
    if how.snr_db is not None:
        noise = _noise(how.noise, len(samples), rate, random)
        samples = samples + _as_loud(noise, samples) * 10 ** (-how.snr_db / 20)
    if how.codec is not None:
        samples = _through_codec(_unclipped(samples), rate, how.codec, how.kbps)
    if how.phone:
        samples, rate = _resampled(samples, rate, PHONE_RATE), PHONE_RATE
    subtype = "ULAW" if how.phone else "FLOAT"
    soundfile.write(path, _unclipped(samples), rate, format="WAV", subtype=subtype)


def _as_loud(samples: np.ndarray, model: np.ndarray) -> np.ndarray:
    power, wanted = (np.mean(np.square(x), dtype=np.float64) for x in (samples, model))
    return samples * float(np.sqrt(wanted / power)) if power else samples


def _unclipped(samples: np.ndarray) -> np.ndarray:
    return samples / max(1.0, float(np.abs(samples).max()))


def _fitted(samples: np.ndarray, length: int) -> np.ndarray:
    return np.pad(samples[:length], (0, max(length - len(samples), 0)))


def _resampled(samples: np.ndarray, rate: int, target: int) -> np.ndarray:
    return _fitted(resample(samples, rate, target), max(round(len(samples) * target / rate), 1))


def _recording(
    path: str, rate: int, offset_s: float = 0, length_s: float | None = None
) -> np.ndarray:
    return resample(*decode(Source(path, offset_s, length_s, channel=0)), rate)


def _noise(path: str | None, length: int, rate: int, random: np.random.Generator) -> np.ndarray:
    """White noise, or a stretch of a recording from a random place, looped if it is short."""
    if path is None:
        return random.standard_normal(length, dtype=np.float32)
    length_s = length / rate + 0.01
    if (spare_s := probe(path).duration_s - length_s - 0.01) > 0:
        stretch = _recording(path, rate, random.uniform(0, spare_s), length_s)[:length]
        if stretch.any():
            return _fitted(stretch, length)
    whole = _recording(path, rate)
    return np.resize(np.roll(whole, -random.choice(np.flatnonzero(whole))), length)


def _room(reverb: float | str, rate: int, random: np.random.Generator) -> np.ndarray:
    """An impulse response that starts at its direct sound, so that word times still hold.

    A synthetic one has a tail of noise with the direct sound's energy, which falls by 60 dB in
    `reverb` seconds.
    """
    if isinstance(reverb, str):
        response = _recording(reverb, rate)
        return response[np.abs(response).argmax() :]
    length = max(round(reverb * rate), 1)
    tail = random.standard_normal(length) * 10 ** (-3 * np.arange(length) / length)
    return np.concatenate([[1], tail / np.linalg.norm(tail)]).astype(np.float32)


def _reverberant(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    from scipy.signal import oaconvolve

    return _as_loud(oaconvolve(samples, response)[: len(samples)], samples)


def _through_codec(samples: np.ndarray, rate: int, codec: str, kbps: int) -> np.ndarray:
    coded = _coded(_resampled(samples, rate, CODEC_RATE), codec, kbps)
    return _fitted(resample(coded[_codec_delay(codec) :], CODEC_RATE, rate), len(samples))


@cache
def _codec_delay(codec: str) -> int:
    """The samples by which a codec's output is late. Some encoders understate their own delay."""
    from scipy.signal import correlate

    noise = np.random.default_rng(0).normal(0, 0.1, CODEC_RATE // 2).astype(np.float32)
    return int(correlate(_coded(noise, codec, 64), noise, "valid").argmax())


def _coded(plane: np.ndarray, codec: str, kbps: int) -> np.ndarray:
    import av

    padded = np.pad(plane, (0, CODEC_RATE // 4))  # a few frames, however short the clip is
    frame = av.AudioFrame.from_ndarray(padded[None], format="fltp", layout="mono")
    frame.sample_rate, frame.pts = CODEC_RATE, 0
    with TemporaryDirectory(prefix="asrbench-") as folder:
        path = f"{folder}/clip.{codec}"
        with av.open(path, "w") as container:
            stream = container.add_stream(_ENCODERS[codec], rate=CODEC_RATE, layout="mono")
            assert isinstance(stream, av.AudioStream)
            stream.codec_context.bit_rate = 1000 * kbps
            container.mux([*stream.encode(frame), *stream.encode(None)])
        return _recording(path, CODEC_RATE)
