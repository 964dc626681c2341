"""Deepgram's Flux, on `/v2/listen`."""

from typing import Any

from pydantic import Field, PositiveInt

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote.answers import parse, server_error, text_of, timed_words
from asrbench.adapters.remote.base import Keywords, RemoteOptions
from asrbench.adapters.remote.languages import require_language
from asrbench.adapters.remote.live import Live
from asrbench.adapters.remote.session import Closed, Link, Session, Update
from asrbench.adapters.remote.websocket import NO_CODE, WebSocket, expect
from asrbench.data.languages import primary_language
from asrbench.transcript import Transcript

_ENGLISH, _MULTILINGUAL = "flux-general-en", "flux-general-multi"


class DeepgramFlux(Live):
    """Live streams to Deepgram's Flux, which finds the end of a turn itself."""

    class Options(RemoteOptions):
        #: Left out, it is the English or the multilingual model, by the clip's language.
        model: str | None = None
        #: The confidence, and failing that the silence, that ends a turn.
        eot_threshold: float = Field(0.7, ge=0.5, le=1)
        eot_timeout_ms: PositiveInt = 5000
        keywords: Keywords = []
        params: dict[str, Any] = {}

    default_url = "wss://api.deepgram.com/v2"
    default_key_env = "DEEPGRAM_API_KEY"
    key_prefix = "Token "
    word_times = True

    def connect(self, decoding: Decoding) -> Link:
        settings, model = self.settings, self._model(decoding)
        if model == _ENGLISH:
            require_language(model, "en", decoding.language, _MULTILINGUAL)
        query = {
            "model": model,
            "language_hint": None if model == _ENGLISH else primary_language(decoding.language),
            "encoding": "linear16",
            "sample_rate": self.sample_rate,
            "eot_threshold": settings.eot_threshold,
            "eot_timeout_ms": settings.eot_timeout_ms,
            "keyterm": settings.keywords,
        }
        return WebSocket(self, self.endpoint.target("/v2", "/listen", query | settings.params))

    def begin(self, link: Link, decoding: Decoding) -> Session:
        expect(link, "Connected", self.settings.timeout_s, read=_event)
        return _Session(link, self.sample_rate)

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        return super().describe(decoding) | {"model": self._model(decoding)}

    def _model(self, decoding: Decoding) -> str:
        by_language = _ENGLISH if primary_language(decoding.language) == "en" else _MULTILINGUAL
        return self.settings.model or by_language


def _event(message: bytes) -> dict[str, Any]:
    event = parse(message)
    if event["type"] == "Error":
        raise server_error(message)
    return event


class _Session(Session):
    """The server ends with its last update and a close that has no code, or just hangs up."""

    #: It updates about every 0.25 s of audio, and may leave less than that undecoded.
    _UNDECODED_S = 0.5
    finalize = '{"type":"ForceEndTurn"}'

    def __init__(self, link: Link, rate: int) -> None:
        super().__init__(link)
        self._rate = rate
        self._heard_s = 0.0

    def send_end(self) -> None:
        self.link.send('{"type":"CloseStream"}')

    def read(self, message: bytes) -> Update | None:
        event = _event(message)
        if event["type"] != "TurnInfo":
            return None
        turn = Transcript(text_of(event["transcript"]), timed_words(event["words"]))
        self.segments[event["turn_index"]] = turn
        self._heard_s = float(event["audio_window_end"])
        return Update(self._heard_s, event["event"] == "EndOfTurn")

    def closed(self, error: Closed) -> None:
        caught_up = self._heard_s >= self.samples / self._rate - self._UNDECODED_S
        if not (self.ending and caught_up and error.code in (None, NO_CODE, 1000)):
            raise error
        self.done = True
