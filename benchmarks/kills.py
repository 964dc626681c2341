"""Stop runs at random moments, and check that each resumes to what an unbroken run gives.

python benchmarks/kills.py [KILLS]
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

import asrbench
from asrbench.results.records import Call, Memory, Stream
from asrbench.runner.tasks import Task

SUITE = """
datasets: [{name: demo, path: "asrbench:demo", include: "demo-000*"}]
systems: [{name: a, adapter: ./engine.py:Engine}, {name: b, adapter: ./engine.py:Engine}]
measure:
  rtf: {repeats: 2}
  beam: {sizes: [1, 2]}
  batch: {sizes: [1, 4], repeats: 1}
  streaming: {chunk_ms: [500], paced_audio_s: 1}
"""
ENGINE = """
import time
from asrbench import Adapter

class Engine(Adapter):
    beams = True

    def transcribe(self, audio, decoding):
        time.sleep(0.01)
        return ["call my mother tomorrow "[: len(clip) % 24] for clip in audio]

    def stream(self, chunks, emit, decoding):
        return "turn off the " * len(list(chunks))
"""


def outcome(folder: Path) -> tuple:
    results = asrbench.load(folder)
    log, report = results.samples.log, results.report
    timed = [s for s in log.all(Call) + log.all(Stream) if s.role == "timed"]
    return (
        report.status,
        Counter((s.system, Task.behind(s), tuple(s.texts)) for s in timed),
        Counter((m.system, m.batch_size) for m in log.all(Memory)),
        [row.wer for row in report.accuracy + report.streaming + report.batch + report.beam],
    )


def left_behind(folder: Path) -> list[psutil.Process]:
    """Workers inherit the run's working folder."""
    return [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(folder)]


def main(kills: int) -> bool:
    rng, good, lines = random.Random(0), 0, []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "suite.yaml").write_text(SUITE)
        (folder / "engine.py").write_text(ENGINE)

        def start(out: str) -> subprocess.Popen:
            command = [
                sys.executable,
                "-m",
                "asrbench",
                "run",
                "suite.yaml",
                "--out",
                out,
                "--resume",
            ]
            return subprocess.Popen(
                command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )

        began = time.monotonic()
        assert start("unbroken").wait() == 0
        seconds, wanted = time.monotonic() - began, outcome(folder / "unbroken")
        while len(lines) < kills:
            out = f"run-{rng.getrandbits(32)}"
            process, stop = start(out), rng.choice([signal.SIGKILL] * 3 + [signal.SIGTERM])
            time.sleep(rng.uniform(0, seconds))
            if process.poll() is not None:
                continue
            process.send_signal(stop)
            process.wait()
            time.sleep(0.3)
            strays, log = left_behind(folder), folder / out / "samples.jsonl"
            lines.append(log.read_bytes().count(b"\n") if log.exists() else 0)
            same = start(out).wait() == 0 and outcome(folder / out) == wanted
            good += same and not strays
            print(f"{stop.name} at line {lines[-1]}: same={same}, {len(strays)} left", flush=True)
    print(f"{good} of {kills} resumed to the same samples and WER, with no process left")
    return good == kills


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 50))
