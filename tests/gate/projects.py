"""Small suites and repositories to gate."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import yaml
from typer.testing import CliRunner

from asrbench.cli import app
from asrbench.gate.verdict import GateResult
from tests.gate.fake import WORD_S, said

DURATIONS = (0.5, 0.75, 1.0, 1.5, 3.5, 4.0)


def write_data(folder, text=True, words=True):
    rows = []
    for index, seconds in enumerate(DURATIONS):
        soundfile.write(folder / f"{index}.wav", np.zeros(int(16_000 * seconds)), 16_000)
        row = {"audio_filepath": f"{index}.wav"}
        if text:
            row["text"] = " ".join(said(seconds))
        if text and words:
            row["words"] = [
                {"word": word, "start": k * WORD_S, "end": (k + 1) * WORD_S}
                for k, word in enumerate(said(seconds))
            ]
        rows.append(json.dumps(row) + "\n")
    (folder / "clips.jsonl").write_text("".join(rows))


def write_suite(folder, systems, **settings):
    """`systems` maps each name to its keys. The default adapter is the fake."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "clips.jsonl").exists():
        write_data(folder)
    shutil.copy(Path(__file__).with_name("fake.py"), folder)
    suite = {
        "normalizer": "none",
        "datasets": [{"name": "clips", "path": "clips.jsonl"}],
        "systems": [{"name": k, "adapter": "./fake.py:Fake", **v} for k, v in systems.items()],
        "measure": {"rtf": {}},
    }
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite | settings))
    return folder / "suite.yaml"


class Outcome:
    def __init__(self, suite, out, *arguments):
        ran = CliRunner().invoke(app, ["gate", str(suite), "--out", str(out), *map(str, arguments)])
        self.code, self.text, self.folder = ran.exit_code, " ".join(ran.output.split()), out
        stored = out / "gate.json"
        self.result = stored.exists() and GateResult.model_validate_json(stored.read_text())

    def __getitem__(self, label):
        return next(
            check for check in (*self.result.checks, *self.result.not_gated) if check.label == label
        )

    def having(self, status):
        return {check.label for check in self.result.checks if check.status == status}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    command = ["git", *identity, "-c", "protocol.file.allow=always", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "a version")
