"""How each family of encoder-decoder or speech LLM is asked for a transcript."""

import inspect
import math
import sys
from collections.abc import Collection
from importlib.util import find_spec
from typing import Any

import transformers

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pretrained.generative import Generative
from asrbench.data.languages import primary_language
from asrbench.errors import InputError, MissingExtra


class Moonshine(Generative):
    def most_tokens(self, seconds: float, decoding: Decoding) -> int:
        """It loops readily, so its makers allow English 6.5 tokens a second."""
        if primary_language(decoding.language) == "en":
            return math.ceil(6.5 * seconds) + 2
        return super().most_tokens(seconds, decoding)


class Requested(Generative):
    """Models whose processor builds the prompt, from arguments that each names in its own way."""

    window_s = 40

    def set_up(self) -> None:
        super().set_up()
        self._takes = inspect.signature(self.processor.apply_transcription_request).parameters
        self.takes_keywords = "keywords" in self._takes
        plainly = {"return_format": "transcription_only", "strip_prefix": True}
        known = inspect.signature(self.processor.decode).parameters
        self._plainly = {name: value for name, value in plainly.items() if name in known}

    def languages(self) -> Collection[str] | None:
        return _constant(self.processor, "LANGUAGE_CODE_TO_NAME")

    def request(self, decoding: Decoding) -> dict[str, Any]:
        code = self.language(decoding) if self.languages() else primary_language(decoding.language)
        offered = {"language": code, "source_language": code, "keywords": self.settings.keywords}
        return {name: value for name, value in offered.items() if value and name in self._takes}

    def inputs(self, audio: list[Audio], decoding: Decoding) -> Any:
        return self.processor.apply_transcription_request(audio, **self.request(decoding))

    def text(self, ids: list[int]) -> str:
        return self.processor.decode(ids, skip_special_tokens=True, **self._plainly)


class SpeechLlm(Requested):
    name = "speech LLM"
    auto_class = transformers.AutoModelForMultimodalLM


class Qwen3(SpeechLlm):
    window_s = 300

    def set_up(self) -> None:
        super().set_up()
        self.takes_keywords = True

    def request(self, decoding: Decoding) -> dict[str, Any]:
        return super().request(decoding) | {"prompt": ", ".join(self.settings.keywords) or None}


class Voxtral(SpeechLlm):
    window_s = 300

    def load_processor(self, source: str) -> Any:
        if not find_spec("mistral_common"):
            raise MissingExtra("mistral-common", "voxtral")
        return super().load_processor(source)

    def request(self, decoding: Decoding) -> dict[str, Any]:
        fixed = {"model_id": self.settings.model, "sampling_rate": self.rate, "format": "wav"}
        return super().request(decoding) | fixed


class Granite(Generative):
    name = "speech LLM"
    window_s = 40
    takes_keywords = True

    def set_up(self) -> None:
        super().set_up()
        if self.model.config.has_lora_adapter and not find_spec("peft"):
            raise InputError("this model's speech layers need peft. Run: pip install peft")
        self.tokenizer.padding_side = "left"
        asked = f"{self.processor.audio_token}can you transcribe the speech into a written format?"
        if self.settings.keywords:
            asked += f" Keywords: {', '.join(self.settings.keywords)}"
        self._prompt = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": asked}], tokenize=False, add_generation_prompt=True
        )

    def inputs(self, audio: list[Audio], decoding: Decoding) -> Any:
        return self.processor([self._prompt] * len(audio), audio, return_tensors="pt")


class Cohere(Generative):
    def set_up(self) -> None:
        super().set_up()
        self.window_s = self.extractor.max_audio_clip_s
        if (self.settings.window_s or 0) > self.window_s:
            raise InputError(f"options.window_s: this model takes {self.window_s:g} s at most")

    def languages(self) -> Collection[str] | None:
        return _constant(self.processor, "LANGUAGES")

    def inputs(self, audio: list[Audio], decoding: Decoding) -> Any:
        code = self.language(decoding)
        return self.processor(audio, language=code, sampling_rate=self.rate, return_tensors="pt")


def _constant(processor: Any, name: str) -> Any:
    """Processors list their languages in their module."""
    return getattr(sys.modules[type(processor).__module__], name, None)
