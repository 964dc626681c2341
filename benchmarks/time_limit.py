"""`init` then `run` on a whole LibriSpeech split with three real engines, within the time limit.

    python benchmarks/time_limit.py LibriSpeech/test-clean

It takes as long as the limit. The models must have been downloaded. The suite is `init`'s, with
these systems in place of those that it found, and the `english` normaliser.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

#: Each as `init` writes it: a large model is given `rtf` alone, and the rest every measurement.
SYSTEMS = {
    "parakeet-ctc": ("transformers", "nvidia/parakeet-ctc-0.6b", {"measure": ["rtf"]}),
    "wav2vec2": ("ctc", "facebook/wav2vec2-base-960h", {"measure": ["rtf"]}),
    "whisper-tiny": ("whisper", "openai/whisper-tiny", {}),
}
#: On all of test-clean, under `english`.
WHOLE_SPLIT_WER = {"parakeet-ctc": 1.95, "whisper-tiny": 7.54}
TEST_CLEAN_CLIPS = 2620
LATE = 1.1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="a folder, or librispeech:test-clean")
    parser.add_argument("--time-limit", help="in place of init's")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--out", type=Path, help="a new folder to keep the suite and the run in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.out or Path(scratch)
        path, asrbench = folder / "suite.yaml", [sys.executable, "-m", "asrbench"]
        data = Path(arguments.data).absolute() if Path(arguments.data).exists() else arguments.data
        began = time.monotonic()
        subprocess.run([*asrbench, "init", data, "--out", path], check=True)
        systems = [
            {"name": name, "adapter": adapter, "options": {"model": model}, **more}
            for name, (adapter, model, more) in SYSTEMS.items()
            if name in arguments.systems
        ]
        suite = yaml.safe_load(path.read_text()) | {"systems": systems, "normalizer": "english"}
        path.write_text(yaml.safe_dump(suite))
        limit = ["--time-limit", arguments.time_limit] if arguments.time_limit else []
        subprocess.run([*asrbench, "run", path, "--out", folder / "run", *limit], check=False)
        seconds = time.monotonic() - began
        report = json.loads((folder / "run" / "report.json").read_text())
    checks = {
        f"init and run took {seconds:.0f} s, of {report['time_limit_s']:g} s and a tenth": seconds
        <= LATE * report["time_limit_s"],
        f"the report is {report['status']}": report["status"] == "complete",
    }
    for row in report["accuracy"]:
        heard, whole = row["conditions"]["durations"]["sampled"] or (row["clips"], row["clips"])
        low, high = row["wer_interval"] or (float("nan"),) * 2
        found = f"{row['system']}: {heard:,} of {whole:,} clips, WER {low:.2f}% to {high:.2f}%"
        if whole == TEST_CLEAN_CLIPS and (wer := WHOLE_SPLIT_WER.get(row["system"])):
            checks[f"{found}; the whole split's is {wer}%"] = low <= wer <= high
        else:
            print(found)
    for claim, holds in checks.items():
        print(f"{'met' if holds else 'MISSED'}: {claim}")
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
