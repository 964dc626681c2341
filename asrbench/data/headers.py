"""The lengths that audio headers promise.

libsndfile trims a promise to what a file holds, which hides truncation, and opening a file with
it costs several times what a 100,000-row manifest can afford.
"""

import re
import struct
from typing import NamedTuple

HEAD_BYTES = 4096
# A program that writes to a pipe cannot go back to fill in the size, and leaves one of these.
_UNKNOWN_SIZES = {0, 0x7FFF_FFFF, 0xFFFF_FFFF, 0x8000_0000}
_SOX_UNKNOWN = range(0x7FFF_E000, 0x7FFF_F001)
_LARGEST_OGG_PAGE = 65_307
_ID3V1_BYTES = 128
_MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xeb]")
# Flags that say that the counts of frames and of bytes follow, and then those counts.
_XING = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", re.S)
_EXTENSIBLE, _FLOAT = 0xFFFE, 3
_FIXED_WIDTH = {1, 3, 6, 7}  # PCM, float, A-law, mu-law


class AudioInfo(NamedTuple):
    frames: int
    rate: int
    channels: int
    intact: bool = False
    """Decoding could find no fault: it is a WAV of integers, with nothing after them."""

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate


def to_frames(seconds: float, rate: int) -> int:
    return round(seconds * rate)


class BadAudio(Exception):
    """Why some audio cannot be used, worded to follow the file's name."""


def read_header(head: bytes, size: int) -> AudioInfo | None:
    """What the first bytes of a file say, or None where it takes a decoder to tell."""
    if not size:
        raise BadAudio("is empty (0 bytes)")
    try:
        if head[:4] in (b"RIFF", b"RF64") and head[8:12] == b"WAVE":
            return _wav(head, size)
        if head[:4] == b"fLaC":
            (bits,) = struct.unpack_from(">Q", head, 18)
            frames, rate = bits & (1 << 36) - 1, bits >> 44
            return AudioInfo(frames, rate, (bits >> 41 & 7) + 1) if frames and rate else None
    except struct.error:
        raise BadAudio("is truncated inside its header") from None
    if head[:7] == b"NIST_1A":
        _check_sphere(head, size)
    return None


def _wav(head: bytes, size: int) -> AudioInfo | None:
    at = 12
    coding = channels = rate = width = bits = 0
    while at + 40 <= HEAD_BYTES:
        name, length = struct.unpack_from("<4sI", head, at)
        at += 8
        if name == b"fmt ":
            coding, channels, rate, _, width, bits = struct.unpack_from("<HHIIHH", head, at)
            if coding == _EXTENSIBLE:
                (coding,) = struct.unpack_from("<H", head, at + 24)
        elif name == b"ds64":  # RF64 keeps the real size here
            _check_size(struct.unpack_from("<Q", head, at + 8)[0], size - at)
        elif name == b"data":
            if length in _UNKNOWN_SIZES or length in _SOX_UNKNOWN:
                return None
            _check_size(length, size - at)
            if coding in _FIXED_WIDTH and rate and 0 < width * 8 == channels * bits:
                intact = coding != _FLOAT and size <= at + length + 1
                return AudioInfo(length // width, rate, channels, intact)
            return None
        at += length + length % 2
    return None


def _check_sphere(head: bytes, size: int) -> None:
    if b"shorten" in head[:1024]:
        raise BadAudio("is SPHERE compressed with shorten; convert it with sph2pipe")
    fields = dict(re.findall(rb"(\w+) -(?:i|s\d) (\d+)\s", head[:1024]))
    promised = int(fields.get(b"sample_count", 0)) * int(fields.get(b"sample_n_bytes", 1))
    _check_size(promised * int(fields.get(b"channel_count", 1)), size - 1024)


def _check_size(promised: int, held: int) -> None:
    if held < promised:
        raise BadAudio(
            f"is truncated: its header promises {promised:,} bytes of audio "
            f"and it holds {max(held, 0):,}"
        )


def check_last_ogg_page(path: str) -> None:
    """Ogg states no length, but a file that was cut short ends inside a page."""
    with open(path, "rb") as file:  # noqa: PTH123
        file.seek(max(file.seek(0, 2) - _LARGEST_OGG_PAGE, 0))
        tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        raise BadAudio("is truncated: it ends inside an Ogg page")


def tag_bytes(content: bytes) -> int:
    """The size of the ID3 tags that some bytes of an MP3 start with."""
    size = _ID3V1_BYTES if content[:3] == b"TAG" else 0
    if content[size : size + 3] == b"ID3":
        size += 10 + sum(
            byte << 7 * (3 - n) for n, byte in enumerate(content[size + 6 : size + 10])
        )
    return size


def mp3_states_length(path: str) -> bool:
    """Whether an MP3 has a Xing header that covers all of it. In joined files it does not.

    libsndfile stops at the stated length, or else at a guess.
    """
    with open(path, "rb") as file:  # noqa: PTH123
        start = file.seek(tag_bytes(file.read(HEAD_BYTES)))
        if not (xing := _XING.search(file.read(64))):
            return False
        file.seek(start + int.from_bytes(xing[1]))
        # Tags and padding may follow. More audio would show the first bytes of a frame.
        return not any(map(_MP3_FRAME.search, iter(lambda: file.read(HEAD_BYTES), b"")))
