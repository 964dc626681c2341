"""Any OpenAI-compatible `/v1/audio/transcriptions`."""

from typing import Any, Literal

import httpx
from pydantic import Field

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import audio_file
from asrbench.adapters.remote.answers import text_of, timed_words
from asrbench.adapters.remote.base import RemoteOptions
from asrbench.adapters.remote.endpoint import form_fields
from asrbench.adapters.remote.upload import Request, Upload
from asrbench.data.languages import primary_language
from asrbench.transcript import Transcript


def language_hint(model: str, language: str) -> dict[str, Any]:
    """OpenAI's newer models take a list of ISO 639-1 codes, and every other model takes one."""
    code = primary_language(language)
    takes_list = model.startswith(("gpt-transcribe", "gpt-live-transcribe"))
    return {"languages": [code]} if takes_list else {"language": code}


class OpenAI(Upload):
    """Files to OpenAI, Groq, vLLM, speaches, whisper.cpp and other compatible servers."""

    class Options(RemoteOptions):
        schemes = ("https", "http")
        model: str
        word_times: bool = False
        upload_format: Literal["wav", "flac"] = "wav"
        params: dict[str, Any] = Field(default_factory=dict)

    default_url = "https://api.openai.com/v1"
    default_key_env = "OPENAI_API_KEY"

    def load(self) -> None:
        super().load()
        self.word_times = self.settings.word_times

    def request(self, clip: Audio, decoding: Decoding) -> Request:
        fields = {
            "model": self.settings.model,
            "response_format": "verbose_json" if self.word_times else "json",
            "timestamp_granularities": ["word"] if self.word_times else None,
            **language_hint(self.settings.model, decoding.language),
            **self.settings.params,
        }
        form: dict[str, list[str]] = {}
        for name, value in fields.items():
            key = f"{name.removesuffix('[]')}[]" if isinstance(value, list) else name
            form[key] = [text for _, text in form_fields({name: value})]
        kind = self.settings.upload_format
        file = (f"clip.{kind}", audio_file(clip, self.sample_rate, kind), f"audio/{kind}")
        multipart = httpx.Request("POST", "/", data=form, files={"file": file})
        target = self.endpoint.target("/v1", "/audio/transcriptions", {})
        return Request(target, multipart.headers["Content-Type"], multipart.read())

    def transcript(self, answer: dict[str, Any]) -> Transcript:
        text = text_of(answer["text"])
        if not self.word_times or answer.get("words") is None:
            return Transcript(text)
        return Transcript(text, timed_words(answer["words"]))
