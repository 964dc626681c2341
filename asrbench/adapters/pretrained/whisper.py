"""Whisper, which has a way of its own with long audio."""

from collections.abc import Collection
from typing import Any

from transformers.models.whisper.tokenization_whisper import LANGUAGES

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.keywords import whisper_prompt
from asrbench.adapters.pretrained.generative import Generative
from asrbench.adapters.pretrained.words import Token, Words
from asrbench.errors import InputError
from asrbench.transcript import Transcript, Word

WINDOW_S = 30
#: English-only checkpoints have one token fewer.
MULTILINGUAL_VOCABULARY = 51_865


class Whisper(Generative):
    name = "Whisper"
    takes_keywords = True

    def set_up(self) -> None:
        super().set_up()
        self._complete_generation_config()
        generation = self.model.generation_config
        self._multilingual = generation.is_multilingual
        self._codes = [t[2:-2] for t in generation.lang_to_id] if self._multilingual else ["en"]
        self.word_times = self.settings.word_times
        if self.word_times and not getattr(generation, "alignment_heads", None):
            raise InputError("options.word_times: its generation config has no `alignment_heads`")
        # Four tokens start the text: its own start, language, task and "no timestamps".
        self._room = self.model.config.max_target_positions - 4
        self._prompt = {}
        if self.settings.keywords:
            prompt = whisper_prompt(
                self.settings.keywords, lambda t: len(self.tokenizer.tokenize(t))
            )
            ids = self.tokenizer.get_prompt_ids(prompt, "pt")
            self._prompt = {"prompt_ids": ids.to(self.model.device)}
            self._room -= len(ids)

    def languages(self) -> Collection[str]:
        return self._codes

    @property
    def cut_s(self) -> float | None:
        return self.settings.window_s

    def groups(self, audio: list[Audio]) -> list[list[int]]:
        """Clips past 30 s are decoded apart, since that mode would change the others' text."""
        long = [self._is_long(clip) for clip in audio]
        return [[i for i, own in enumerate(long) if own == kind] for kind in sorted(set(long))]

    def features(self, audio: list[Audio], decoding: Decoding) -> Any:
        long = any(map(self._is_long, audio))
        return self.extractor(
            audio,
            sampling_rate=self.rate,
            return_tensors="pt",
            return_attention_mask=True,
            device=str(self.model.device),
            **({"truncation": False, "padding": "longest"} if long else {}),
        )

    def decode(self, audio: list[Audio], decoding: Decoding) -> list[Transcript]:
        found: dict[int, Transcript] = {}
        for chosen in self.groups(audio):
            long = self._is_long(audio[chosen[0]])
            rows = self._segments([audio[i] for i in chosen], decoding, long)
            for index, segments in zip(chosen, rows, strict=True):
                with self.adapter.stage("postprocess"):
                    ids = _ids(segments)
                    words = self._words(segments, audio[index]) if self.word_times else None
                    found[index] = Transcript(self.text(ids).strip(), words)
                if not long and self.is_cut_short(audio[index], ids, self._room):
                    found[index] = self.in_halves(audio[index], decoding)
        return [found[index] for index in range(len(audio))]

    def settle(self, window: Audio, decoding: Decoding) -> tuple[str, Audio]:
        """Fix the text of a full window but for its last segment, whose audio is kept."""
        (segments,) = self._segments([window], decoding, timestamps=True)
        cut = round(float(segments[-1]["start"]) * self.rate) if segments else 0
        if cut <= self.rate:
            return self.text(_ids(segments)).strip(), window[:0]
        return self.text(_ids(segments[:-1])).strip(), window[cut:]

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        settings = super().describe(decoding) | {
            "temperature_fallback": False,
            "max_length": self.model.generation_config.max_length,
        }
        if not self.settings.window_s:
            settings["long_form"] = "sequential windows with timestamps, past 30 s"
        return settings

    def _is_long(self, clip: Audio) -> bool:
        return len(clip) > WINDOW_S * self.rate

    def _segments(self, audio: list[Audio], decoding: Decoding, timestamps: bool) -> list[Any]:
        code = self.language(decoding)
        inputs = self.placed_features(audio, decoding)
        with self.adapter.stage("search"):
            return self.model.generate(
                **inputs,
                **self._prompt,
                **({"language": code, "task": "transcribe"} if self._multilingual else {}),
                do_sample=False,
                num_beams=decoding.beam_size,
                return_timestamps=timestamps,
                return_token_timestamps=self.word_times,
                return_segments=True,
            )["segments"]

    def _words(self, segments: list[Any], clip: Audio) -> list[Word]:
        """A token's time is that of its end, and so the next one's start."""
        tokens, start = [], 0.0
        for segment in segments:
            ends = segment["token_timestamps"].tolist()
            for token, end in zip(segment["tokens"].tolist(), ends, strict=True):
                end = min(max(start, end), len(clip) / self.rate)
                if token < self.tokenizer.eos_token_id:  # The rest are not text.
                    tokens.append(Token(token, start, end))
                start = end
        return Words(self.tokenizer).add(tokens).all()

    def _complete_generation_config(self) -> None:
        """Fill in what fine-tuned checkpoints often lack, and `generate` needs."""
        config, generation = self.model.config, self.model.generation_config
        ids = self.tokenizer.get_added_vocab()
        marks = [f"<|{code}|>" for code in LANGUAGES]
        needed = {
            "is_multilingual": config.vocab_size >= MULTILINGUAL_VOCABULARY,
            "no_timestamps_token_id": ids["<|notimestamps|>"],
            "max_initial_timestamp_index": 50,
        }
        if getattr(generation, "is_multilingual", needed["is_multilingual"]):
            needed["lang_to_id"] = {mark: ids[mark] for mark in marks if mark in ids}
            needed["task_to_id"] = {t: ids[f"<|{t}|>"] for t in ("transcribe", "translate")}
        for name, value in needed.items():
            if getattr(generation, name, None) is None:
                setattr(generation, name, value)
        # Training recipes save lower limits, which would cut the text.
        generation.max_length, generation.max_new_tokens = config.max_target_positions, None
        generation._from_model_config = False


def _ids(segments: list[Any]) -> list[int]:
    return [token for segment in segments for token in segment["tokens"].tolist()]
