"""Writes out audio that is not yet a file: a command's output, Parquet bytes, a degraded copy."""

import hashlib
import subprocess
from dataclasses import replace
from pathlib import Path

from asrbench.atomic import replacing
from asrbench.data.audio import decode
from asrbench.data.clip import Source
from asrbench.data.degrade import write_degraded
from asrbench.errors import InputError

COMMAND_TIMEOUT_S = 600


def materialise(source: Source, scratch: Path) -> Source:
    """The same audio as a plain file, written under `scratch` if it is not one already."""
    if source.is_plain:
        return source
    scratch = scratch.absolute()
    scratch.mkdir(parents=True, exist_ok=True)
    if source.degradation is not None:
        target = _name(scratch, source).with_suffix(".wav")
        if not target.exists():
            samples, rate = decode(materialise(replace(source, degradation=None), scratch))
            with replacing(target) as partial:
                write_degraded(partial, samples, rate, source.degradation)
        return Source(str(target))
    target = _name(scratch, source.recording)
    if not target.exists():
        if source.command is not None:
            _run(source.command, source.path, target)
        else:
            _extract(source, scratch)
    return Source(str(target), source.offset_s, source.duration_s, source.channel)


def _name(scratch: Path, key: object) -> Path:
    return scratch / hashlib.sha256(ascii(key).encode()).hexdigest()[:32]


def _run(command: str, folder: str, target: Path) -> None:
    with replacing(target) as partial, partial.open("wb") as output:
        try:
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", command],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=COMMAND_TIMEOUT_S,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(f"the command `{command}` failed: {error}") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[-300:]
            raise InputError(f"the command `{command}` exited with {done.returncode}: {said}")


def _extract(source: Source, scratch: Path) -> None:
    """Write out a whole row group, since Parquet cannot read less."""
    from asrbench.data.embedded import row_group

    for place, content in row_group(source):
        with replacing(_name(scratch, replace(source, embedded=place).recording)) as partial:
            partial.write_bytes(content)
