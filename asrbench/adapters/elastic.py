"""The elastic streaming transducer and its baselines: packaged checkpoints, or the user's own."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from asrbench.adapters.base import Adapter, Audio, Decoding, Emit
from asrbench.adapters.local import known_language
from asrbench.elastic.config import ParakeetConfig, Precision
from asrbench.elastic.packaged import PACKAGED, find_checkpoint
from asrbench.stages import ADAPTER_STAGES
from asrbench.transcript import Transcript

SMALL_VOCABULARY = (
    "The small elastic models know only the words of AN4 and of the synthetic queries, and are "
    "on their home ground there, so their WER says nothing against a general engine."
)
TUNED_ON_ENGLISH = (
    "The `parakeet` checkpoint is NVIDIA's parakeet-tdt-0.6b-v3 (CC BY 4.0), adapted to stream on "
    "read English from the training sets of LibriSpeech and Common Voice. Its other languages "
    "were not adapted, and are much less accurate than the base model's."
)


class Elastic(Adapter):
    """A streaming Conformer transducer whose one checkpoint serves any chunk width."""

    class Options(BaseModel):
        model_config = ConfigDict(extra="forbid")

        #: A packaged checkpoint's name, or the path of a checkpoint or of its training folder.
        checkpoint: str = "elastic"
        #: The chunk width outside streaming. The default is the widest that was trained.
        offline_chunk_ms: PositiveInt | None = None
        #: The precision of a Parakeet's matrix products: by default int8 on x86, or else float32.
        dtype: Precision = "auto"
        #: False runs a Parakeet checkpoint's base model, which hears whole clips and cannot stream.
        adapted: bool = True

        @model_validator(mode="after")
        def check_width(self) -> Self:
            if self.offline_chunk_ms and not self.adapted:
                raise ValueError("the base model hears whole clips, so it has no offline_chunk_ms")
            return self

    stages = ADAPTER_STAGES
    beams = True
    batches = True
    word_times = True
    concurrency: Literal["batched"] | None = "batched"
    requires = ("torch", "torchaudio", "safetensors")
    preload = ("asrbench.elastic.checkpoint", "asrbench.elastic.recognizer")
    extra = "elastic"
    tested = "the packaged checkpoints"

    def load(self) -> None:
        import torch

        from asrbench.elastic import checkpoint, recognizer

        if self.threads:
            torch.set_num_threads(self.threads)
        self.path = find_checkpoint(self.settings.checkpoint, self.base_dir)
        self.model = checkpoint.load(
            self.path, self.device, self.settings.dtype, self.settings.adapted
        )[0]
        self.batcher = recognizer.Batcher(self.model)
        self.revision = hashlib.sha256(self.path.read_bytes()).hexdigest()[:12]
        self.recognizer = recognizer
        self.offline_ms = self.settings.offline_chunk_ms or self.model.config.offline_chunk_ms
        self.lookahead_ms = self.model.config.lookahead_ms if self.settings.adapted else None
        self.pretrained = isinstance(self.model.config, ParakeetConfig)
        if not self.settings.adapted:
            self.streams = self.batches = False
            self.concurrency = None
        elif self.path.parent == PACKAGED:
            self.notes = (TUNED_ON_ENGLISH if self.pretrained else SMALL_VOCABULARY,)

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        how = self.offline_ms, decoding.beam_size, self.stage
        batches = [audio] if self.batches else [[clip] for clip in audio]
        return [t for batch in batches for t in self.recognizer.transcribe(self.model, batch, *how)]

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> Transcript:
        chunk_ms = decoding.chunk_ms or self.model.config.chunk_ms[0]
        stream = self.recognizer.Stream(self.model, chunk_ms, decoding.beam_size, self.batcher)
        for chunk in chunks:
            emit(stream.feed(chunk))
        return stream.finish()

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        if self.path.parent == PACKAGED and not self.pretrained:
            known_language(f"the checkpoint {self.path.stem}", decoding, ["en"])
        config = self.model.config
        low, high = config.chunk_ms
        settings = {
            "model": self.settings.checkpoint,
            "revision": self.revision,
            "search": "greedy" if decoding.beam_size == 1 else "beam",
            **self.model.describe(),
            "trained_chunk_ms": [low, high] if config.full_context < 1 else "full context only",
        }
        if not self.settings.adapted:
            settings |= {"model": settings["base"], "revision": settings["base_revision"]}
        if decoding.beam_size > 1:
            from asrbench.elastic.beam import MARGIN

            settings["beam_margin"] = MARGIN
        if decoding.chunk_ms is None:
            return settings | {"offline_chunk_ms": self.offline_ms or "full context"}
        frames, rest = divmod(decoding.chunk_ms, config.frame_ms)
        width = max(frames, 1) * config.frame_ms
        method = "incremental"
        if frames and rest:
            method += f", in steps of {width} or {width + config.frame_ms} ms"
        return settings | {
            "method": method,
            "effective_chunk_ms": width,
            "lookahead_ms": config.lookahead_ms,
            "context_ms": config.left_frames * config.frame_ms,
        }

    def files(self) -> list[Path]:
        return [self.path, *self.model.files()]
