"""Any program that takes an audio file's path and prints its text."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, ConfigDict, PositiveInt, field_validator

from asrbench.adapters.base import Adapter, Audio, Decoding
from asrbench.adapters.pcm import audio_file
from asrbench.adapters.remote.secrets import redact, without_keys
from asrbench.adapters.sources import loaded_by
from asrbench.data.languages import primary_language
from asrbench.errors import AsrbenchError, InputError

_PLACEHOLDER = re.compile(r"\{(audio|language|beam_size|threads)\}")


class Command(Adapter):
    """Any program that takes an audio path and prints text."""

    class Options(BaseModel):
        model_config = ConfigDict(
            extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True
        )
        #: The program and its arguments. The audio's path replaces {audio}, or else comes last.
        command: list[str]
        sample_rate: PositiveInt = 16_000

        @field_validator("command", mode="before")
        @classmethod
        def _argument_list(cls, value: Any) -> Any:
            if not isinstance(value, list) or not value:
                raise ValueError('no shell is used, so give a list, such as [prog, -f, "{audio}"]')
            # YAML reads an unquoted {audio} as a mapping.
            return [
                f"{{{next(iter(item))}}}"
                if isinstance(item, dict) and list(item.values()) == [None]
                else item
                for item in value
            ]

    notes = (
        "The program starts afresh for each clip: writing a WAV file, its start-up and its model "
        "loading are inside the timer.",
    )

    def load(self) -> None:
        name, *arguments = self.settings.command
        is_path = Path(name).name != name
        program = shutil.which((self.base_dir / Path(name).expanduser()) if is_path else name)
        if program is None:
            where = f"from {self.base_dir}" if is_path else "on PATH"
            raise InputError(f"command: no executable {name} was found {where}")
        used = {found for argument in arguments for found in _PLACEHOLDER.findall(argument)}
        self._program = Path(program).absolute()
        self._arguments = arguments if "audio" in used else [*arguments, "{audio}"]
        self.beams = "beam_size" in used
        self.sample_rate = self.settings.sample_rate

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[str]:
        with TemporaryDirectory(prefix="asrbench-") as scratch:
            return [self._run(clip, Path(scratch, "clip.wav"), decoding) for clip in audio]

    def _run(self, clip: Audio, path: Path, decoding: Decoding) -> str:
        path.write_bytes(audio_file(clip, self.sample_rate))
        values = {
            "audio": path,
            "language": primary_language(decoding.language),
            "beam_size": decoding.beam_size,
            "threads": self.threads or os.cpu_count(),
        }
        arguments = [_PLACEHOLDER.sub(lambda m: str(values[m[1]]), a) for a in self._arguments]
        result = subprocess.run(
            [self._program, *arguments],
            cwd=self.base_dir,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        if result.returncode:
            complaint = " ".join(redact(result.stderr.decode(errors="replace")).split())[-300:]
            raise AsrbenchError(
                f"{self._program.name} exited with status {result.returncode}: {complaint}"
            )
        # A client such as curl prints a refusal, which may quote the key, as it would a result.
        return without_keys(" ".join(result.stdout.decode("utf-8-sig").split()))

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        return {"command": redact(self.settings.command)}

    def files(self) -> Iterable[Path]:
        """Return the program, the arguments that name a file, and the code that those name."""
        named = (self.base_dir / re.sub(r"^-[\w-]+=", "", item) for item in self._arguments)
        files = [self._program, *(path for path in named if os.path.isfile(path))]  # noqa: PTH113
        return [*files, *loaded_by(files, self._arguments, self.base_dir)]
