"""Writes out audio that is not yet a file: a command's output, Parquet bytes, a noisy copy."""

import hashlib
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from asrbench.atomic import replacing
from asrbench.data.audio import decode
from asrbench.data.clip import Source
from asrbench.errors import InputError

COMMAND_TIMEOUT_S = 600


def write_out(source: Source, scratch: Path) -> Source:
    scratch = scratch.absolute()
    scratch.mkdir(parents=True, exist_ok=True)
    if source.snr_db is not None:
        target = _name(scratch, source).with_suffix(".wav")
        if not target.exists():
            clean = replace(source, snr_db=None)
            samples, rate = decode(clean if clean.is_plain else write_out(clean, scratch))
            with replacing(target) as partial:
                noisy = add_noise(samples, source.snr_db, source.noise_seed)
                soundfile.write(partial, noisy, rate, format="WAV", subtype="FLOAT")
        return Source(str(target))
    target = _name(scratch, source.recording)
    if not target.exists():
        if source.command is not None:
            _run(source.command, source.path, target)
        else:
            _extract(source, scratch)
    return Source(str(target), source.offset_s, source.duration_s, source.channel)


def add_noise(samples: np.ndarray, snr_db: float, seed: int) -> np.ndarray:
    """Add white noise `snr_db` below the clip's mean power, turning both down if they clip."""
    noise = np.random.default_rng(seed).standard_normal(len(samples), dtype=np.float32)
    signal_power, noise_power = (np.mean(np.square(x), dtype=np.float64) for x in (samples, noise))
    noisy = samples + noise * float(np.sqrt(signal_power / noise_power / 10 ** (snr_db / 10)))
    return noisy / max(1.0, float(np.abs(noisy).max()))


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
