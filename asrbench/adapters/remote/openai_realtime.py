"""OpenAI's Realtime API, in a transcription session."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import json_object, server_error, text_of
from asrbench.adapters.remote.base import Keywords, RemoteOptions
from asrbench.adapters.remote.live import LIVE_NOTE, WORD_DELAY_NOTE, Live
from asrbench.adapters.remote.openai import hints
from asrbench.adapters.remote.session import Link, Session, Update, base64_pcm
from asrbench.adapters.remote.websocket import WebSocket, expect
from asrbench.transcript import Transcript

_RATE = 24_000
_SHORTEST_COMMIT = _RATE // 10
_RESULT = "conversation.item.input_audio_transcription."


class OpenAIRealtime(Live):
    """Live streams to OpenAI's Realtime API."""

    class Options(RemoteOptions):
        model: str = "gpt-live-transcribe"
        #: Such as {type: server_vad, silence_duration_ms: 500}, for the models that take it.
        turn_detection: dict[str, Any] | None = None
        keywords: Keywords = []
        params: dict[str, Any] = {}

    default_url = "wss://api.openai.com/v1"
    default_key_env = "OPENAI_API_KEY"
    sample_rate = _RATE
    notes = (LIVE_NOTE, WORD_DELAY_NOTE)

    def connect(self, decoding: Decoding) -> Link:
        query = {"intent": "transcription"}
        return WebSocket(self, self.endpoint.target("/v1", "/realtime", query))

    def begin(self, link: Link, decoding: Decoding) -> Session:
        settings = self.settings
        transcription = {
            "model": settings.model,
            **hints(settings.model, decoding.language, settings.keywords),
            **settings.params,
        }
        audio = {
            "format": {"type": "audio/pcm", "rate": _RATE},
            "transcription": {k: v for k, v in transcription.items() if v is not None},
            "turn_detection": settings.turn_detection,
        }
        session = {"type": "transcription", "audio": {"input": audio}}
        expect(link, "session.created", settings.timeout_s)
        link.send(json.dumps({"type": "session.update", "session": session}))
        expect(link, "session.updated", settings.timeout_s)
        return _Session(link, detects_turns=settings.turn_detection is not None)

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        return {"turn_detection": "none", **super().describe(decoding)}


def append_event(chunk: Audio) -> str:
    return f'{{"type":"input_audio_buffer.append","audio":"{base64_pcm(chunk)}"}}'


class _Session(Session):
    def __init__(self, link: Link, detects_turns: bool) -> None:
        super().__init__(link)
        self._detects_turns = detects_turns
        self._order: list[str] = []
        self._finished: set[str] = set()
        self._all_committed = False

    def send_audio(self, chunk: Audio) -> None:
        self.link.send(append_event(chunk))

    def send_end(self) -> None:
        if self.samples < _SHORTEST_COMMIT:
            self.send_audio(np.zeros(_SHORTEST_COMMIT - self.samples, np.float32))
        self.link.send('{"type":"input_audio_buffer.commit"}')
        if self._detects_turns:
            # The server's own commits look like the answer to ours. Events are answered in
            # order, so once this one is, every commit has been.
            self.link.send('{"type":"input_audio_buffer.clear"}')

    def read(self, message: bytes) -> Update | None:
        event = json_object(message)
        update = None
        match event["type"].removeprefix(_RESULT):
            case "input_audio_buffer.committed":
                previous = event.get("previous_item_id")
                place = self._order.index(previous) + 1 if previous in self._order else None
                self._order.insert(len(self._order) if place is None else place, event["item_id"])
                self._all_committed |= self.ending and not self._detects_turns
            case "input_audio_buffer.cleared":
                self._all_committed = self.ending
            case "delta":
                so_far = self.segments.get(event["item_id"], Transcript("")).text
                self.segments[event["item_id"]] = Transcript(so_far + event["delta"])
                update = Update()
            case "completed":
                self.segments[event["item_id"]] = Transcript(text_of(event["transcript"]))
                self._finished.add(event["item_id"])
                update = Update(endpoint=True)
            case "failed":
                raise server_error(message)
            case "error":
                nothing_left = event["error"].get("code") == "input_audio_buffer_commit_empty"
                if not (nothing_left and self._detects_turns):
                    raise server_error(message)
        self.done = self._all_committed and self._finished.issuperset(self._order)
        return update

    def parts(self) -> Sequence[Transcript]:
        uncommitted = [item for item in self.segments if item not in self._order]
        items = [item for item in [*self._order, *uncommitted] if item in self.segments]
        return [Transcript(text_of(self.segments[item].text)) for item in items]
