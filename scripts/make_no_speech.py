"""Makes the synthetic clips of `asrbench:no-speech`: python scripts/make_no_speech.py FOLDER"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

RATE = 16_000
RANDOM = np.random.default_rng(0)


def clock(seconds: float) -> np.ndarray:
    return np.arange(round(seconds * RATE)) / RATE


def noise(seconds: float, slope: float) -> np.ndarray:
    """Noise whose power falls as frequency to the `slope`: 0 is white, 1 pink and 2 brown."""
    spectrum = np.fft.rfft(RANDOM.standard_normal(len(clock(seconds))))
    hz = np.maximum(np.arange(len(spectrum)) / seconds, 20)
    return np.fft.irfft(spectrum / hz ** (slope / 2))


def tones(seconds: float, *hz: float, on_s: float = np.inf, every_s: float = np.inf) -> np.ndarray:
    t = clock(seconds)
    return np.sin(2 * np.pi * np.outer(hz, t)).sum(axis=0) * (t % every_s < on_s)


def hum(seconds: float, hz: float, harmonics: int) -> np.ndarray:
    return np.sum([tones(seconds, hz * n) / n for n in range(1, harmonics + 1)], axis=0)


def clips() -> Iterator[tuple[str, str, np.ndarray, float]]:
    """The kind, name, samples and level in dB of each clip."""
    for seconds in (1, 5, 15):
        yield "silence", f"digital-{seconds}s", np.zeros(seconds * RATE), 0
    yield "silence", "dither", noise(4, 0), -90
    yield "silence", "quiet-room", noise(8, 2), -65
    yield "noise", "hiss", noise(3, 0), -50
    yield "noise", "static", noise(1.5, 0), -25
    yield "noise", "fan", noise(4, 1), -38
    yield "noise", "wind", noise(6, 2) * (1.2 + tones(6, 0.4)), -32
    yield "noise", "clicks", noise(5, 0) * (clock(5) % 0.37 < 0.004), -38
    yield "tone", "beep", tones(2, 1000, on_s=0.5), -26
    yield "tone", "dial", tones(3, 350, 440), -26
    yield "tone", "busy", tones(4, 480, 620, on_s=0.5, every_s=1), -28
    yield "tone", "ringback", tones(12, 440, 480, on_s=2, every_s=6), -30
    keys = [tones(0.3, low, high, on_s=0.12) for low in (697, 770, 852) for high in (1209, 1477)]
    yield "tone", "keypad", np.concatenate(keys), -26
    yield "hum", "mains-50", hum(5, 50, 3), -35
    yield "hum", "mains-60", hum(2, 60, 3), -30
    yield "hum", "buzz-100", hum(3, 100, 20), -40
    yield "hum", "buzz-120", hum(4, 120, 12), -45
    yield "hum", "motor", hum(4, 85, 8) * (1.5 + tones(4, 3)), -34


def main(folder: Path) -> None:
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    with (folder / "manifest.jsonl").open("w") as manifest:
        for kind, name, samples, level_db in clips():
            file = f"audio/{kind}-{name}.flac"
            scaled = samples * 10 ** (level_db / 20) / (samples.std() or 1)
            soundfile.write(folder / file, scaled, RATE, compression_level=1)
            row = {"id": f"{kind}-{name}", "audio_filepath": file, "text": "", "kind": kind}
            print(json.dumps(row), file=manifest)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
