"""Audio to text: whole batches, or live streams."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from threading import Lock, current_thread

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from asrbench.elastic.model import Model
from asrbench.elastic.streaming import EncoderStream, step_together
from asrbench.transcript import Transcript

Stage = Callable[[str], AbstractContextManager[object]]
Samples = NDArray[np.floating]

#: The masked pass is quadratic in length. Past this, streaming gives the same output for less.
MASKED_FRAMES = 1000


def _tensor(model: Model, samples: Samples) -> Tensor:
    like = model.like
    return torch.tensor(np.ascontiguousarray(samples), dtype=like.dtype, device=like.device)


@torch.inference_mode()
def encode(
    model: Model, audio: Sequence[Samples], chunk_ms: int | None, stage: Stage = nullcontext
) -> list[Tensor]:
    """Each clip's (frames, dim) of encoder output. A `chunk_ms` of None is full context."""
    clips = [_tensor(model, samples) for samples in audio]
    frames = [model.config.frames(len(clip)) for clip in clips]
    if not max(frames):
        return [model.like.new_zeros(0, model.shape.dim) for _ in audio]
    if chunk_ms is not None and max(frames) > MASKED_FRAMES:
        streams = [EncoderStream(model, chunk_ms) for _ in clips]
        with stage("features"):
            for stream, clip in zip(streams, clips, strict=True):
                stream.take(clip, last=True)
        with stage("forward"):
            return step_together(streams)
    with stage("features"):
        batch = pad_sequence(clips, batch_first=True)
        log_mels, _ = model.front_end.log_mels(model.front_end.pad(batch))
    with stage("forward"):
        encoded = model.encode(log_mels, torch.tensor(frames, device=batch.device), chunk_ms)
        return [row[:count] for row, count in zip(encoded, frames, strict=True)]


@torch.inference_mode()
def transcribe(
    model: Model,
    audio: Sequence[Samples],
    chunk_ms: int | None,
    beam_size: int = 1,
    stage: Stage = nullcontext,
) -> list[Transcript]:
    """Transcribe a batch of 16 kHz clips, with the result that streaming at `chunk_ms` gives."""
    if not len(audio):
        return []
    encoded = encode(model, audio, chunk_ms, stage)
    with stage("search"):
        beams = [model.new_beam(beam_size) for _ in audio]
        model.advance(beams, encoded)
    with stage("postprocess"):
        return [beam.transcript() for beam in beams]


class Batcher:
    """Merges the steps of one model's streams, which several threads feed, into batches.

    Nothing waits for a batch to fill: each turn runs every step that is waiting. Torch keeps a team
    of threads and a cache of kernels for each thread that calls it, so the turns of all but the
    batcher's maker are taken by one thread.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.turn = model, Lock()
        self.maker, self.runner = current_thread(), ThreadPoolExecutor(1)
        self.waiting: deque[tuple[Stream, Samples, bool, Future[None]]] = deque()

    def feed(self, stream: "Stream", samples: Samples, last: bool) -> None:
        done: Future[None] = Future()
        self.waiting.append((stream, samples, last, done))
        if current_thread() is self.maker:
            self._take_turn()
        else:
            self.runner.submit(self._take_turn)
        done.result()

    def _take_turn(self) -> None:
        with self.turn:
            if self.waiting:
                self._run([self.waiting.popleft() for _ in range(len(self.waiting))])

    def _run(self, batch: list[tuple["Stream", Samples, bool, Future[None]]]) -> None:
        streams, pieces, lasts, futures = zip(*batch, strict=True)
        try:
            _advance(self.model, streams, pieces, lasts)
        except BaseException as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future in futures:
                future.set_result(None)


class Stream:
    """One utterance, heard a piece at a time. Streams that share a `batcher` step together."""

    def __init__(
        self, model: Model, chunk_ms: int, beam_size: int = 1, batcher: Batcher | None = None
    ) -> None:
        self.model, self.batcher = model, batcher or Batcher(model)
        self.encoder = EncoderStream(model, chunk_ms)
        self.beam = model.new_beam(beam_size)

    def feed(self, samples: Samples) -> str:
        """Take 16 kHz samples, and return the whole text so far."""
        self.batcher.feed(self, samples, last=False)
        return self.beam.text()

    def finish(self) -> Transcript:
        self.batcher.feed(self, np.zeros(0), last=True)
        return self.beam.transcript()


def feed_together(streams: Sequence[Stream], pieces: Sequence[Samples]) -> list[str]:
    """Feed a piece to each of one model's streams, in one batched step. Returns their texts."""
    if streams:
        _advance(streams[0].model, streams, pieces, [False] * len(streams))
    return [stream.beam.text() for stream in streams]


@torch.inference_mode()
def _advance(
    model: Model, streams: Sequence[Stream], pieces: Sequence[Samples], lasts: Sequence[bool]
) -> None:
    for stream, piece, last in zip(streams, pieces, lasts, strict=True):
        stream.encoder.take(_tensor(model, piece), last)
    encoded = step_together([stream.encoder for stream in streams])
    model.advance([stream.beam for stream in streams], encoded)
