"""CTC models such as wav2vec2, through transformers, decoded greedily."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pretrained import Pretrained, PretrainedOptions
from asrbench.transcript import Transcript, Word

#: A shorter clip would be less than the convolutions' first window.
SHORTEST_S = 0.05


class Ctc(Pretrained):
    word_times = True
    extra = "ctc"

    class Options(PretrainedOptions):
        model: str = "facebook/wav2vec2-base-960h"

    def load(self) -> None:
        from transformers import AutoModelForCTC, Wav2Vec2CTCTokenizer

        self.load_pretrained(AutoModelForCTC)
        self._stride = getattr(self.model.config, "inputs_to_logits_ratio", 0)
        letters = isinstance(self.processor.tokenizer, Wav2Vec2CTCTokenizer)
        self.word_times = bool(letters and self._stride)

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        import torch

        shortest = math.ceil(SHORTEST_S * self.sample_rate)
        with torch.inference_mode():
            with self.stage("features"):
                clips = [
                    c if len(c) >= shortest else np.pad(c, (0, shortest - len(c))) for c in audio
                ]
                extractor = self.processor.feature_extractor
                # Asking for the mask keeps padding out of each clip's normalisation.
                inputs = extractor(
                    clips,
                    sampling_rate=self.sample_rate,
                    return_tensors="pt",
                    padding=True,
                    return_attention_mask=True,
                ).to(self.device, self.model.dtype)
                if not extractor.return_attention_mask:  # it was trained without one
                    del inputs["attention_mask"]
            with self.stage("forward"):
                logits = self.model(**inputs).logits
            with self.stage("search"):
                best = logits.argmax(-1).tolist()
        with self.stage("postprocess"):
            longest = max(map(len, clips))
            return [
                self._transcript(ids[: math.ceil(len(ids) * len(clip) / longest)])
                for ids, clip in zip(best, clips, strict=True)
            ]

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        return super().describe(decoding) | {"search": "greedy, no language model"}

    def _transcript(self, ids: list[int]) -> Transcript:
        # Not skip_special_tokens: dropping blanks before merging repeats loses doubled letters.
        if not self.word_times:
            return Transcript(self.processor.tokenizer.decode(ids))
        decoded = self.processor.tokenizer.decode(ids, output_word_offsets=True)
        frame_s = self._stride / self.sample_rate
        words = [
            Word(word["word"], word["start_offset"] * frame_s, word["end_offset"] * frame_s)
            for word in decoded.word_offsets
        ]
        return Transcript(decoded.text, words)
