"""The cost of an answer: the full sweep against a plain script, and each command at two sizes.

Usage: python benchmarks/cost.py [PART...] [--data data/LibriSpeech] [--keep DIR]

  start       `--help` and `check`, in seconds
  growth      each command and the Python API at the usual size and ten times that, in 15 minutes
  agree-40    the elastic model's medians against the plain script's, interleaved, in 2 minutes
  startup-40  the share of a whisper-tiny run that is loading and warm-up, in 10 minutes
  plain-2     each measurement's time against the plain script's, in 8 minutes
  plain-40    the same, in an hour and a half
  before-10   the sweep's time and intervals against those of commit f371ac6, in 20 minutes
  before-200  the same, in an hour and a half

The number is that of the clips, and may be another. `--system` and `--measure` run a part of the
sweep, which is quicker, and is not what the targets are for.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path
from statistics import median

import cost_agree
import cost_before
import cost_growth
import cost_sweep
from measured import asrbench, show

PARTS = [
    "start",
    "growth",
    "agree-40",
    "startup-40",
    "plain-2",
    "plain-40",
    "before-10",
    "before-200",
]
DEMO = Path(__file__).parents[1] / "suites" / "demo.yaml"


def start() -> bool:
    met = []
    for arguments, limit_s in (["--help"], 0.3), (["check", DEMO], 1):
        seconds = median(asrbench(*arguments).seconds for _ in range(11))
        label = f"asrbench {arguments[0]}, median of 11 (under {limit_s} s)"
        met.append(show(label, f"{seconds:.2f} s", seconds < limit_s))
    return all(met)


def main() -> int:
    sized = {
        "agree": cost_agree.measure,
        "startup": cost_sweep.whisper_startup,
        "plain": cost_sweep.measure,
        "before": cost_before.measure,
    }
    systems, measures = [system["name"] for system in cost_sweep.SYSTEMS], list(cost_sweep.STEPS)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--data", type=Path, default=Path("data/LibriSpeech"))
    parser.add_argument("--keep", type=Path, help="work in this folder, and keep it")
    parser.add_argument("--system", nargs="+", choices=systems, default=systems)
    parser.add_argument("--measure", nargs="+", choices=measures, default=measures)
    options = parser.parse_args()
    for name in options.parts:
        if not re.fullmatch(rf"start|growth|({'|'.join(sized)})-[1-9]\d*", name):
            parser.error(f"there is no part {name}")
    scope, met = cost_sweep.Scope(options.data, options.system, options.measure), []
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts or PARTS:
            print(f"== {name}", flush=True)
            folder = (options.keep or Path(scratch)).absolute() / name
            folder.mkdir(parents=True)
            kind, _, clips = name.partition("-")
            if clips:
                met.append(sized[kind](scope, folder, int(clips)))
            else:
                met.append(
                    start() if kind == "start" else cost_growth.measure(options.data, folder)
                )
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
