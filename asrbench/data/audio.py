"""Audio files to mono float32 arrays. `decode` and `resample` run inside the timer."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import soundfile
import soxr

from asrbench.data.clip import Source
from asrbench.data.headers import (
    HEAD_BYTES,
    AudioInfo,
    BadAudio,
    check_last_ogg_page,
    mp3_states_length,
    read_header,
    to_frames,
)
from asrbench.errors import InputError

_FFMPEG_ONLY = (b"ftyp", b"\x1aE\xdf\xa3")  # MP4 and M4A; WebM and Matroska
_UNKNOWN_FRAMES = 2**62
_SHORT_CHUNK = re.compile(r"^\s*(?:data|SSND|Data Size)\s*: (\d+) \(should be (\d+)\)", re.M)
_BLOCK_FRAMES = 1 << 18
# Without O_NONBLOCK, opening a named pipe would wait for ever.
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


def decode(source: Source) -> tuple[np.ndarray, int]:
    """A source's samples and their rate. A segment reads only its part of the file."""
    if not source.is_plain:
        raise ValueError("this source is not a plain file: call materialise() first")
    try:
        with _opened(source.path, _head(source.path)[0]) as file:
            if file is None:
                from asrbench.data import ffmpeg

                samples, rate = ffmpeg.read(source.path, source.offset_s, source.duration_s)
            else:
                rate = file.samplerate
                wanted = _seek(file, source.offset_s, source.duration_s)
                samples = file.read(wanted, dtype="float32", always_2d=True)
                _check_complete(len(samples), wanted, rate)
        return _mono(samples, source.channel), rate
    except BadAudio as fault:
        raise InputError(f"{source.path} {fault}") from None


def resample(samples: np.ndarray, rate: int, target: int) -> np.ndarray:
    return samples if rate == target else soxr.resample(samples, rate, target)


def probe(path: str) -> AudioInfo:
    """A file's length, rate and channels, from its header where it has one. Raises BadAudio."""
    head, info = _head(path)
    if info:
        return info
    with _opened(path, head) as file:
        if file is not None:
            return AudioInfo(file.frames, file.samplerate, file.channels)
    from asrbench.data import ffmpeg

    return ffmpeg.measure(path)


def blocks(path: str, offset_s: float = 0, duration_s: float | None = None) -> Iterator[np.ndarray]:
    """A stretch of a file as (frames, channels), a block at a time. Raises BadAudio."""
    with _opened(path, _head(path)[0]) as file:
        if file is None:
            from asrbench.data import ffmpeg

            yield from (block for block, _ in ffmpeg.segment(path, offset_s, duration_s))
            return
        # Rounding may put the end of the last segment a frame past the file's.
        left = file.frames - to_frames(offset_s, file.samplerate)
        frames, wanted = 0, min(_seek(file, offset_s, duration_s), left)
        while len(
            block := file.read(min(_BLOCK_FRAMES, wanted - frames), "float32", always_2d=True)
        ):
            frames += len(block)
            yield block
        _check_complete(frames, wanted, file.samplerate)


def _seek(file: soundfile.SoundFile, offset_s: float, duration_s: float | None) -> int:
    """Go to the start of a stretch, and return its number of frames."""
    start = to_frames(offset_s, file.samplerate)
    if start and file.seekable():
        file.seek(start)
    elif start:  # GSM
        file.read(start, dtype="int16")
    return file.frames - start if duration_s is None else to_frames(duration_s, file.samplerate)


def _head(path: str) -> tuple[bytes, AudioInfo | None]:
    try:
        descriptor = os.open(path, _READ)
        try:
            head = os.read(descriptor, HEAD_BYTES)
            return head, read_header(head, os.lseek(descriptor, 0, os.SEEK_END))
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        raise BadAudio("does not exist") from None
    except (OSError, ValueError) as error:
        raise BadAudio(f"cannot be read: {getattr(error, 'strerror', error)}") from None


@contextmanager
def _opened(path: str, head: bytes) -> Iterator[soundfile.SoundFile | None]:
    """The file open in libsndfile, or None if it is one for FFmpeg."""
    is_mp3 = head.startswith((b"ID3", b"\xff"))
    is_container = head[4:8] in _FFMPEG_ONLY or head[:4] in _FFMPEG_ONLY
    try:
        for_ffmpeg = is_container or (is_mp3 and not mp3_states_length(path))
        file = None if for_ffmpeg else soundfile.SoundFile(os.fsencode(path))
    except (soundfile.SoundFileError, TypeError):  # TypeError: a headerless .raw file
        file = None
    if file is None:
        yield None
        return
    with file:
        kind = file.format
        if kind == "OGG":
            check_last_ogg_page(path)
        elif kind in ("AIFF", "AU", "CAF"):
            _check_log(file.extra_info)
        guessed = kind == "MP3" and not is_mp3
        try:
            yield file if 0 < file.frames < _UNKNOWN_FRAMES and not guessed else None
        except soundfile.SoundFileError as error:
            raise BadAudio(f"is truncated or damaged ({error})") from None


def _check_log(log: str) -> None:
    """libsndfile opens a truncated AIFF, AU or CAF file, and says so only in its log."""
    short = _SHORT_CHUNK.search(log)
    if short and int(short[2]) < int(short[1]) < 0x7F00_0000:
        raise BadAudio("is truncated: it holds less audio than its header promises")


def _check_complete(frames: int, wanted: int, rate: int) -> None:
    if frames < wanted:
        raise BadAudio(f"is truncated: {frames / rate:.2f} s of {wanted / rate:.2f} s can be read")


def _mono(samples: np.ndarray, channel: int | None) -> np.ndarray:
    channels = samples.shape[1]
    if channel is None and channels > 1:
        return samples @ np.full(channels, 1 / channels, dtype=np.float32)
    if channel and channel >= channels:
        raise BadAudio(f"has no channel {channel}: it has {channels}, counted from 0")
    return np.ascontiguousarray(samples[:, channel or 0])
