"""The cost of an answer: the full sweep against a plain script, and each command at two sizes.

Usage: python benchmarks/cost.py [PART...] [--data data/LibriSpeech] [--keep DIR]

  start     `--help` and `check`, in seconds
  growth    each command and the Python API at the usual size and ten times that, in 15 minutes
  busy      the share of a whisper-tiny run that is spent in calls, in 4 minutes
  sweep-8   the sweep on the 8 clips that are for tuning, in 20 minutes
  sweep-40  the sweep on 40 other clips, in an hour and a half
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

import cost_growth
import cost_sweep
from measured import asrbench, show

DEMO = Path(__file__).parents[1] / "suites" / "demo.yaml"


def start() -> bool:
    met = []
    for arguments, limit_s in (["--help"], 0.3), (["check", DEMO], 1):
        seconds = median(asrbench(*arguments).seconds for _ in range(11))
        label = f"asrbench {arguments[0]}, median of 11 (under {limit_s} s)"
        met.append(show(label, f"{seconds:.2f} s", seconds < limit_s))
    return all(met)


def main() -> int:
    parts = {
        "start": lambda folder: start(),
        "growth": lambda folder: cost_growth.measure(options.data, folder),
        "busy": lambda folder: cost_sweep.whisper_busy(options.data, folder),
        "sweep-8": lambda folder: cost_sweep.measure(options.data, folder, slice(8)),
        "sweep-40": lambda folder: cost_sweep.measure(options.data, folder, slice(8, 48)),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--data", type=Path, default=Path("data/LibriSpeech"))
    parser.add_argument("--keep", type=Path, help="work in this folder, and keep it")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts or parts:
            print(f"== {name}", flush=True)
            folder = (options.keep or Path(scratch)).absolute() / name
            folder.mkdir(parents=True)
            met.append(parts[name](folder))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
