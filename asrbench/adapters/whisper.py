"""Whisper, through transformers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.pretrained import Pretrained, PretrainedOptions
from asrbench.data.languages import primary_language

WINDOW_S = 30


class Whisper(Pretrained):
    beams = True
    lookahead_ms = 0
    extra = "whisper"

    class Options(PretrainedOptions):
        model: str = "openai/whisper-tiny"

    def load(self) -> None:
        from transformers import WhisperForConditionalGeneration

        self.load_pretrained(WhisperForConditionalGeneration)
        # `generate` calls the encoder itself, so its time is marked from hooks.
        marks, encoder = ExitStack(), self.model.get_encoder()
        encoder.register_forward_pre_hook(lambda *_: _enter(marks, self.stage("forward")))
        encoder.register_forward_hook(lambda *_: marks.close(), always_call=True)

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[str]:
        """Clips past 30 s are decoded apart, since that mode would change the others' text."""
        texts = [""] * len(audio)
        for long in False, True:
            chosen = [i for i, clip in enumerate(audio) if self._is_long(clip) == long]
            if chosen:
                tokens = self._generate([audio[i] for i in chosen], decoding, long)
                for index, text in zip(chosen, self._texts(tokens), strict=True):
                    texts[index] = text
        return texts

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> str:
        settled, text, window = "", "", np.zeros(0, np.float32)
        for chunk in chunks:
            if len(window) and self._is_long(np.concatenate([window, chunk])):
                done, window = self._settle(window, decoding)
                settled = f"{settled} {done}".strip()
            window = np.concatenate([window, chunk])
            text = f"{settled} {self.transcribe([window], decoding)[0]}".strip()
            emit(text)
        return text

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        settings = super().describe(decoding) | {
            "num_beams": decoding.beam_size,
            "do_sample": False,
            "temperature_fallback": False,
            "length_penalty": self.model.generation_config.length_penalty or 1.0,
            "max_length": self.model.generation_config.max_length,
            "long_form": "sequential windows with timestamps, past 30 s",
        }
        if decoding.chunk_ms:
            method = "not a streaming model: re-decodes a growing window after each chunk"
            settings |= {"method": method, "context_ms": WINDOW_S * 1000}
        return settings

    def _is_long(self, clip: Audio) -> bool:
        return len(clip) > WINDOW_S * self.sample_rate

    def _generate(self, audio: list[Audio], decoding: Decoding, long: bool, **more: Any) -> Any:
        whole = {"truncation": False, "padding": "longest"} if long else {}
        with self.stage("features"):
            inputs = self.processor.feature_extractor(
                audio,
                sampling_rate=self.sample_rate,
                return_tensors="pt",
                return_attention_mask=True,
                device=self.device,
                **whole,
            ).to(self.device, self.model.dtype)
        if getattr(self.model.generation_config, "is_multilingual", False):
            more |= {"language": primary_language(decoding.language), "task": "transcribe"}
        with self.stage("search"):
            settings = {"num_beams": decoding.beam_size, "return_timestamps": long, **more}
            return self.model.generate(**inputs, do_sample=False, **settings)

    def _texts(self, tokens: Any) -> list[str]:
        with self.stage("postprocess"):
            texts = self.processor.batch_decode(tokens, skip_special_tokens=True)
            return [text.strip() for text in texts]

    def _settle(self, window: Audio, decoding: Decoding) -> tuple[str, Audio]:
        """Fix the text of a full window but for its last segment, whose audio is kept."""
        found = self._generate(
            [window], decoding, long=False, return_timestamps=True, return_segments=True
        )
        segments = found["segments"][0]
        cut = round(float(segments[-1]["start"]) * self.sample_rate) if segments else 0
        if cut > self.sample_rate:
            segments, window = segments[:-1], window[cut:]
        else:
            window = window[:0]
        return " ".join(self._texts([s["tokens"] for s in segments]) if segments else []), window


def _enter(marks: ExitStack, stage: Any) -> None:
    """A hook's result would replace the encoder's input."""
    marks.enter_context(stage)
