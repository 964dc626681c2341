"""Make synthetic voice-assistant and voice-search speech, with word times.

    python scripts/make_speech.py train data/queries
    python scripts/make_speech.py test data/queries
    python scripts/make_speech.py demo asrbench/demo

The output is the same on every run. Test and demo queries never occur in training, and neither
does one of their four voices.
"""

import argparse
import json
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
from flite import RATE, speak
from queries import queries
from rich.progress import track

TRAINING_VOICES = ("slt", "awb", "kal16")
UNSEEN_VOICE = "rms"
CLIPS = {"train": 6000, "test": 2000}
SNR_DB = (15, 40)
#: The least length of each demo clip, in seconds. Longer clips are runs of queries.
DEMO_S = (0,) * 13 + (3.5, 4, 5, 7) + (10.5, 13) + (30.1,)


@dataclass(frozen=True)
class Order:
    """A clip to make: queries are spoken in turn until it is `least_s` long."""

    id: str
    voice: str
    queries: tuple[str, ...]
    least_s: float = 0


def orders(part: str, count: int | None) -> Iterator[Order]:
    source = queries("train" if part == "train" else "test", seed=0)
    voices = cycle(TRAINING_VOICES if part == "train" else (*TRAINING_VOICES, UNSEEN_VOICE))
    lengths = DEMO_S[:count] if part == "demo" else (0,) * (count or CLIPS[part])
    for index, least_s in enumerate(lengths):
        texts = tuple(next(source) for _ in range(1 + int(least_s)))
        yield Order(f"{part}-{index:04}", next(voices), texts, least_s)


def add_noise(speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add steady noise, from white to brown, and set a random level."""
    size = 1 << len(speech).bit_length()
    hertz = np.maximum(np.fft.rfftfreq(size, 1 / RATE), 50)
    spectrum = np.fft.rfft(rng.standard_normal(size)) / hertz ** rng.uniform(0, 1)
    noise = np.fft.irfft(spectrum)[: len(speech)]
    noisy = speech + noise * speech.std() / noise.std() / 10 ** (rng.uniform(*SNR_DB) / 20)
    return noisy * rng.uniform(0.15, 0.7) / np.abs(noisy).max()


def make_clip(order: Order, folder: Path) -> dict[str, object]:
    seed = zlib.crc32(order.id.encode()) >> 1
    rng = np.random.default_rng(seed)
    stretch, pitch = rng.uniform(0.85, 1.2), rng.uniform(0.85, 1.2)
    speech, words = np.zeros(0), []
    for query in order.queries:
        samples, times = speak(query, order.voice, stretch, pitch, seed)
        at = len(speech) / RATE
        words += [
            {"word": word, "start": round(at + start, 3), "end": round(at + end, 3)}
            for word, start, end in times
        ]
        speech = np.concatenate([speech, samples, np.zeros(int(rng.uniform(0.05, 0.25) * RATE))])
        if len(speech) >= order.least_s * RATE:
            break
    path = f"audio/{order.id}.flac"
    soundfile.write(folder / path, add_noise(speech, rng), RATE, "PCM_16")
    return {
        "id": order.id,
        "audio_filepath": path,
        "duration": len(speech) / RATE,
        "text": " ".join(word["word"] for word in words),
        "speaker": order.voice,
        "voice": "unseen" if order.voice == UNSEEN_VOICE else "seen",
        "words": words,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=("train", "test", "demo"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, help="make only the first CLIPS")
    arguments = parser.parse_args()
    (arguments.folder / "audio").mkdir(parents=True, exist_ok=True)
    wanted = list(orders(arguments.part, arguments.clips))
    with ProcessPoolExecutor() as pool:
        made = pool.map(partial(make_clip, folder=arguments.folder), wanted, chunksize=10)
        rows = list(track(made, "Speaking", total=len(wanted)))
    name = "manifest" if arguments.part == "demo" else arguments.part
    manifest = arguments.folder / f"{name}.jsonl"
    manifest.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    print(f"{manifest}: {len(rows)} clips, {sum(row['duration'] for row in rows):.0f} s")


if __name__ == "__main__":
    main()
