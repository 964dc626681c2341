"""Whether `streams: auto` finds a known capacity in real time, and how long it takes to.

Usage: python benchmarks/capacity.py [SEEDS]

The engine is one processor that can serve 12.5 streams. It sleeps, so the seeds' searches and the
run that steps through every level go side by side. Clips of 1 to 2 s keep that run short, which
favours it: with longer ones its light levels take longer to decide.
"""

import json
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile

import asrbench

CAPACITY, TOLERANCE, TIME_SHARE = 12.5, 0.1, 0.5
ENGINE = f"""
import threading, time
from asrbench import Adapter

class Engine(Adapter):
    concurrency, lock, free = "shared", threading.Lock(), 0.0

    def stream(self, chunks, emit, decoding):
        for index, chunk in enumerate(chunks, 1):
            with self.lock:
                now = time.perf_counter()
                done = self.free = max(self.free, now) + len(chunk) / 16_000 / {CAPACITY}
            time.sleep(done - now)
            emit("a " * index)
        return "a " * index
"""


def run(streams: str | list[int], seed: int) -> tuple[float, float]:
    """The most streams that were found to hold, and the seconds that the run took."""
    with tempfile.TemporaryDirectory() as tmp:
        folder, rng = Path(tmp), np.random.default_rng(0)
        rows = [{"audio_filepath": f"{n}.wav", "text": "a"} for n in range(8)]
        for row, seconds in zip(rows, np.linspace(1, 2, len(rows)), strict=True):
            noise = rng.normal(0, 0.05, round(seconds * 16_000))
            soundfile.write(folder / row["audio_filepath"], noise, 16_000)
        (folder / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
        (folder / "engine.py").write_text(ENGINE)
        suite = {
            "seed": seed,
            "datasets": [{"name": "noise", "path": "data.jsonl"}],
            "systems": [{"name": "known", "adapter": "./engine.py:Engine"}],
            "measure": {"load": {"streams": streams, "p95_ms": 500}},
        }
        (folder / "suite.yaml").write_text(json.dumps(suite))
        began = time.perf_counter()
        report = asrbench.run(folder / "suite.yaml", folder / "out").report
        return report.load_limits[0].most or 0, time.perf_counter() - began


def main(seeds: int) -> bool:
    every_level = [*range(1, int(CAPACITY) + 2)]
    with ProcessPoolExecutor(seeds + 1) as pool:
        runs = pool.map(run, [every_level, *["auto"] * seeds], [0, *range(seeds)])
        (stepped, stepped_s), *searches = runs
    found, seconds = zip(*searches, strict=True)
    print(f"stepping found {stepped:g} of {CAPACITY} in {stepped_s:.0f} s")
    print(f"searches found {found} in {min(seconds):.0f} to {max(seconds):.0f} s")
    targets = {
        "within 10%": all(abs(most / CAPACITY - 1) <= TOLERANCE for most in found),
        "the same for each seed": len(set(found)) == 1,
        "in at most half the time": max(seconds) <= TIME_SHARE * stepped_s,
    }
    for target, met in targets.items():
        print(f"target, {target}: {'met' if met else 'MISSED'}")
    return all(targets.values())


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 5) else 1)
