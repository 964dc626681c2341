"""Deepgram's `/v1/listen`, for files and live audio."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import audio_file
from asrbench.adapters.remote.answers import parse, text_of, timed_words
from asrbench.adapters.remote.base import RemoteOptions
from asrbench.adapters.remote.live import LIVE_NOTE, Live
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.adapters.remote.upload import UPLOAD_NOTE, Request, Upload
from asrbench.adapters.remote.websocket import WebSocket, server_error
from asrbench.transcript import Transcript


class Deepgram(Upload, Live):
    """Files and live streams to Deepgram."""

    class Options(RemoteOptions):
        model: str = "nova-3"
        #: The silence that ends an utterance, or false for no endpoints.
        endpointing_ms: Literal[False] | NonNegativeInt = 10
        upload_format: Literal["wav", "flac"] = "wav"
        params: dict[str, Any] = Field(default_factory=dict)

    default_url = "https://api.deepgram.com/v1"
    default_key_env = "DEEPGRAM_API_KEY"
    key_prefix = "Token "
    word_times = True
    notes = (UPLOAD_NOTE, LIVE_NOTE)

    def prepare(self, decoding: Decoding) -> None:
        (Upload if decoding.chunk_ms is None else Live).prepare(self, decoding)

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
        query = {"model": self.settings.model, "language": decoding.language, **live}
        return self.endpoint.target("/v1", "/listen", query | self.settings.params)


def _best(channel: dict[str, Any]) -> Transcript:
    best = channel["alternatives"][0]
    return Transcript(text_of(best["transcript"]), timed_words(best.get("words") or ()))


class _Session(Session):
    _finals = 0

    def send_end(self) -> None:
        self.link.send('{"type":"CloseStream"}')

    def read(self, message: bytes) -> Update | None:
        answer = parse(message)
        match answer["type"]:
            case "Results":
                # An interim result stands in for the next final one.
                self.segments[self._finals] = _best(answer["channel"])
                self._finals += bool(answer.get("is_final"))
                heard_s = float(answer["start"]) + float(answer["duration"])
                return Update(heard_s, bool(answer.get("speech_final")))
            case "Metadata":
                self.done = self.ending
            case "Error":
                raise server_error(message)
        return None
