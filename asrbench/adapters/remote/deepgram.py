"""Deepgram's `/v1/listen`, for files and live audio."""

from typing import Any, Literal

from pydantic import NonNegativeInt, field_validator

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import audio_file
from asrbench.adapters.remote.answers import parse, server_error, text_of, timed_words
from asrbench.adapters.remote.base import Keywords, RemoteOptions
from asrbench.adapters.remote.live import UploadAndLive
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.adapters.remote.upload import Request
from asrbench.adapters.remote.websocket import WebSocket
from asrbench.data.languages import language_tag, primary_language
from asrbench.transcript import Transcript

# It refuses a region that it does not list, such as fr-FR.
_REGIONAL = """
de-CH en-AU en-GB en-IN en-NZ en-US es-419 fr-CA nl-BE pt-BR pt-PT zh-CN zh-HK zh-Hans zh-Hant zh-TW
"""
_OWN_NAMES = {"yue": "zh-HK", "nb": "no", "fil": "tl"}


class Deepgram(UploadAndLive):
    """Files and live streams to Deepgram."""

    class Options(RemoteOptions):
        model: str = "nova-3"
        #: The silence that ends an utterance, or false for no endpoints.
        endpointing_ms: Literal[False] | NonNegativeInt = 10
        upload_format: Literal["wav", "flac"] = "wav"
        keywords: Keywords = []
        params: dict[str, Any] = {}

        @field_validator("model")
        @classmethod
        def _not_flux(cls, model: str) -> str:
            if model.startswith("flux"):
                raise ValueError("Flux has a protocol of its own: use the adapter deepgram-flux")
            return model

    default_url = "https://api.deepgram.com/v1"
    default_key_env = "DEEPGRAM_API_KEY"
    key_prefix = "Token "
    word_times = True

    def request(self, clip: Audio, decoding: Decoding) -> Request:
        kind = self.settings.upload_format
        body = audio_file(clip, self.sample_rate, kind)
        return Request(self._target(decoding), f"audio/{kind}", body)

    def transcript(self, answer: dict[str, Any]) -> Transcript:
        return _best(answer["results"]["channels"][0])

    def connect(self, decoding: Decoding) -> Link:
        target = self._target(
            decoding,
            encoding="linear16",
            sample_rate=self.sample_rate,
            interim_results=True,
            endpointing=self.settings.endpointing_ms,
        )
        return WebSocket(self, target)

    def begin(self, link: Link, decoding: Decoding) -> Session:
        return _Session(link)

    def _target(self, decoding: Decoding, **live: Any) -> str:
        settings = self.settings
        boost = "keyterm" if settings.model.startswith("nova-3") else "keywords"
        query = {"model": settings.model, "language": _language(decoding), boost: settings.keywords}
        return self.endpoint.target("/v1", "/listen", query | live | settings.params)


def _language(decoding: Decoding) -> str:
    tag, primary = language_tag(decoding.language), primary_language(decoding.language)
    return tag if tag in _REGIONAL.split() else _OWN_NAMES.get(primary, primary)


def _best(channel: dict[str, Any]) -> Transcript:
    best = channel["alternatives"][0]
    return Transcript(text_of(best["transcript"]), timed_words(best.get("words") or ()))


class _Session(Session):
    finalize = '{"type":"Finalize"}'

    def send_end(self) -> None:
        self.link.send('{"type":"CloseStream"}')

    def read(self, message: bytes) -> Update | None:
        answer = parse(message)
        match answer["type"]:
            case "Results":
                self.revise(_best(answer["channel"]), bool(answer.get("is_final")))
                heard_s = float(answer["start"]) + float(answer["duration"])
                return Update(
                    heard_s, bool(answer.get("speech_final") or answer.get("from_finalize"))
                )
            case "Metadata":
                self.done = self.ending
            case "Error":
                raise server_error(message)
        return None
