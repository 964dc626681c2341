"""How long a manifest takes to load, and whether memory grows with the hours of audio.

Usage: python benchmarks/manifest_load.py [--rows N]

Every row names its own file, whose header is read. The files are hard links to a few silent
WAVs, so they cost no disk and are in the page cache. Each load runs in a fresh process.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

TARGET_S, TARGET_GROWTH, TARGET_MEMORY = 3.0, 12.0, 1.1
LOAD = """
import pathlib, re, sys, time
start = time.perf_counter()
from asrbench.data.dataset import DatasetSpec, load_dataset
imported = time.perf_counter()
whole = sys.argv[2] == "whole"
dataset = load_dataset(DatasetSpec(name="x", path=sys.argv[1]), pathlib.Path(), verify=whole)
if whole:
    dataset.fingerprint()
done = time.perf_counter()
peak_kb = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(done - imported, imported - start, int(peak_kb) / 1024)
"""


def write_corpus(folder: Path, rows: int, clip_s: int) -> Path:
    lines = []
    for n in range(rows):
        name = f"{n // 1000}/{n}.wav"
        if n % 1000 == 0:
            original = folder / name
            original.parent.mkdir(parents=True)
            soundfile.write(original, np.zeros(8000 * clip_s, "i2"), 8000)
        else:
            (folder / name).hardlink_to(original)
        text = f"utterance number {n} of a manifest whose rows are about as long as real ones"
        row = {"audio_filepath": name, "duration": clip_s, "text": text, "speaker": f"s{n % 500}"}
        lines.append(json.dumps(row) + "\n")
    (folder / "all.jsonl").write_text("".join(lines))
    (folder / "tenth.jsonl").write_text("".join(lines[: rows // 10]))
    return folder


def load(manifest: Path, mode: str = "headers", times: int = 1) -> list[float]:
    """Median seconds to load, seconds to import, and peak MB."""
    command = [sys.executable, "-c", LOAD, str(manifest), mode]
    runs = [map(float, subprocess.check_output(command).split()) for _ in range(times)]
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        corpus = write_corpus(Path(scratch, "rows"), 10 * rows, 1)
        small_s, import_s, _ = load(corpus / "tenth.jsonl", times=3)
        large_s, _, _ = load(corpus / "all.jsonl")
        short_mb, long_mb = (
            load(write_corpus(Path(scratch, str(clip_s)), 60, clip_s) / "all.jsonl", "whole")[2]
            for clip_s in (60, 1200)
        )
    checks = {
        f"{rows:,} rows: {small_s + import_s:.2f} s with imports; target {TARGET_S:g} s": (
            small_s + import_s < TARGET_S
        ),
        f"{10 * rows:,} rows: {large_s:.1f} s, {large_s / small_s:.1f}x; "
        f"target {TARGET_GROWTH:g}x": large_s / small_s <= TARGET_GROWTH,
        f"peak memory to load, verify and fingerprint: {short_mb:.0f} MB for 1 hour, "
        f"{long_mb:.0f} MB for 20; target no growth": long_mb <= TARGET_MEMORY * short_mb,
    }
    for figure, met in checks.items():
        print(f"{figure}: {'met' if met else 'MISSED'}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
