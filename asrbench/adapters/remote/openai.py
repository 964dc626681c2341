"""Any OpenAI-compatible `/v1/audio/transcriptions`."""

from typing import Any, Literal

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import text_of, timed_words, whole_words
from asrbench.adapters.remote.base import Keywords, RemoteOptions
from asrbench.adapters.remote.upload import Request, Upload
from asrbench.data.languages import primary_language
from asrbench.transcript import Transcript, Word


def hints(model: str, language: str, keywords: list[str]) -> dict[str, Any]:
    """OpenAI's newer models take lists. Every other takes one ISO 639-1 code, and a prompt."""
    code = primary_language(language)
    if model.startswith(("gpt-transcribe", "gpt-live-transcribe")):
        return {"languages": [code], "keywords": keywords or None}
    return {"language": code, "prompt": ", ".join(keywords) or None}


class OpenAI(Upload):
    """Files to OpenAI, Groq, vLLM, speaches, whisper.cpp and other compatible servers."""

    class Options(RemoteOptions):
        schemes = ("https", "http")
        model: str
        word_times: bool = False
        upload_format: Literal["wav", "flac"] = "wav"
        keywords: Keywords = []
        params: dict[str, Any] = {}

    default_url = "https://api.openai.com/v1"
    default_key_env = "OPENAI_API_KEY"
    tested = "transformers serve, and a loopback server with its SDK"

    def load(self) -> None:
        super().load()
        self.word_times = self.settings.word_times

    def request(self, clip: Audio, decoding: Decoding) -> Request:
        fields = {
            "model": self.settings.model,
            "response_format": "verbose_json" if self.word_times else "json",
            "timestamp_granularities": ["word"] if self.word_times else None,
            **hints(self.settings.model, decoding.language, self.settings.keywords),
            **self.settings.params,
        }
        form = {
            f"{name.removesuffix('[]')}[]" if isinstance(value, list) else name: value
            for name, value in fields.items()
        }
        target = self.endpoint.target("/v1", "/audio/transcriptions", {})
        return self.form(target, form, "file", clip, self.settings.upload_format)

    def transcript(self, answer: dict[str, Any]) -> Transcript:
        return Transcript(_unwrapped(answer["text"]), _words(answer) if self.word_times else None)


def _unwrapped(text: str) -> str:
    """whisper.cpp breaks lines between tokens, even inside a word, and keeps their own spaces."""
    keeps_spaces = text.startswith(" ") or "\n " in text
    return text_of(text.replace("\n", "") if keeps_spaces else text)


def _words(answer: dict[str, Any]) -> list[Word] | None:
    if answer.get("words") is not None:
        return timed_words(answer["words"])
    # whisper.cpp has sub-word tokens, inside its segments.
    tokens = [token for part in answer.get("segments") or () for token in part.get("words") or ()]
    timed = [Word(t["word"], t["start"], t["end"]) for t in tokens if "end" in t]
    return whole_words(timed) or None
