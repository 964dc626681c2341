"""A training run's folder, which belongs to one recipe and one set of clips."""

import json
from pathlib import Path
from typing import Any

from asrbench.atomic import write_atomically
from asrbench.errors import InputError

FORMAT_VERSION = 1


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.identity = path / "run.json"
        self.audio = path / "audio.i16"
        self.lengths = path / "audio.json"
        self.state = path / "state.safetensors"
        self.log = path / "log.jsonl"
        self.checkpoint = path / "model.safetensors"

    def claim(self, identity: dict[str, Any], resume: bool) -> None:
        """Make the folder this run's, unless that would overwrite or mix with other work."""
        identity = {"format_version": FORMAT_VERSION, **identity}
        if self.checkpoint.exists():
            raise InputError(f"{self.checkpoint} is already trained. Give another --out.")
        if not self.identity.exists():
            try:
                self.path.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"cannot make {self.path}: {error.strerror}") from error
            if any(self.path.iterdir()):
                raise InputError(f"{self.path} holds other files. Give another --out.")
        elif not resume and self.state.exists():
            raise InputError(f"{self.path} holds an unfinished run. Add --resume to go on with it.")
        elif changed := _differences(json.loads(self.identity.read_bytes()), identity):
            if self.state.exists():
                raise InputError(
                    f"{self.path} was started with a different {', '.join(changed)}. "
                    "Restore that to resume, or give another --out."
                )
            self.lengths.unlink(missing_ok=True)
        write_atomically(self.identity, json.dumps(identity, indent=2))

    def rewind_log(self, step: int) -> None:
        """Forget the steps that an interrupted run made after its last save."""
        lines = self.log.read_text().splitlines(keepends=True) if self.log.exists() else []
        kept = (line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= step)
        write_atomically(self.log, "".join(kept))

    def record(self, entry: dict[str, Any]) -> None:
        with self.log.open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def tidy(self) -> None:
        for path in (self.audio, self.lengths, self.state):
            path.unlink(missing_ok=True)


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in new if old.get(key) != new[key]]
