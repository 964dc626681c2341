"""Follow docs/plugins.md, step by step."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "plugins.md"
STEP = re.compile(r"(?:Save this as `([^`]+)`:\n\n```\w+|```sh)\n(.*?)```", re.S)


def test_the_tutorial_ends_in_an_installed_plugin(tmp_path):
    work, site = tmp_path / "work", tmp_path / "site"
    work.mkdir()
    environment = {
        **os.environ,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": str(site),
        "COLUMNS": "200",
    }
    printed = {}
    for name, body in STEP.findall(TUTORIAL.read_text()):
        if name:
            (work / name).write_text(body)
            continue
        for line in body.splitlines():
            command = line.split()
            if "pip" in command:  # Beside the environment that runs the tests, not into it.
                command += [
                    "--target",
                    str(site),
                    "--no-index",
                    "--no-deps",
                    "--no-build-isolation",
                ]
            done = subprocess.run(
                command, cwd=work, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
            printed[line] = done.stdout
    assert "1 passed" in printed["python -m pytest test_digits.py"]
    assert re.search(
        r"^digits +local +files, streams, stages +ready", printed["asrbench adapters"], re.M
    )
    [accuracy] = json.loads((work / "first-run" / "report.json").read_text())["accuracy"]
    assert (accuracy["system"], accuracy["wer"]) == ("digits", 0)
