"""CTC models, such as wav2vec2, MMS and Parakeet CTC, decoded greedily."""

import math
from collections.abc import Collection
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import transformers

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pretrained.buffered import Buffered, Search
from asrbench.adapters.pretrained.words import Token
from asrbench.errors import InputError
from asrbench.transcript import Transcript


class Ctc(Buffered):
    name = "CTC"
    auto_class = transformers.AutoModelForCTC

    def load_processor(self, source: str) -> Any:
        """Its two parts alone: a whole processor may bring a language model, and need kenlm."""
        revision = self.settings.revision
        return SimpleNamespace(
            tokenizer=transformers.AutoTokenizer.from_pretrained(source, revision=revision),
            feature_extractor=transformers.AutoFeatureExtractor.from_pretrained(
                source, revision=revision
            ),
        )

    def set_up(self) -> None:
        # Where there is a delimiter, skipping special tokens would drop it, and merge "ll" too.
        self._skip = not hasattr(self.tokenizer, "word_delimiter_token")
        self.spelling = {"group_tokens": False, "skip_special_tokens": self._skip}
        self.word_times = not hasattr(self.tokenizer, "phone_delimiter_token")
        self._adapted: str | None = None
        if self.languages() and self.settings.dtype == "int8":
            raise InputError("options.dtype: MMS cannot load a language's layers in int8")
        self.stride = self._stride()

    def languages(self) -> Collection[str] | None:
        """MMS has a vocabulary and a few layers for each language."""
        return self.tokenizer.vocab if getattr(self.tokenizer, "target_lang", None) else None

    def language(self, decoding: Decoding) -> str:
        code = super().language(decoding)
        if self.languages() and code != self._adapted:
            self.tokenizer.set_target_lang(code)
            if getattr(self.model.config, "adapter_attn_dim", None):
                self.model.load_adapter(code, revision=self.settings.revision)
            self._adapted = code
        return code

    def decode(self, audio: list[Audio], decoding: Decoding) -> list[Transcript]:
        self.language(decoding)
        labels = self._labels(audio)
        with self.adapter.stage("search"):
            tokens = [self.search()(ids, 0) for ids in labels]
        with self.adapter.stage("postprocess"):
            return [
                Transcript(
                    self.tokenizer.decode([t.id for t in own], **self.spelling).strip(),
                    self.words().add(own).all() if self.word_times else None,
                )
                for own in tokens
            ]

    def frames(self, window: Audio, decoding: Decoding) -> list[int]:
        return self._labels([window])[0]

    def search(self) -> Search:
        blank = previous = self.tokenizer.pad_token_id

        def collapse(ids: list[int], frame: int) -> list[Token]:
            nonlocal previous
            tokens = []
            for label, run in groupby(ids):
                count = len(list(run))
                if label not in (blank, previous):
                    tokens.append(self.token(label, frame, count))
                previous, frame = label, frame + count
            return tokens

        return collapse

    def features(self, audio: list[Audio], decoding: Decoding) -> Any:
        # Asking for the mask keeps padding out of each clip's normalisation.
        inputs = self.extractor(
            self.padded(audio),
            sampling_rate=self.rate,
            return_tensors="pt",
            padding=True,
            return_attention_mask=True,
        )
        if not self.extractor.return_attention_mask:  # it was trained without one
            del inputs["attention_mask"]
        return inputs

    def _labels(self, audio: list[Audio]) -> list[list[int]]:
        """The best label of each frame."""
        inputs = self.placed_features(audio, Decoding())
        if hasattr(self.model, "generate"):  # It takes the best labels, and blanks the padding's.
            with self.adapter.stage("forward"):
                return self.model.generate(**inputs).tolist()
        with self.adapter.stage("forward"):
            logits = self.model(**inputs).logits
        with self.adapter.stage("search"):
            clips = self.padded(audio)
            longest = max(map(len, clips))
            return [
                ids[: math.ceil(len(ids) * len(clip) / longest)]
                for ids, clip in zip(logits.argmax(-1).tolist(), clips, strict=True)
            ]

    def _stride(self) -> int:
        config = self.model.config
        if self.model.main_input_name == "input_values" and hasattr(config, "conv_stride"):
            return int(config.inputs_to_logits_ratio)
        if config.model_type == "parakeet_ctc":
            return int(config.encoder_config.subsampling_factor * self.extractor.hop_length)
        with torch.inference_mode():  # Other configs do not tell, so count the frames of 2 s.
            short, long = (len(self._labels([np.zeros(s * self.rate, "f")])[0]) for s in (2, 4))
        return round(200 / (long - short)) * self.rate // 100
