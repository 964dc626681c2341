"""Decodes the audio that a run would use, to find what headers cannot show."""

import mmap
import re
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from asrbench.data import audio
from asrbench.data.clip import Source
from asrbench.data.headers import BadAudio

#: Lossy decoders and hot mixes pass 1 by a little. Quiet 16-bit integers are far above this.
MAX_SAMPLE = 10.0
#: Channels that correlate less than this do not carry the same sound.
MIN_CORRELATION = 0.8
# A channel is silent if its peak is this far below the loudest's, or below -60 dB.
_SILENT_SHARE, _SILENT_PEAK = 0.01, 0.001
# Decoding through a gap this long between segments is cheaper than seeking.
_GAP_S = 60.0
_FIRST_BLOCK = {b"fLaC": rb"fLaC[\0\x80]\0\0\x22", b"OggS": rb"OggS\0\x02\0{8}"}


def verify(path: str, sources: Sequence[Source], *, averaged: bool) -> None:
    """Raise BadAudio if the parts of a file that `sources` name are unfit for an engine.

    With `averaged`, its channels must also carry the same sound.
    """
    if _is_joined(path):
        raise BadAudio(
            "is several files joined end to end, and only the first would be heard. "
            "Join their audio instead, as with `sox a.wav b.wav joined.wav`"
        )
    channels = _Channels()
    for offset_s, duration_s in _stretches(sources):
        for block in audio.blocks(path, offset_s, duration_s):
            peak = max(block.max(), -block.min())
            if not np.isfinite(peak):
                raise BadAudio("holds samples that are not numbers (NaN or infinity)")
            if peak > MAX_SAMPLE:
                raise BadAudio(
                    f"holds floats at integer scale: a sample of {peak:,.0f}, where full scale "
                    "is 1. Divide them by the integers' range (32768 for 16 bits) and save it again"
                )
            if averaged and block.shape[1] > 1:
                channels.add(block)
    if (correlation := channels.least_correlation()) < MIN_CORRELATION:
        raise BadAudio(
            f"has channels that do not carry the same sound (correlation {correlation:.2f}). Give "
            "the dataset or its rows a `channel`, from 0, or say `channel: mean` to mix them"
        )


def _stretches(sources: Sequence[Source]) -> Iterator[tuple[float, float | None]]:
    """The offset and duration of each stretch that the sources cover. None reads to the end."""
    (start, end), *spans = sorted(
        (s.offset_s, s.offset_s + (s.duration_s or np.inf)) for s in sources
    )
    for next_start, next_end in spans:
        if next_start > end + _GAP_S:
            yield start, end - start
            start = next_start
        end = max(end, next_end)
    yield start, None if end == np.inf else end - start


def _is_joined(path: str) -> bool:
    """Whether a second WAV, FLAC or Ogg file follows the first, as `cat` leaves it."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:  # noqa: PTH123
        if content[:4] == b"RIFF":
            end = struct.unpack_from("<I", content, 4)[0] + 8
            return b"RIFF" in content[end : end + 5]
        start = _FIRST_BLOCK.get(content[:4])
        # The streams of one Ogg file all start in its first few hundred bytes.
        return bool(start and re.compile(start).search(content, 400))


class _Channels:
    """Running sums that give the correlation of a recording's channels."""

    def __init__(self) -> None:
        self.products = self.peaks = np.zeros(1)

    def add(self, block: np.ndarray) -> None:
        rows = np.array(block.T, np.float64, order="C")
        rows -= rows.mean(axis=1, keepdims=True)
        self.products = self.products + np.einsum("in,jn->ij", rows, rows)
        self.peaks = np.maximum(self.peaks, np.abs(rows).max(axis=1))

    def least_correlation(self) -> float:
        """Silent channels are left out, since mixing them in changes only the level."""
        heard = self.peaks > max(_SILENT_SHARE * self.peaks.max(), _SILENT_PEAK)
        if heard.sum() < 2:
            return 1.0
        products = self.products[np.ix_(heard, heard)]
        sizes = np.sqrt(products.diagonal())
        return float((products / np.outer(sizes, sizes)).min())
