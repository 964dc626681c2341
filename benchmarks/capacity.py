"""Whether `streams: auto` finds a known capacity in real time, and how long it takes to.

Usage: python benchmarks/capacity.py [--step]

The engine is one processor that can serve 12.5 streams. It sleeps, so five seeds' searches go side
by side. Stepping through every level is taken to last only as long as its levels' windows, unless
`--step` plays it, which takes 9 minutes. Clips of 1 to 2 s favour stepping: with longer ones its
light levels take longer to decide.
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
from asrbench.measure.load_plan import Planner
from asrbench.runner.job import Job

CAPACITY, SEEDS, TOLERANCE, TIME_SHARE = 12.5, 5, 0.1, 0.5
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


EVERY_LEVEL = [*range(1, int(CAPACITY) + 2)]


def write_suite(folder: Path, streams: str | list[int], seed: int) -> Path:
    rng = np.random.default_rng(0)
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
    return folder / "suite.yaml"


def run(streams: str | list[int], seed: int) -> tuple[float, float]:
    """The most streams that were found to hold, and the seconds that the whole run took."""
    with tempfile.TemporaryDirectory() as tmp:
        suite, began = write_suite(Path(tmp), streams, seed), time.perf_counter()
        report = asrbench.run(suite, Path(tmp, "out")).report
        return report.load_limits[0].most or 0, time.perf_counter() - began


def least_stepping_s() -> float:
    with tempfile.TemporaryDirectory() as tmp:
        job = Job.read(write_suite(Path(tmp), EVERY_LEVEL, 0))
        planner = Planner(job, job.suite.systems[0], "streams", streamed=True, remote=False)
        return sum(planner.playings(level)[0].window_s[1] for level in EVERY_LEVEL)


def main(step: bool) -> bool:
    with ProcessPoolExecutor(SEEDS) as pool:
        found, seconds = zip(*pool.map(run, ["auto"] * SEEDS, range(SEEDS)), strict=True)
    stepping_s = run(EVERY_LEVEL, 0)[1] if step else least_stepping_s()
    print(f"searches found {found} of {CAPACITY} in {min(seconds):.0f} to {max(seconds):.0f} s")
    print(f"stepping {'took' if step else 'takes at least'} {stepping_s:.0f} s")
    targets = {
        "within 10%": all(abs(most / CAPACITY - 1) <= TOLERANCE for most in found),
        "the same for each seed": len(set(found)) == 1,
        "in at most half the time": max(seconds) <= TIME_SHARE * stepping_s,
    }
    for target, met in targets.items():
        print(f"target, {target}: {'met' if met else 'MISSED'}")
    return all(targets.values())


if __name__ == "__main__":
    sys.exit(0 if main("--step" in sys.argv) else 1)
