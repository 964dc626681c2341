"""One stream of an hour, the demo speech over and over: memory and step time must stay flat."""

import argparse
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import torch
from elastic_step import race

import asrbench
from asrbench.adapters.elastic import find_checkpoint
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.elastic import checkpoint
from asrbench.elastic.config import RATE
from asrbench.elastic.recognizer import Stream
from asrbench.elastic.training.corpus import samples_of

CHUNK_MS, PARTS = 320, 6
MOST_SLOWDOWN, MOST_GROWTH_MB = 1.1, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--beam", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model, _ = checkpoint.load(find_checkpoint("elastic", Path.cwd()))
    demo = DatasetSpec(name="demo", path="demo/manifest.jsonl")
    clips = load_dataset(demo, Path(asrbench.__file__).parent).clips
    speech = np.concatenate([samples_of(clip) for clip in clips])
    size = CHUNK_MS * RATE // 1000
    chunks = speech[: len(speech) // size * size].reshape(-1, size)
    steps = round(arguments.minutes * 60_000 / CHUNK_MS / PARTS)

    stream, times = Stream(model, CHUNK_MS, arguments.beam), np.zeros(steps)
    memory_mb = []
    for part in range(1, PARTS + 1):
        for step in range(steps):
            start = time.perf_counter()
            text = stream.feed(chunks[step % len(chunks)])
            times[step] = time.perf_counter() - start
        memory_mb.append(psutil.Process().memory_info().rss / 1e6)
        minute = part * arguments.minutes / PARTS
        print(
            f"to minute {minute:2.0f}: {1000 * np.median(times):.2f} ms a chunk, "
            f"{memory_mb[-1]:.1f} MB, {len(text.split())} words"
        )
    # Taking turns with a new stream keeps the machine's own drift out of the comparison.
    new = Stream(model, CHUNK_MS, arguments.beam)
    for_old, for_new = cycle(chunks), cycle(chunks)
    old_ms, new_ms = race(lambda: stream.feed(next(for_old)), lambda: new.feed(next(for_new)))
    slowdown, growth = np.median(old_ms / new_ms), memory_mb[-1] - memory_mb[0]
    met = slowdown <= MOST_SLOWDOWN and growth <= MOST_GROWTH_MB
    print(
        f"at the end: {slowdown:.2f}x the step time of a new stream, and {growth:+.1f} MB; "
        f"target of {MOST_SLOWDOWN}x and {MOST_GROWTH_MB} MB {'met' if met else 'MISSED'}"
    )
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
