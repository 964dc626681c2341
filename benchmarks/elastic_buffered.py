"""A 320 ms step of the `parakeet` checkpoint against buffered streaming of its base model.

Both go through their adapters, from samples to text, with their left contexts full. The base model
has 10 s of it, and is tried in each precision, so the ratio is to its quickest.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measured import show

import asrbench
from asrbench.adapters.base import Adapter, Audio, Decoding
from asrbench.adapters.elastic import Elastic
from asrbench.adapters.transformers import Transformers
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.elastic.config import RATE
from asrbench.elastic.training.corpus import samples_of

CHUNK_MS, LEFT_MS, RIGHT_MS = 320, 10_000, 240
FILLING, TIMED, ROUNDS = 33, 8, 2
TARGET = 0.25


def step_ms(adapter: Adapter, speech: Audio) -> list[float]:
    chunks = speech[: (FILLING + TIMED + 1) * CHUNK_MS * RATE // 1000].reshape(
        FILLING + TIMED + 1, -1
    )
    times = []

    def timed() -> Iterator[Audio]:
        yield chunks[:FILLING].ravel()
        for chunk in chunks[FILLING:]:
            start = time.perf_counter()
            yield chunk
            times.append(1000 * (time.perf_counter() - start))

    adapter.stream(timed(), lambda text, **_: None, Decoding(chunk_ms=CHUNK_MS))
    return times[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="parakeet")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    demo = DatasetSpec(name="demo", path="demo/manifest.jsonl")
    clips = load_dataset(demo, Path(asrbench.__file__).parent).clips
    speech = np.concatenate([samples_of(clip) for clip in clips])
    ours = Elastic({"checkpoint": arguments.checkpoint}, threads=arguments.threads)
    ours.load()
    base = ours.model.describe()
    options = {"model": base["base"], "revision": base["base_revision"]}
    options |= {"left_context_ms": LEFT_MS, "right_context_ms": RIGHT_MS}
    shares = []
    for dtype in ("float32", "bfloat16", "int8"):
        theirs = Transformers(options | {"dtype": dtype}, threads=arguments.threads)
        theirs.load()
        rounds = [[step_ms(side, speech) for side in (ours, theirs)] for _ in range(ROUNDS)]
        ours_ms, their_ms = np.median(rounds, (0, 2))
        shares.append(ours_ms / their_ms)
        print(f"ours {ours_ms:.0f} ms, buffered in {dtype} {their_ms:.0f} ms")
    met = max(shares) <= TARGET
    show(f"a step costs at most {TARGET} of the quickest buffered one", f"{max(shares):.2f}", met)
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
