"""The Wyoming protocol of Home Assistant's voice services, over TCP."""

import time
from collections import Counter
from contextlib import closing, suppress
from typing import Any

import numpy as np

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import pcm16
from asrbench.adapters.remote.answers import ServiceError, reading, server_error, text_of
from asrbench.adapters.remote.base import Keywords, RemoteOptions
from asrbench.adapters.remote.duplex import Duplex
from asrbench.adapters.remote.live import WORD_DELAY_NOTE, LiveServer
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.adapters.remote.wyoming_events import Event, EventLink
from asrbench.data.languages import primary_language
from asrbench.errors import InputError
from asrbench.transcript import Transcript

_DESCRIBE = Event("describe", {})
_DESCRIBE_TIMEOUT_S = 1.0
#: A chunk that has this share of the loudest one's level is taken for speech: 20 dB down.
_SPEECH_LEVEL = 0.1


class Wyoming(LiveServer):
    """Files and live streams to a Wyoming server, such as wyoming-faster-whisper."""

    class Options(RemoteOptions):
        schemes = ("tcp",)
        model: str | None = None
        keywords: Keywords = []

    default_url = "tcp://127.0.0.1:10300"
    notes = (*LiveServer.notes, WORD_DELAY_NOTE)
    tested = "wyoming-faster-whisper, and a loopback server with its SDK"
    _models: list[str] = []
    _stops_at_pauses = False

    def load(self) -> None:
        super().load()
        self._votes: Counter[bool] = Counter()
        # A server need not describe itself, and it is calls that report an outage.
        with suppress(ServiceError), self.network():
            self._read_info()
        # Servers use the model that they have, whichever is asked for.
        if (model := self.settings.model) and self._models and model not in self._models:
            raise InputError(f"the server has no model {model}, only {', '.join(self._models)}")

    def _read_info(self) -> None:
        with closing(self.connect(Decoding())) as link:
            link.send(_DESCRIBE)
            deadline = time.monotonic() + _DESCRIBE_TIMEOUT_S
            while (event := link.receive(deadline - time.monotonic())).type != "info":
                pass
        with reading(event.data):
            programs = event.data["asr"]
            self._models = [model["name"] for program in programs for model in program["models"]]
            self._stops_at_pauses = not all(p.get("requires_external_vad", True) for p in programs)

    def connect(self, decoding: Decoding) -> Link:
        return EventLink(Duplex(self.connect_socket(), self.settings.timeout_s))

    def begin(self, link: Link, decoding: Decoding) -> Session:
        request = {
            "language": primary_language(decoding.language),
            "name": self.settings.model,
            "transcript_terms": self.settings.keywords,
        }
        audio_format = {"rate": self.sample_rate, "width": 2, "channels": 1}
        link.send(Event("transcribe", {k: v for k, v in request.items() if v}))
        link.send(Event("audio-start", audio_format))
        return _Session(link, audio_format, _Partials(self._votes), self._stops_at_pauses)

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        only = {"model": self._models[0]} if len(self._models) == 1 else {}
        return super().describe(decoding) | only


class _Partials:
    """The text so far. Since Wyoming 1.11 a chunk replaces the last; before, it added to it.

    Nothing says which a server does, so each chunk votes: one that replaces the last mostly
    starts as that did. The votes are kept from one stream to the next.
    """

    def __init__(self, votes: Counter[bool]) -> None:
        self._votes = votes
        self._last = self._joined = ""

    def add(self, chunk: str) -> str:
        old, new = (text_of(text).casefold() for text in (self._last, chunk))
        if old and new:
            self._votes[new.startswith(old[: len(old) // 2 + 1])] += 1
        self._last, self._joined = chunk, self._joined + chunk
        return text_of(chunk if self._votes[True] > self._votes[False] else self._joined)


class _Session(Session):
    """A server that ends at a pause ignores the rest, which is a failure if that holds speech.

    With `marks`, a `describe` follows each chunk. Events are answered in order, so the answers
    that precede the transcript count the chunks that it covers, however fast those were sent.
    """

    def __init__(
        self, link: Link, audio_format: dict[str, int], partials: _Partials, marks: bool
    ) -> None:
        super().__init__(link)
        self._format, self._partials, self._marks = audio_format, partials, marks
        self._levels: list[float] = []
        self._marks_answered = 0
        self._chunks_heard = 0

    def send_audio(self, chunk: Audio) -> None:
        self.link.send(Event("audio-chunk", self._format, pcm16(chunk)))
        if self._marks:
            self.link.send(_DESCRIBE)

    def take(self, chunk: Audio) -> None:
        self._levels.append(float(np.std(chunk)))
        super().take(chunk)

    def send_end(self) -> None:
        self.link.send(Event("audio-stop", {}))

    def read(self, message: Event) -> Update | None:
        match message.type:
            case "info":
                self._marks_answered += 1
            case "transcript-chunk":
                self.segments[0] = Transcript(self._partials.add(message.data["text"]))
                return Update()
            case "transcript":
                self.segments[0] = Transcript(text_of(message.data["text"]))
                self._chunks_heard = self._marks_answered + 1 if self._marks else len(self._levels)
                self.done = True
                return Update(endpoint=True)
            case "error":
                raise server_error(message.data)
        return None

    def check_complete(self) -> None:
        unheard = self._levels[self._chunks_heard :]
        if unheard and max(unheard) > _SPEECH_LEVEL * max(self._levels):
            raise ServiceError(
                "the server answered at a pause, and ignored the speech after it. Turn off its "
                "endpointing (--vad-endpointing in wyoming-faster-whisper), or use shorter clips"
            )
