"""Encode audio for an engine that takes bytes or a file."""

import io

import numpy as np
import soundfile

from asrbench.adapters.base import Audio


def pcm16(samples: Audio) -> bytes:
    """Return little-endian 16-bit PCM. Audio that came from a 16-bit file is unchanged."""
    return np.rint(samples * 32768.0).clip(-32768, 32767).astype("<i2").tobytes()


def audio_file(samples: Audio, rate: int, format: str = "wav") -> bytes:
    """Return a mono 16-bit WAV or FLAC file."""
    file = io.BytesIO()
    soundfile.write(file, np.frombuffer(pcm16(samples), "<i2"), rate, "PCM_16", format=format)
    return file.getvalue()
