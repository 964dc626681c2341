"""How often the gate is right about the elastic model's RTF, and how long it takes beside pyperf.

Usage: python benchmarks/gate.py [same] [slow10] [slow3] [pyperf] [--trials N] [--results FILE]

Each trial is appended to the results file, and a later call continues from it. Odd trials of
`same` and `slow10` run beside a bursty CPU hog. `--trials 0` only prints the figures so far.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from asrbench.runner.job import DEMO_MANIFEST

HERE = Path(__file__).resolve().parent
VERDICTS = {0: "pass", 1: "regression", 4: "inconclusive"}


class Part(NamedTuple):
    trials: int
    percent: float = 0
    margin: str = "5%"
    hogged: bool = True


PARTS = {
    "same": Part(60),
    "slow10": Part(20, percent=10),
    "slow3": Part(10, percent=3, margin="1%", hogged=False),
    "pyperf": Part(4),
}


@contextmanager
def hogs(count: int, seed: int):
    with ExitStack() as running:
        for number in range(count):
            command = [sys.executable, HERE / "gate_hog.py", f"{seed}-{number}"]
            running.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
        yield


def write_manifest(path: Path, longest_s: float) -> None:
    with path.open("w") as file:
        for row in map(json.loads, DEMO_MANIFEST.read_text().splitlines()):
            if row["duration"] <= longest_s:
                audio = str(DEMO_MANIFEST.parent / row["audio_filepath"])
                print(json.dumps(row | {"audio_filepath": audio}), file=file)


def gate_trial(part: Part, seed: int, manifest: Path, checkpoint: str) -> dict:
    def system(name: str, percent: float) -> dict:
        options = {"checkpoint": checkpoint, "percent": percent}
        adapter = f"{HERE / 'gate_slowed.py'}:Slowed"
        return {"name": name, "adapter": adapter, "threads": 1, "device": "cpu", "options": options}

    suite = {
        "seed": seed,
        "boundary": "array-to-text",
        "datasets": [{"name": "demo", "path": str(manifest)}],
        "systems": [system("old", 0), system("new", part.percent)],
        "gate": {"defaults": False, "metrics": ["rtf"]},
    }
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch, "suite.yaml"), Path(scratch, "out")
        path.write_text(json.dumps(suite))
        command = [sys.executable, "-m", "asrbench", "gate", path, "--out", out]
        command += ["--baseline", "old", "--candidate", "new", "--margin", part.margin]
        started = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True)
        seconds = time.monotonic() - started
        if done.returncode not in VERDICTS:
            sys.exit(done.stdout + done.stderr)
        result = json.loads((out / "gate.json").read_text())
    return {
        "verdict": VERDICTS[done.returncode],
        "seconds": round(seconds, 1),
        "blocks": result["blocks"],
        "percent": [round(check["change"], 1) for check in result["checks"] if check["blocks"]],
    }


def pyperf_trial(number: int, manifest: Path, checkpoint: str, folder: Path) -> dict:
    """Compare two consecutive runs of identical code. The second is the next trial's first."""
    folder.mkdir(exist_ok=True)
    runs = [folder / f"{index}.json" for index in (number, number + 2)]
    for run in runs:
        if not run.with_suffix(".seconds").exists():
            run.unlink(missing_ok=True)
            command = [sys.executable, HERE / "gate_pyperf.py", manifest, checkpoint, "-o", run]
            command += ["--inherit-environ", "OMP_NUM_THREADS,OPENBLAS_NUM_THREADS"]
            started = time.monotonic()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            run.with_suffix(".seconds").write_text(str(time.monotonic() - started))

    def differs(*options: str) -> bool:
        command = [sys.executable, "-m", "pyperf", "compare_to", *runs, *options]
        return "not significant" not in subprocess.check_output(command, text=True)

    return {
        "verdict": "different" if differs() else "same",
        "beyond_5_percent": differs("--min-speed", "5"),
        "seconds": round(sum(float(run.with_suffix(".seconds").read_text()) for run in runs), 1),
    }


def summarise(trials: list[dict]) -> None:
    by_part = {name: [trial for trial in trials if trial["part"] == name] for name in PARTS}
    for name, own in by_part.items():
        for hogged in sorted({trial["hogs"] for trial in own}):
            group = [trial for trial in own if trial["hogs"] == hogged]
            counts = dict(Counter(trial["verdict"] for trial in group))
            times = [trial["seconds"] for trial in group]
            print(
                f"{name}, {hogged} hogs: {counts}; median {median(times):.1f} s, max {max(times)}"
            )

    def target(name: str, wording: str, met: bool) -> None:
        have, need = len(by_part[name]), PARTS[name].trials
        state = f"only {have} of {need} trials run" if have < need else "met" if met else "MISSED"
        print(f"{wording}: {state}")

    def count(name: str, verdict: str) -> int:
        return sum(trial["verdict"] == verdict for trial in by_part[name])

    alarms, undecided = count("same", "regression"), count("same", "inconclusive")
    wording = (
        f"identical code: {alarms} regressions (target 0), {undecided} inconclusive (at most 3)"
    )
    target("same", wording, not alarms and undecided <= 3)
    for name, share in ("slow10", 0.95), ("slow3", 0.9):
        caught, total = count(name, "regression"), len(by_part[name])
        wording = f"{PARTS[name].percent}% slower: caught {caught} of {total} (target {share:.0%})"
        target(name, wording, caught >= share * total)
    if by_part["same"] and (peer := by_part["pyperf"]):
        ours, theirs = (
            median(trial["seconds"] for trial in own) for own in (by_part["same"], peer)
        )
        wording = f"median time: {ours:.1f} s, pyperf {theirs:.1f} s (target: at most half)"
        target("pyperf", wording, ours <= theirs / 2)
        large = sum(trial["beyond_5_percent"] for trial in peer)
        alarms = count("pyperf", "different")
        print(f"pyperf's false alarms: {alarms} of {len(peer)}; {large} with --min-speed 5")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--trials", type=int, help="the number of trials to reach in each part")
    parser.add_argument("--results", type=Path, default=Path("reports/gate-benchmark.jsonl"))
    parser.add_argument("--checkpoint", default="elastic", help="a packaged name or a full path")
    parser.add_argument("--hogs", type=int, default=1, help="the number of hog processes")
    parser.add_argument("--longest", type=float, default=10, help="the longest demo clip, in s")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    results = arguments.results
    results.parent.mkdir(parents=True, exist_ok=True)
    results.touch()
    manifest = results.absolute().with_suffix(".clips.jsonl")
    write_manifest(manifest, arguments.longest)
    trials = [json.loads(line) for line in results.read_text().splitlines()]
    todo = []
    for name in arguments.parts or PARTS:
        wanted = PARTS[name].trials if arguments.trials is None else arguments.trials
        done = sum(trial["part"] == name for trial in trials)
        todo += [((number + 0.5) / wanted, name, number) for number in range(done, wanted)]
    for _, name, number in sorted(todo):  # the parts take turns, so that they share any drift
        part = PARTS[name]
        trial = {"part": name, "hogs": arguments.hogs * (part.hogged and number % 2)}
        with hogs(trial["hogs"], number):
            if name == "pyperf":
                trial |= pyperf_trial(
                    number, manifest, arguments.checkpoint, results.with_suffix(".pyperf")
                )
            else:
                trial |= gate_trial(part, number, manifest, arguments.checkpoint)
        trials.append(trial)
        with results.open("a") as file:
            print(json.dumps(trial), file=file)
        print(json.dumps(trial), flush=True)
    summarise(trials)


if __name__ == "__main__":
    main()
