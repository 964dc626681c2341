"""SpeechBrain's CTC, encoder-decoder and streaming transducer models."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from pydantic import PositiveInt

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.local import CardOptions, LocalModel
from asrbench.adapters.pieces import at_least, steps
from asrbench.errors import InputError
from asrbench.stages import ADAPTER_STAGES


class SpeechBrain(LocalModel):
    """A SpeechBrain model. One that was trained with dynamic chunks streams at any width."""

    class Options(CardOptions):
        #: The past audio that a stream attends to, rounded up to whole chunks.
        context_ms: PositiveInt = 2560

    requires = ("speechbrain", "torch", "torchaudio")
    preload = ("speechbrain.inference.interfaces",)
    extra = "speechbrain"
    stages = ADAPTER_STAGES
    beams = True
    batches = True
    tested = "the library, with tiny random models"

    def load(self) -> None:
        import torch
        from speechbrain.inference.interfaces import pretrained_from_hparams

        if self.threads:
            torch.set_num_threads(self.threads)
        self.locate(lambda name: self.snapshot(name, "*"))
        if not (self.path / "hyperparams.yaml").is_file():
            raise self.wrong_model("a SpeechBrain model")
        self._model = model = pretrained_from_hparams(self._interface, str(self.path))
        self.sample_rate = model.audio_normalizer.sample_rate
        self.languages = self.stated_languages()
        if self.streams:
            self._front = model.hparams.fea_streaming_extractor.eval()
            self.lookahead_ms = 1000 * self._front.get_required_padding() / self.sample_rate
            [self._searcher] = model.hparams.decoding_function.args
        else:
            self._searcher = getattr(model, "decoding_function", None) or model.mods.decoder
            self.mark("forward", model, "encode_batch")
        self._transducer = hasattr(self._searcher, "transducer_greedy_decode")
        self._shipped_beam = getattr(self._searcher, "beam_size", None)
        self.beams = self._shipped_beam is not None
        # The library's own batch would have a transducer decode the padding too.
        self.batches = self.streams or not self._transducer
        if features := getattr(model.hparams, "compute_features", None):
            self.mark("features", features, "forward")

    def _interface(self, modules: dict[str, Any], hparams: dict[str, Any]) -> Any:
        """The model in the first of the library's interfaces whose needs it meets."""
        from speechbrain.inference import ASR

        for kind in ASR.StreamingASR, ASR.EncoderASR, ASR.EncoderDecoderASR:
            if {*kind.HPARAMS_NEEDED} <= {*hparams} and {*kind.MODULES_NEEDED} <= {*modules}:
                self.streams = kind is ASR.StreamingASR
                device = "cuda:0" if self.device == "cuda" else self.device
                return kind(modules, hparams, {"device": device})
        raise InputError(
            f"options.model: {self.settings.model} is no CTC, encoder-decoder or streaming "
            "recogniser. For Whisper or a speech LLM, use the adapter transformers."
        )

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[str]:
        import torch

        self.language(decoding)
        searcher = self._searcher
        if self.beams:
            searcher.beam_size = decoding.beam_size
        if self._transducer:
            greedy, beam = searcher.transducer_greedy_decode, searcher.transducer_beam_search_decode
            searcher.searcher = beam if decoding.beam_size > 1 else greedy
        with torch.no_grad():
            batches = [audio] if self.batches else [[clip] for clip in audio]
            return [text for batch in batches for text in self._batch(batch)]

    def _batch(self, audio: Sequence[Audio]) -> list[str]:
        import torch

        model = self._model
        with self.stage("features"):
            sizes = [max(len(clip), self.sample_rate // 5) for clip in audio]
            padded = np.stack([at_least(clip, max(sizes)) for clip in audio])
            samples = torch.from_numpy(padded).to(model.device)
            shares = torch.tensor(sizes, device=model.device) / max(sizes)
        if not self.streams:
            with self.stage("search"):
                texts, _ = model.transcribe_batch(samples, shares)
            with self.stage("postprocess"):
                return [text.strip() for text in texts]
        with self.stage("forward"):
            features = self._front.module(samples, lengths=shares)
            encoded = model.mods.proj_enc(model.mods.enc(features, shares))
        with self.stage("search"):
            frames = (shares * encoded.shape[1]).round().int().tolist()
            found = [self._searcher(encoded[i : i + 1, :n])[0][0] for i, n in enumerate(frames)]
        with self.stage("postprocess"):
            return [model.hparams.tokenizer.decode_ids(tokens).strip() for tokens in found]

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> str:
        import torch

        self.language(decoding)
        config = self._chunking(decoding)
        context = self._model.make_streaming_context(config)
        size = self._model.get_chunk_size_frames(config)
        tail = [np.zeros(size, np.float32)] * self._front.get_recommended_final_chunk_count(size)
        hparams, tokens, text = self._model.hparams, [], ""
        # Not `transcribe_chunk`, whose way of joining tokens sentencepiece 0.2.3 refuses.
        for step in chain(steps(chunks, size), tail):
            with torch.no_grad():
                encoded = self._model.encode_chunk(context, torch.from_numpy(step)[None])
                [new] = hparams.decoding_function(encoded, context.decoder_context)
            if new:
                tokens += new
                text = hparams.tokenizer.decode_ids(tokens).strip()
            emit(text)
        return text

    @property
    def _frame_ms(self) -> float:
        return 1000 * self._front.properties.stride / self.sample_rate

    def _chunking(self, decoding: Decoding) -> Any:
        from speechbrain.utils.dynamic_chunk_training import DynChunkTrainConfig

        if decoding.beam_size > 1:
            raise InputError("SpeechBrain streams only greedily. Remove `beam_size`.")
        frames = max(int((decoding.chunk_ms or 0) // self._frame_ms), 1)
        left = math.ceil(self.settings.context_ms / (frames * self._frame_ms))
        return DynChunkTrainConfig(frames, left)

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        settings = super().describe(decoding) | {
            "dtype": "float32",
            "interface": type(self._model).__name__,
            "beam_size_as_shipped": self._shipped_beam,
            "long_form": "whole",
        }
        if decoding.chunk_ms is None or not self.streams:
            return settings
        config = self._chunking(decoding)
        width = config.chunk_size * self._frame_ms
        return settings | {
            "method": "incremental, with dynamic chunks",
            "effective_chunk_ms": width,
            "lookahead_ms": self.lookahead_ms,
            "context_ms": config.left_context_size * width,
        }
