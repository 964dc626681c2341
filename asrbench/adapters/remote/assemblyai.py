"""AssemblyAI's streaming API, version 3."""

import json
import math
import time
from typing import Any

from pydantic import NonNegativeInt

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import pcm16
from asrbench.adapters.remote.answers import parse, server_error, text_of, timed_words
from asrbench.adapters.remote.base import Keywords, RemoteOptions
from asrbench.adapters.remote.languages import require_language
from asrbench.adapters.remote.live import LIVE_NOTE, Live
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.adapters.remote.websocket import WebSocket, expect
from asrbench.data.languages import primary_language
from asrbench.transcript import Transcript

_BYTES_PER_S = 2 * 16_000
_SHORTEST_FRAME = _BYTES_PER_S // 20
_LONGEST_FRAME = _BYTES_PER_S
_ENGLISH, _MULTILINGUAL = "universal-streaming-english", "universal-streaming-multilingual"
_LANGUAGES = {_ENGLISH: "en", _MULTILINGUAL: "en de es fr it pt"}


class AssemblyAI(Live):
    """Live streams to AssemblyAI."""

    class Options(RemoteOptions):
        #: Left out, it is the English or the multilingual model, by the clip's language.
        model: str | None = None
        min_turn_silence_ms: NonNegativeInt = 400
        max_turn_silence_ms: NonNegativeInt = 1280
        keywords: Keywords = []
        params: dict[str, Any] = {}

    default_url = "wss://streaming.assemblyai.com/v3"
    default_key_env = "ASSEMBLYAI_API_KEY"
    key_prefix = ""
    word_times = True
    notes = (
        LIVE_NOTE,
        "Partial text includes the unsettled last word, and an answer is taken to cover the "
        "audio up to that word's end.",
    )

    def connect(self, decoding: Decoding) -> Link:
        settings = self.settings
        model = self._model(decoding)
        if model in _LANGUAGES:
            require_language(model, _LANGUAGES[model], decoding.language, "universal-3-5-pro")
        fields = {
            "speech_model": model,
            "language_codes": None if model == _ENGLISH else [primary_language(decoding.language)],
            "sample_rate": self.sample_rate,
            "encoding": "pcm_s16le",
            "min_turn_silence": settings.min_turn_silence_ms,
            "max_turn_silence": settings.max_turn_silence_ms,
            "keyterms_prompt": settings.keywords or None,
            **settings.params,
        }
        query = {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in fields.items()}
        return WebSocket(self, self.endpoint.target("/v3", "/ws", query))

    def _model(self, decoding: Decoding) -> str:
        by_language = _ENGLISH if primary_language(decoding.language) == "en" else _MULTILINGUAL
        return self.settings.params.get("speech_model") or self.settings.model or by_language

    def begin(self, link: Link, decoding: Decoding) -> Session:
        expect(link, "Begin", self.settings.timeout_s)
        return _Session(link)

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        described = super().describe(decoding) | {"model": self._model(decoding)}
        if decoding.chunk_ms and decoding.chunk_ms < 50:
            described["effective_chunk_ms"] = math.ceil(50 / decoding.chunk_ms) * decoding.chunk_ms
        return described


class _Session(Session):
    """The server takes frames of 50 to 1000 ms, no faster than real time."""

    finalize = '{"type":"ForceEndpoint"}'

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._held = b""
        self._sent = 0
        self._began_at = time.monotonic()

    def send_audio(self, chunk: Audio) -> None:
        self._held += pcm16(chunk)
        while len(self._held) >= _SHORTEST_FRAME:
            # Splitting a long chunk must not leave a piece that is too short to send.
            whole = len(self._held) <= _LONGEST_FRAME
            self._send(len(self._held) if whole else _LONGEST_FRAME // 2)

    def send_finalize(self) -> None:
        self._flush()
        super().send_finalize()

    def send_end(self) -> None:
        self._flush()
        self.link.send('{"type":"Terminate"}')

    def _flush(self) -> None:
        if self._held:
            self._held = self._held.ljust(_SHORTEST_FRAME, b"\0")
            self._send(_SHORTEST_FRAME)

    def _send(self, size: int) -> None:
        # Paced chunks never wait here.
        if (early_s := self._began_at + self._sent / _BYTES_PER_S - time.monotonic()) > 0:
            time.sleep(early_s)
        frame, self._held = self._held[:size], self._held[size:]
        self.link.send(frame)
        self._sent += size

    def read(self, message: bytes) -> Update | None:
        answer = parse(message)
        if answer["type"] == "Error":
            raise server_error(message)
        if answer["type"] == "Termination":
            self.finish()
        return self._turn(answer) if answer["type"] == "Turn" else None

    def _turn(self, answer: dict[str, Any]) -> Update | None:
        words = timed_words(answer["words"], "text", 1000)
        ended = bool(answer["end_of_turn"])
        text = text_of(answer["transcript"])
        if words and not ended:
            text = " ".join(word.word for word in words)
        self.segments[answer["turn_order"]] = Transcript(text, words)
        return Update(words[-1].end if words else None, ended) if text else None
