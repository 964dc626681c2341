"""The Wyoming protocol of Home Assistant's voice services, over TCP."""

import json
from typing import Any, NamedTuple

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import pcm16
from asrbench.adapters.remote.answers import ServiceError, excerpt, parse, reading, text_of
from asrbench.adapters.remote.base import RemoteOptions
from asrbench.adapters.remote.duplex import Duplex
from asrbench.adapters.remote.live import WORD_DELAY_NOTE, LiveServer
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.data.languages import primary_language
from asrbench.transcript import Transcript


class Wyoming(LiveServer):
    """Files and live streams to a Wyoming server, such as wyoming-faster-whisper."""

    class Options(RemoteOptions):
        schemes = ("tcp",)
        model: str | None = None

    default_url = "tcp://127.0.0.1:10300"
    notes = (*LiveServer.notes, WORD_DELAY_NOTE)

    def connect(self, decoding: Decoding) -> Link:
        return EventLink(Duplex(self.connect_socket(), self.settings.timeout_s))

    def begin(self, link: Link, decoding: Decoding) -> Session:
        request = {"language": primary_language(decoding.language), "name": self.settings.model}
        audio_format = {"rate": self.sample_rate, "width": 2, "channels": 1}
        link.send(Event("transcribe", {k: v for k, v in request.items() if v}))
        link.send(Event("audio-start", audio_format))
        return _Session(link, audio_format)


class Event(NamedTuple):
    type: str
    data: dict[str, Any]
    payload: bytes = b""


class EventLink:
    """An event is a line of JSON, then `data_length` bytes of JSON, then the payload."""

    def __init__(self, duplex: Duplex) -> None:
        self._duplex = duplex
        self._buffer = bytearray()

    def send(self, message: Event) -> None:
        data = json.dumps(message.data).encode()
        header = {"type": message.type, "data_length": len(data)}
        if message.payload:
            header["payload_length"] = len(message.payload)
        self._duplex.write(json.dumps(header).encode() + b"\n" + data + message.payload)

    def receive(self, timeout_s: float) -> Event:
        while (event := self._buffered_event()) is None:
            self._buffer += self._duplex.read(timeout_s)
        return event

    def _buffered_event(self) -> Event | None:
        start = self._buffer.find(b"\n") + 1
        if not start:
            return None
        with reading(self._buffer):
            header = parse(bytes(self._buffer[:start]))
            middle = start + (header.get("data_length") or 0)
            end = middle + (header.get("payload_length") or 0)
            if not start <= middle <= end:
                raise ValueError("a negative length")
            if len(self._buffer) < end:
                return None
            data = (header.get("data") or {}) | parse(bytes(self._buffer[start:middle]) or b"{}")
            event = Event(header["type"], data, bytes(self._buffer[middle:end]))
        del self._buffer[:end]
        return event

    def abort(self) -> None:
        self._duplex.abort()

    def close(self) -> None:
        self._duplex.close()


class _Session(Session):
    def __init__(self, link: Link, audio_format: dict[str, int]) -> None:
        super().__init__(link)
        self._format = audio_format
        self._pieces = ""

    def send_audio(self, chunk: Audio) -> None:
        self.link.send(Event("audio-chunk", self._format, pcm16(chunk)))

    def send_end(self) -> None:
        self.link.send(Event("audio-stop", {}))

    def read(self, message: Event) -> Update | None:
        match message.type:
            case "transcript-chunk":
                self._pieces += message.data["text"]
                self.segments[0] = Transcript(text_of(self._pieces))
                return Update()
            case "transcript":
                self.segments[0] = Transcript(text_of(message.data["text"]))
                self.done = True
                return Update(endpoint=True)
            case "error":
                raise ServiceError(f"the server reported an error: {excerpt(message.data)}")
        return None
