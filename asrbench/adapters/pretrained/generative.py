"""Models that write text a token at a time: encoder-decoders and speech LLMs."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import transformers

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.pieces import in_windows, windows
from asrbench.adapters.pretrained.family import Family
from asrbench.transcript import Transcript

#: More than speech takes, even in a script that is spelt in bytes. It ends a model that loops.
TOKENS_PER_S = 30
#: Text that ends with this many tokens which it has already had is a loop.
LOOP_TOKENS = 8
#: Clips are not halved below this, since no speech so short fills a decoder.
SHORTEST_HALVED_S = 8


class Generative(Family):
    """An encoder-decoder that takes audio and no prompt. Subclasses add theirs."""

    name = "encoder-decoder"
    auto_class: Any = transformers.AutoModelForSpeechSeq2Seq
    beams = True

    def set_up(self) -> None:
        self.mark_encoder()
        ends = self.model.generation_config.eos_token_id
        self.ends = set(ends) if isinstance(ends, list) else {ends}

    def inputs(self, audio: list[Audio], decoding: Decoding) -> Any:
        return self.processor(
            audio=audio,
            sampling_rate=self.rate,
            return_tensors="pt",
            padding=True,
            return_attention_mask=True,
        )

    def text(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True)

    def most_tokens(self, seconds: float, decoding: Decoding) -> int:
        return math.ceil(TOKENS_PER_S * seconds) + 16

    def features(self, audio: list[Audio], decoding: Decoding) -> Any:
        inputs = self.inputs(self.padded(audio), decoding)
        inputs.pop("audio_chunk_index", None)  # No clip is long enough for it to be split.
        return inputs

    def decode(self, audio: list[Audio], decoding: Decoding) -> list[Transcript]:
        inputs = self.placed_features(audio, decoding)
        prompt = inputs.get("decoder_input_ids", inputs.get("input_ids"))
        config = self.model.config.get_text_config(decoder=True)
        positions = getattr(config, "max_target_positions", None) or (
            getattr(config, "max_position_embeddings", math.inf)
        )
        room = positions - (1 if prompt is None else prompt.shape[1] + 1)
        limits = [min(self.most_tokens(len(c) / self.rate, decoding), room) for c in audio]
        with self.adapter.stage("search"):
            rows = self.model.generate(
                **inputs, do_sample=False, num_beams=decoding.beam_size, max_new_tokens=max(limits)
            ).tolist()
        with self.adapter.stage("postprocess"):
            start = 1 if prompt is None else prompt.shape[1]
            if prompt is not None and rows[0][:start] != prompt[0].tolist():
                start += 1  # `generate` put its start token before the prompt.
            written = [self._ended(r[start:][:most]) for r, most in zip(rows, limits, strict=True)]
            found = [Transcript(self.text(ids).strip()) for ids in written]
        return [
            self.in_halves(clip, decoding) if self.is_cut_short(clip, ids, most) else transcript
            for clip, ids, most, transcript in zip(audio, written, limits, found, strict=True)
        ]

    def is_cut_short(self, clip: Audio, ids: list[int], most: float) -> bool:
        """Whether the limit on tokens ended text that was still going somewhere."""
        if len(ids) < most or len(clip) < SHORTEST_HALVED_S * self.rate:
            return False
        last = ids[-LOOP_TOKENS:]
        return all(ids[at : at + LOOP_TOKENS] != last for at in range(len(ids) - LOOP_TOKENS))

    def in_halves(self, clip: Audio, decoding: Decoding) -> Transcript:
        window_s = 0.7 * len(clip) / self.rate
        return in_windows(lambda half: self.decode(half, decoding), [clip], self.rate, window_s)[0]

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> Transcript:
        settled, text, window = "", "", np.zeros(0, np.float32)
        for chunk in chunks:
            if len(window) and len(window) + len(chunk) > self._stream_window_s() * self.rate:
                done, window = self.settle(window, decoding)
                settled = f"{settled} {done}".strip()
            window = np.concatenate([window, chunk])
            text = f"{settled} {self.transcribe([window], decoding)[0].text}".strip()
            emit(text)
        return Transcript(text)

    def settle(self, window: Audio, decoding: Decoding) -> tuple[str, Audio]:
        """Fix the text of most of a full window, and return it with the audio that is left."""
        done = next(windows(window, self.rate, max(0.9 * len(window) / self.rate, 1)))
        return self.transcribe([done], decoding)[0].text, window[len(done) :]

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        settings = super().describe(decoding) | {
            "num_beams": decoding.beam_size,
            "do_sample": False,
            "length_penalty": self.model.generation_config.length_penalty or 1.0,
        }
        if decoding.chunk_ms:
            settings |= {
                "method": "not a streaming model: re-decodes a growing window after each chunk",
                "context_ms": self._stream_window_s() * 1000,
                "lookahead_ms": 0,
            }
        return settings

    def _stream_window_s(self) -> float:
        return min(self.window_s, 30)

    def _ended(self, ids: list[int]) -> list[int]:
        return ids[: next((at for at, token in enumerate(ids) if token in self.ends), None)]
