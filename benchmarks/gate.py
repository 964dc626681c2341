"""How often the gate is right about the elastic model's RTF, and how long it takes beside pyperf.

Usage: python benchmarks/gate.py [PART...] [--trials N] [--jobs N] [--data PATH]
The parts are same, slow10, slow3, default, whisper, streaming and pyperf.

With no part it checks the gate's record: no false alarm in 60 trials of `same`, and 19 of 20 of
`slow10` caught. Half of each run beside a bursty CPU hog. It exits with 1 as soon as the record is
lost. `default` gates identical code with every default: all bands, batches, chunks and beams.
`whisper` (whisper-tiny's offline pass) and `streaming` (the elastic model, offline and at three
chunk sizes) gate unchanged code with the gate's defaults, on up to 40 clips of `--data`. 19 of 20
should pass within the time limit, so a trial takes up to 5 minutes.

Each trial is appended to the results file, and a later call continues from it. `--trials 0` only
prints the figures so far. `--jobs` runs that many of the hogged trials at once, which is quicker
and harder on the gate. The quiet ones always get two cores each.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import NamedTuple

from asrbench.data.reading import PACKAGED

DEMO_MANIFEST = PACKAGED["asrbench:demo"]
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
    "default": Part(3, hogged=False),
    "whisper": Part(20),
    "streaming": Part(20),
    "pyperf": Part(4),
}
#: The adapter and the measurements of the parts that gate an engine as it comes.
UNCHANGED = {"whisper": ("whisper", ["rtf"]), "streaming": ("elastic", ["rtf", "streaming"])}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
RECORD = ["same", "slow10"]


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
        "measure": ["rtf"],
        "gate": {"defaults": False, "metrics": ["rtf"]},
    }
    if part is PARTS["default"]:
        suite = {key: suite[key] for key in ("seed", "systems")}
        suite["datasets"] = [{"name": "demo", "path": "asrbench:demo"}]
    return run_gate(suite, part.margin, ONE_THREAD)


def unchanged_trial(name: str, seed: int, data: str) -> dict:
    adapter, measure = UNCHANGED[name]
    path = str(Path(data).resolve()) if Path(data).exists() else data
    suite = {
        "seed": seed,
        "datasets": [{"name": "clips", "path": path, "limit": 40}],
        "systems": [{"name": side, "adapter": adapter} for side in ("old", "new")],
        "measure": measure,
    }
    return run_gate(suite, PARTS[name].margin, {})


def run_gate(suite: dict, margin: str, environment: dict[str, str]) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch, "suite.yaml"), Path(scratch, "out")
        path.write_text(json.dumps(suite))
        command = [sys.executable, "-m", "asrbench", "gate", path, "--out", out]
        command += ["--baseline", "old", "--candidate", "new", "--margin", margin]
        started = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        seconds = time.monotonic() - started
        if done.returncode not in VERDICTS:
            sys.exit(done.stdout + done.stderr)
        result = json.loads((out / "gate.json").read_text())
    return {
        "verdict": VERDICTS[done.returncode],
        "seconds": round(seconds, 1),
        "blocks": result["blocks"],
        "percent": [round(check["change"], 1) for check in result["checks"] if check["blocks"]][:4],
        "undecided": [
            f"{check['metric']} {check['where']}"
            for check in result["checks"]
            if check["status"] == "inconclusive"
        ],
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
            subprocess.run(
                command, check=True, stdout=subprocess.DEVNULL, env=os.environ | ONE_THREAD
            )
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
    target(
        "default", "every default: all pass", count("default", "pass") == len(by_part["default"])
    )
    for name in UNCHANGED:
        own = by_part[name]
        # The last pair of calls is finished, so the limit has a tenth to spare.
        passed = sum(trial["verdict"] == "pass" and trial["seconds"] <= 330 for trial in own)
        wording = f"{name}: {passed} of {len(own)} passed in time (target 95%)"
        target(name, wording, passed >= 0.95 * len(own))
    if by_part["same"] and (peer := by_part["pyperf"]):
        ours, theirs = (
            median(trial["seconds"] for trial in own) for own in (by_part["same"], peer)
        )
        wording = f"median time: {ours:.1f} s, pyperf {theirs:.1f} s (target: at most half)"
        target("pyperf", wording, ours <= theirs / 2)
        large = sum(trial["beyond_5_percent"] for trial in peer)
        alarms = count("pyperf", "different")
        print(f"pyperf's false alarms: {alarms} of {len(peer)}; {large} with --min-speed 5")


def record_lost(trials: list[dict]) -> bool:
    verdicts = Counter((trial["part"], trial["verdict"]) for trial in trials)
    missed = verdicts["slow10", "pass"] + verdicts["slow10", "inconclusive"]
    return verdicts["same", "regression"] > 0 or missed > PARTS["slow10"].trials // 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(RECORD)}")
    parser.add_argument("--jobs", type=int, default=1, help="hogged trials to run at once")
    parser.add_argument("--trials", type=int, help="the number of trials to reach in each part")
    parser.add_argument("--results", type=Path, default=Path("reports/gate-benchmark.jsonl"))
    parser.add_argument("--checkpoint", default="elastic", help="a packaged name or a full path")
    parser.add_argument("--data", default="asrbench:demo", help="for whisper and streaming")
    parser.add_argument("--hogs", type=int, default=1, help="the number of hog processes")
    parser.add_argument("--longest", type=float, default=10, help="the longest demo clip, in s")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    results = arguments.results
    results.parent.mkdir(parents=True, exist_ok=True)
    results.touch()
    manifest = results.absolute().with_suffix(".clips.jsonl")
    write_manifest(manifest, arguments.longest)
    trials = [json.loads(line) for line in results.read_text().splitlines()]
    todo = []
    for name in arguments.parts or RECORD:
        wanted = PARTS[name].trials if arguments.trials is None else arguments.trials
        done = {trial["number"] for trial in trials if trial["part"] == name}
        for number in set(range(wanted)) - done:
            hogged = arguments.hogs * (PARTS[name].hogged and number % 2)
            todo.append((hogged, name == "pyperf", (number + 0.5) / wanted, name, number))

    def run(hogged: int, name: str, number: int) -> None:
        if record_lost(trials):
            return
        trial = {"part": name, "number": number, "hogs": hogged}
        with hogs(hogged, number):
            if name == "pyperf":
                folder = results.with_suffix(".pyperf")
                trial |= pyperf_trial(number, manifest, arguments.checkpoint, folder)
            elif name in UNCHANGED:
                trial |= unchanged_trial(name, number, arguments.data)
            else:
                trial |= gate_trial(PARTS[name], number, manifest, arguments.checkpoint)
        trials.append(trial)
        with results.open("a") as file:
            file.write(json.dumps(trial) + "\n")
        print(json.dumps(trial), flush=True)

    # Within the quiet trials and the hogged ones the parts take turns, so that they share drift.
    for (hogged, serial), own in groupby(sorted(todo), lambda entry: entry[:2]):
        jobs = arguments.jobs if hogged else min(arguments.jobs, (os.cpu_count() or 2) // 2)
        with ThreadPoolExecutor(1 if serial else max(jobs, 1)) as pool:
            for running in [pool.submit(run, hogged, name, number) for *_, name, number in own]:
                running.result()
    summarise(trials)
    sys.exit(record_lost(trials))


if __name__ == "__main__":
    main()
