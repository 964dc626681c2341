"""Audio to text: whole batches, or one live stream."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from asrbench.elastic.model import Transducer
from asrbench.elastic.search import Beam, advance
from asrbench.elastic.streaming import EncoderStream
from asrbench.transcript import Transcript

Stage = Callable[[str], AbstractContextManager[object]]

#: The masked pass is quadratic in length. Past this, streaming gives the same output for less.
MASKED_FRAMES = 1000


def _tensor(model: Transducer, samples: NDArray[np.floating]) -> Tensor:
    like = model.output.weight
    return torch.tensor(np.ascontiguousarray(samples), dtype=like.dtype, device=like.device)


@torch.inference_mode()
def encode(
    model: Transducer,
    audio: Sequence[NDArray[np.floating]],
    chunk_ms: int | None,
    stage: Stage = nullcontext,
) -> list[Tensor]:
    """Each clip's (frames, dim) of encoder output. A `chunk_ms` of None is full context."""
    with stage("features"):
        frames = [model.config.frames(len(samples)) for samples in audio]
        batch = pad_sequence([_tensor(model, samples) for samples in audio], batch_first=True)
        if not max(frames):
            return [batch.new_zeros(0, model.config.dim) for _ in audio]
        log_mels = model.front_end.log_mels(model.front_end.pad(batch))
    with stage("forward"):
        if chunk_ms is not None and max(frames) > MASKED_FRAMES:
            padding = [(max(frames) - count) * model.config.stride for count in frames]
            return [
                EncoderStream(model, chunk_ms).encode(
                    mels[None, : len(mels) - cut] if count else None, last=True
                )
                for mels, count, cut in zip(log_mels, frames, padding, strict=True)
            ]
        encoded = model.encode(log_mels, torch.tensor(frames, device=batch.device), chunk_ms)
        return [row[:count] for row, count in zip(encoded, frames, strict=True)]


@torch.inference_mode()
def transcribe(
    model: Transducer,
    audio: Sequence[NDArray[np.floating]],
    chunk_ms: int | None,
    beam_size: int = 1,
    stage: Stage = nullcontext,
) -> list[Transcript]:
    """Transcribe a batch of 16 kHz clips, with the result that streaming at `chunk_ms` gives."""
    if not len(audio):
        return []
    encoded = encode(model, audio, chunk_ms, stage)
    with stage("search"):
        beams = [Beam(model, beam_size) for _ in audio]
        advance(model, beams, encoded)
    with stage("postprocess"):
        return [beam.transcript() for beam in beams]


class Stream:
    """One utterance, heard a piece at a time."""

    def __init__(self, model: Transducer, chunk_ms: int, beam_size: int = 1) -> None:
        self.model = model
        self.encoder = EncoderStream(model, chunk_ms)
        self.beam = Beam(model, beam_size)

    def feed(self, samples: NDArray[np.floating]) -> str:
        """Take 16 kHz samples, and return the whole text so far."""
        self._advance(samples, last=False)
        return self.beam.text()

    def finish(self) -> Transcript:
        self._advance(np.zeros(0), last=True)
        return self.beam.transcript()

    @torch.inference_mode()
    def _advance(self, samples: NDArray[np.floating], last: bool) -> None:
        advance(self.model, [self.beam], [self.encoder.feed(_tensor(self.model, samples), last)])
