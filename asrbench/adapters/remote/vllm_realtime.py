"""vLLM's `/v1/realtime`, which shares a few event names with OpenAI's and nothing else."""

import json

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import parse, text_of
from asrbench.adapters.remote.base import RemoteOptions
from asrbench.adapters.remote.live import WORD_DELAY_NOTE, LiveServer
from asrbench.adapters.remote.openai_realtime import append_event
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.adapters.remote.websocket import WebSocket, expect
from asrbench.transcript import Transcript


class VllmRealtime(LiveServer):
    """Files and live streams to a streaming model that vLLM serves, such as Voxtral Realtime."""

    class Options(RemoteOptions):
        model: str

    default_url = "ws://127.0.0.1:8000/v1"
    notes = (*LiveServer.notes, WORD_DELAY_NOTE)
    tested = "a loopback server that follows its source"

    def connect(self, decoding: Decoding) -> Link:
        return WebSocket(self, self.endpoint.target("/v1", "/realtime", {}))

    def begin(self, link: Link, decoding: Decoding) -> Session:
        expect(link, "session.created", self.settings.timeout_s)
        link.send(json.dumps({"type": "session.update", "model": self.settings.model}))
        link.send('{"type":"input_audio_buffer.commit"}')  # This starts the decoding.
        return _Session(link)


class _Session(Session):
    _deltas = ""

    def send_audio(self, chunk: Audio) -> None:
        self.link.send(append_event(chunk))

    def send_end(self) -> None:
        self.link.send('{"type":"input_audio_buffer.commit","final":true}')

    def read(self, message: bytes) -> Update | None:
        event = parse(message)
        match event["type"]:
            case "transcription.delta":
                self._deltas += event["delta"]
                self.segments[0] = Transcript(text_of(self._deltas))
                return Update()
            case "transcription.done":
                self.segments[0] = Transcript(text_of(event["text"]))
                self.finish()
        return None
