"""The default sweep now, against the same suite at an earlier commit."""

import io
import json
import subprocess
import tarfile
from pathlib import Path

from cost_sweep import Scope, seconds_by_measurement, write_clips
from measured import python, show

from asrbench.data.bands import band_label
from asrbench.results.log import SampleLog

ROOT, BEFORE = Path(__file__).parents[1], "f371ac6"
TIME_SHARE, WIDTH_RATIO = 0.5, 1.2
#: Runs the command from the copy of asrbench in a folder.
COMMAND = (
    "import runpy, sys; sys.path[0] = sys.argv.pop(1); runpy.run_module('asrbench', {}, '__main__')"
)


def widths(run: Path) -> dict[str, float]:
    """The width of each median RTF's interval, as a share of that median."""
    return {
        f"{row['system']}, {band_label(row['band_s'])}": (both[1] - both[0]) / row["median"]
        for row in json.loads((run / "report.json").read_text())["rtf"]
        if (both := row["median_interval"])
    }


def measure(scope: Scope, folder: Path, clips: int) -> bool:
    archive = subprocess.run(
        ["git", "archive", BEFORE, "asrbench"], cwd=ROOT, capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / BEFORE, filter="data")
    write_clips(scope.corpus, folder / "clips.jsonl", scope.part(clips), exactly=True)
    suite, seconds = scope.write_suite(folder), {}
    for side, code in ("before", folder / BEFORE), ("now", ROOT):
        cost = python("-c", COMMAND, code, "run", suite, "--out", folder / side)
        spent = seconds_by_measurement(SampleLog.read(folder / side), cost.began)
        print(f"       {side}: " + ", ".join(f"{name} {s:.0f} s" for name, s in spent.items()))
        seconds[side] = cost.seconds
    share = seconds["now"] / seconds["before"]
    figure = f"{seconds['now']:.0f} s / {seconds['before']:.0f} s = {share:.2f}"
    met = [show(f"time now / at {BEFORE} (at most {TIME_SHARE})", figure, share <= TIME_SHARE)]
    before, now = widths(folder / "before"), widths(folder / "now")
    for row, old in before.items():
        new = now.get(row, float("inf"))
        label = f"{row}, interval's width (at most {WIDTH_RATIO}x)"
        met.append(
            show(label, f"{new:.1%} / {old:.1%} = {new / old:.2f}x", new <= WIDTH_RATIO * old)
        )
    if not before:
        print("       no band has enough clips for an interval")
    return all(met)
