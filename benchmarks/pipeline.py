"""`throughput` against a hand-pipelined script, on a fake GPU.

Usage: python benchmarks/pipeline.py [CLIPS]

Decoding the FLAC files and their log-mel features are real. The device only sleeps, for about as
long as the host works, which is where overlap matters most.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import Queue
from statistics import median
from threading import Thread

import numpy as np
import soundfile

import asrbench
from asrbench import Adapter, Decoding

RATE, BATCH, ROUNDS, TOLERANCE = 16_000, 8, 3, 0.1
FILTERS = np.random.default_rng(0).random((201, 80), np.float32)


def log_mels(clip: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(clip, 400)[::160]
    return np.log(np.abs(np.fft.rfft(frames * np.hanning(400).astype("f"))) ** 2 @ FILTERS + 1e-6)


def on_device(features: list[np.ndarray], frame_s: float) -> list[str]:
    time.sleep(frame_s * sum(map(len, features)))
    return ["a"] * len(features)


class Engine(Adapter):
    batches = True

    def load(self) -> None:
        self.device = "cuda"

    def begin_batch(
        self, audio: Sequence[np.ndarray], decoding: Decoding
    ) -> Callable[[], list[str]]:
        features = [log_mels(clip) for clip in audio]
        return lambda: on_device(features, self.options["frame_s"])

    def transcribe(self, audio: Sequence[np.ndarray], decoding: Decoding) -> list[str]:
        return self.begin_batch(audio, decoding)()


def on_host(files: list[Path]) -> list[np.ndarray]:
    return [log_mels(soundfile.read(file, dtype="float32")[0]) for file in files]


def script_s(batches: list[list[Path]], frame_s: float) -> float:
    ready: Queue[list[np.ndarray]] = Queue(4)
    began = time.perf_counter()
    Thread(target=lambda: [ready.put(on_host(files)) for files in batches]).start()
    for _ in batches:
        on_device(ready.get(), frame_s)
    return time.perf_counter() - began


def main(folder: Path, clips: int) -> bool:
    rng = np.random.default_rng(0)
    lengths = np.sort(rng.uniform(2, 20, clips))[::-1]
    files = [folder / f"{n}.flac" for n in range(clips)]
    for file, seconds in zip(files, lengths, strict=True):
        soundfile.write(file, rng.normal(0, 0.05, round(seconds * RATE)), RATE)
    rows = (json.dumps({"audio_filepath": file.name, "text": "a"}) for file in files)
    (folder / "data.jsonl").write_text("\n".join(rows))
    batches = [files[at : at + BATCH] for at in range(0, clips, BATCH)]
    began = time.perf_counter()
    frames = sum(len(own) for batch in batches for own in on_host(batch))
    host_s = time.perf_counter() - began
    frame_s = host_s / frames
    system = {"name": "s", "adapter": f"{Path(__file__).absolute()}:Engine"}
    suite = {
        "datasets": [{"name": "noise", "path": "data.jsonl"}],
        "systems": [system | {"options": {"frame_s": frame_s}}],
        "measure": {"throughput": {"batch_size": BATCH}},
    }
    (folder / "suite.yaml").write_text(json.dumps(suite))
    ours, theirs = [], []
    for n in range(ROUNDS):
        [row] = asrbench.run(folder / "suite.yaml", folder / f"out{n}").report.throughput
        ours.append(row.audio_hours_per_compute_hour)
        theirs.append(lengths.sum() / script_s(batches, frame_s))
    ratio = median(ours) / median(theirs)
    met = abs(ratio - 1) <= TOLERANCE
    print(
        f"audio hours per hour: {median(ours):.0f}, against {median(theirs):.0f} for the script "
        f"({ratio:.2f} times) and {lengths.sum() / host_s / 2:.0f} with no overlap"
    )
    print(f"target, within 10%: {'met' if met else 'MISSED'}")
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tmp:
        sys.exit(0 if main(Path(tmp), int(sys.argv[1]) if sys.argv[1:] else 400) else 1)
