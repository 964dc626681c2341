"""What libsndfile cannot read, through FFmpeg: M4A, WebM, and files that state no length."""

from collections.abc import Iterator

import av
import numpy as np

from asrbench.data.headers import AudioInfo, BadAudio, tag_bytes, to_frames

# Lossy decoders need a run-up after a seek before their output is right.
_RUN_UP_S = 1.0
# Containers count an encoder's padding in their duration, and decoders drop it.
_PADDING_S = 0.2
# Playlists are formats too, and would have FFmpeg open whatever they name.
_OPTIONS = {"format_whitelist": "mov,matroska,mp3,aac,ogg,flac,wav,amr,asf,caf,aiff,ac3,wv"}


def measure(path: str) -> AudioInfo:
    frames = rate = channels = 0
    for _, block, rate in _blocks(path, 0.0):  # noqa: B007
        frames += len(block)
        channels = block.shape[1]
    if not frames:
        raise BadAudio("holds no audio")
    return AudioInfo(frames, rate, channels)


def read(path: str, offset_s: float, duration_s: float | None) -> tuple[np.ndarray, int]:
    """Samples as (frames, channels), and their rate."""
    parts, rates = zip(*segment(path, offset_s, duration_s), strict=True)
    return np.concatenate(parts), rates[0]


def segment(
    path: str, offset_s: float, duration_s: float | None
) -> Iterator[tuple[np.ndarray, int]]:
    """A stretch of a file, a block at a time, each with its rate."""
    frames = 0
    for at, block, rate in _blocks(path, offset_s):
        start = to_frames(offset_s, rate) - at
        stop = None if duration_s is None else start + to_frames(duration_s, rate)
        if len(part := block[max(start, 0) : stop]):
            frames += len(part)
            yield part, rate
        if stop is not None and stop <= len(block):
            break
    if not frames:
        raise BadAudio(f"holds no audio after {offset_s:g} s")
    if duration_s is not None and frames / rate < duration_s - _PADDING_S:
        raise BadAudio(f"is truncated: it ends before {offset_s + duration_s:g} s")


def _blocks(path: str, from_s: float) -> Iterator[tuple[int, np.ndarray, int]]:
    """(first frame, samples, rate) from a little before `from_s`. At the end, checks the length."""
    try:
        with av.open(f"file:{path}", options=_OPTIONS, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise BadAudio("has no audio track")
            stream = container.streams.audio[0]
            frames = _frames(container, stream)
            at, rate, origin_s = 0, 1, None
            if from_s > _RUN_UP_S and (first := next(frames, None)) and stream.time_base:
                origin_s = first.time or 0.0
                container.seek(
                    int((origin_s + from_s - _RUN_UP_S) / stream.time_base), stream=stream
                )
                frames = _frames(container, stream)
            to_float = av.AudioResampler(format="flt")
            # Each block is held back until it is known not to be the last.
            block: np.ndarray = np.empty((0, 1), np.float32)
            for frame in frames:
                if len(block) and (frame.sample_rate, frame.layout.nb_channels) != (
                    rate,
                    block.shape[1],
                ):
                    raise BadAudio(f"changes its rate or its channels after {at / rate:.1f} s")
                rate = frame.sample_rate
                if origin_s is not None:
                    at, origin_s = to_frames((frame.time or 0.0) - origin_s, rate), None
                for converted in to_float.resample(frame):
                    if len(block):
                        yield at, block, rate
                    at += len(block)
                    block = converted.to_ndarray().reshape(converted.samples, -1)
            held_s, promised_s = (at + len(block)) / rate, _promised_s(container, stream)
            if held_s < promised_s - _PADDING_S:
                raise BadAudio(f"is truncated: {held_s:.2f} s of {promised_s:.2f} s can be read")
            if "mov" in container.format.name and at / rate < promised_s:
                block = block[: to_frames(promised_s, rate) - at]  # AAC pads its last frame
            yield at, block, rate
    except (av.FFmpegError, ValueError):
        raise BadAudio("cannot be decoded: it is damaged, truncated or not audio") from None


def _frames(
    container: av.container.InputContainer, stream: av.AudioStream
) -> Iterator[av.AudioFrame]:
    """Decoded frames. FFmpeg gives time to the tags between joined MP3s, so they are silence."""
    if container.format.name != "mp3":
        yield from container.decode(stream)
        return
    tags_end, last = 0, None
    for packet in container.demux(stream):
        position = packet.pos or 0
        if position >= tags_end and (size := _tag_size(bytes(packet))):
            tags_end = position + size
        if not packet.size or position >= tags_end:
            for last in packet.decode():
                yield last
        elif last and (samples := round((packet.duration or 0) * packet.time_base * last.rate)):
            zeros = np.zeros((last.layout.nb_channels, samples), np.float32)
            silence = av.AudioFrame.from_ndarray(zeros, "fltp", last.layout.name)
            silence.rate, silence.pts, silence.time_base = last.rate, packet.pts, packet.time_base
            yield silence


def _tag_size(content: bytes) -> int:
    is_other_tag = content.startswith((b"APETAGEX", b"LYRICSBEGIN")) or not any(content)
    return len(content) if is_other_tag else tag_bytes(content)


def _promised_s(container: av.container.InputContainer, stream: av.AudioStream) -> float:
    """The length that the file states. For other formats FFmpeg only estimates one."""
    if "mov" in container.format.name and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if "matroska" in container.format.name and len(container.streams) == 1:
        return ((container.duration or 0) - max(container.start_time or 0, 0)) / av.time_base
    return 0.0
