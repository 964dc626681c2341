"""`asrbench report` over a million samples: under 20 s and 1.5 GB, and a page under 5 MB.

The run is made up: five systems, three repeats, and as many clips as that takes. Every clip has
its own sentence, which each system gets wrong in its own way, so no cache hides the scoring.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import psutil

from asrbench.results import records as r
from asrbench.results.log import LOG_NAME
from asrbench.stages import STAGES

SYSTEMS, REPEATS = 5, 3
TARGETS = {"wall time, s": 20, "peak memory, GB": 1.5, "page, MB": 5}


def made_up(samples: int, repeats: int) -> Iterator[r.Record]:
    rng = np.random.default_rng(0)
    syllables = [a + b for a in "bdfgklmnprstvz" for b in ("a", "el", "in", "o", "ur")]
    vocabulary = np.array(["".join(rng.choice(syllables, 1 + n % 3)) for n in range(20_000)])
    names = [f"system-{n}" for n in range(SYSTEMS)]
    yield r.Run(
        format_version=r.FORMAT_VERSION,
        auto_version=2,
        asrbench_version="0",
        started="2026-01-01T00:00:00+00:00",
        name="made up",
        suite={
            "datasets": [{"name": "calls", "path": "calls.jsonl"}],
            "systems": [{"name": name, "adapter": "made-up"} for name in names],
            "measure": {"rtf": {"repeats": repeats}},
        },
        host=r.Host("made up", 8, 2**35, "Linux"),
        datasets={"calls": "0"},
    )
    durations = rng.lognormal(1.6, 0.8, -(-samples // (SYSTEMS * repeats))).round(3).tolist()
    said = [rng.zipf(1.2, 1 + int(2.5 * seconds)) % len(vocabulary) for seconds in durations]
    for n, (seconds, words) in enumerate(zip(durations, said, strict=True)):
        yield r.Reference(
            key=f"calls/{n}",
            dataset="calls",
            id=str(n),
            duration_s=seconds,
            text=" ".join(vocabulary[words].tolist()).capitalize() + ".",
            language="en",
            columns={"speaker": str(n % 500)},
        )
    yield r.Start()
    for index, name in enumerate(names):
        able = r.Abilities(True, False, False, False, False, False, None, list(STAGES[2:]), 16000)
        blank = {"notes": [], "settings": {}, "versions": {}, "code": {}, "weights": {}}
        yield r.Engine(system=name, abilities=able, device="cpu", gpu=None, threads=1, **blank)
        for n, (seconds, words) in enumerate(zip(durations, said, strict=True)):
            wrong = rng.random(len(words)) < 0.15 - 0.025 * index
            text = " ".join(vocabulary[(words + wrong * (1 + index)) % len(vocabulary)].tolist())
            for repeat, noise in enumerate(rng.lognormal(0, 0.05, repeats).tolist()):
                took = (0.01 + 0.02 * (1 + index) * seconds) * noise
                yield r.Call(
                    system=name,
                    worker=repeat,
                    measure="offline",
                    repeat=repeat,
                    beam_size=1,
                    clips=[f"calls/{n}"],
                    at=1.7e9 + repeat * len(durations) + n + noise,
                    audio_s=[seconds],
                    texts=[text],
                    seconds=took,
                    stages=r.StageTimes(*[took / 7] * 7),
                )
    yield r.End()


def measure(folder: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "asrbench", "report", str(folder)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            # Helper processes share their parent's pages, so only their own are added.
            own = sum(child.memory_full_info().uss for child in process.children(recursive=True))
            peak = max(peak, process.memory_info().rss + own)
        except psutil.Error:
            pass
        with suppress(psutil.TimeoutExpired):  # each look costs the command some of a core
            process.wait(0.3)
    wall = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"asrbench report exited with {process.returncode}")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"CPU time, s: {used.ru_utime + used.ru_stime:.1f}")
    peak = max(peak, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    figures = wall, peak / 1e9, (folder / "report.html").stat().st_size / 1e6
    return dict(zip(TARGETS, figures, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=REPEATS, help="more repeats, fewer clips")
    parser.add_argument("--keep", type=Path, help="make the run in this new folder, and keep it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        with (folder / LOG_NAME).open("xb") as log:
            lines = map(msgspec.json.encode, made_up(options.samples, options.repeats))
            log.writelines(line + b"\n" for line in lines)
        print(f"{options.samples:,} samples, {(folder / LOG_NAME).stat().st_size / 1e6:.0f} MB")
        figures = measure(folder)
    for name, limit in TARGETS.items():
        verdict = "met" if figures[name] < limit else "MISSED"
        print(f"{name}: {figures[name]:.2f} (target: under {limit}, {verdict})")
    sys.exit(any(figures[name] >= limit for name, limit in TARGETS.items()))


if __name__ == "__main__":
    main()
