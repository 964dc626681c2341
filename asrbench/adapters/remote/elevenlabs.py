"""ElevenLabs' Scribe, for files and live audio."""

import json
import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import json_object, server_error, text_of, timed_words
from asrbench.adapters.remote.base import TwoModeOptions
from asrbench.adapters.remote.live import WORD_DELAY_NOTE, UploadAndLive
from asrbench.adapters.remote.session import Closed, Link, Session, Update, base64_pcm
from asrbench.adapters.remote.upload import Request
from asrbench.adapters.remote.websocket import WebSocket, expect
from asrbench.data.languages import primary_language
from asrbench.transcript import Transcript

_RATE = 16_000
_SHORTEST_COMMIT = _RATE * 3 // 10
#: The server commits unasked when it holds a little more audio than this.
_LONGEST_SEGMENT_S = 35
_QUIET_S = 2.0
_PAUSE_MS = 1500
_STATUSES = {"rate_limited": 429, "queue_overflow": 429, "resource_exhausted": 429}
_STATUSES |= {"transcriber_error": 500}


class ElevenLabs(UploadAndLive):
    """Files and live streams to ElevenLabs."""

    class Options(TwoModeOptions):
        file_model: str = "scribe_v2"
        stream_model: str = "scribe_v2_realtime"
        #: The silence that ends an utterance, or false for no endpoints.
        endpointing_ms: Literal[False] | Annotated[int, Field(ge=300, le=3000)] = _PAUSE_MS

    default_url = "https://api.elevenlabs.io/v1"
    default_key_env = "ELEVENLABS_API_KEY"
    key_header, key_prefix = "xi-api-key", ""
    word_times = True
    notes = (*UploadAndLive.notes, WORD_DELAY_NOTE)

    def request(self, clip: Audio, decoding: Decoding) -> Request:
        fields = {
            **self._shared(self.settings.file_model, decoding),
            "timestamps_granularity": "word",
            "tag_audio_events": False,  # "(laughter)" would be scored as a word.
            **self.settings.file_params,
        }
        target = self.file_endpoint.target("/v1", "/speech-to-text", {})
        return self.form(target, fields, "file", clip)

    def transcript(self, answer: dict[str, Any]) -> Transcript:
        return _transcript(answer)

    def connect(self, decoding: Decoding) -> Link:
        target = self.endpoint.target("/v1", "/speech-to-text/realtime", self._query(decoding))
        return WebSocket(self, target)

    def begin(self, link: Link, decoding: Decoding) -> Session:
        expect(link, "session_started", self.settings.timeout_s, "message_type", _event)
        query = self._query(decoding)
        pause_s = float(query["vad_silence_threshold_secs"] or _PAUSE_MS / 1000)
        return _Session(link, pause_s if query["commit_strategy"] == "vad" else math.inf)

    def _query(self, decoding: Decoding) -> dict[str, Any]:
        pause_ms = self.settings.endpointing_ms
        return {
            **self._shared(self.settings.stream_model, decoding),
            "audio_format": f"pcm_{_RATE}",
            "commit_strategy": "vad" if pause_ms else "manual",
            "vad_silence_threshold_secs": pause_ms / 1000 or None,
            "include_timestamps": True,
            **self.settings.stream_params,
        }

    def _shared(self, model: str, decoding: Decoding) -> dict[str, Any]:
        language = primary_language(decoding.language)
        return {"model_id": model, "language_code": language, "keyterms": self.settings.keywords}


def _transcript(answer: dict[str, Any]) -> Transcript:
    words = [word for word in answer.get("words") or () if word.get("type", "word") == "word"]
    return Transcript(text_of(answer["text"]), timed_words(words, "text"))


def _event(message: bytes) -> dict[str, Any]:
    event = json_object(message)
    kind = event["message_type"]
    if "error" in event or kind.endswith("error") or kind in _STATUSES:
        raise server_error(message, _STATUSES.get(kind, 400))
    return event


class _Session(Session):
    """The protocol has no end, and the answer to our last commit looks like the server's own.

    One that may be the server's own, by its word times, is followed by a wait for another.
    """

    def __init__(self, link: Link, pause_s: float) -> None:
        super().__init__(link)
        self._pause_s = pause_s
        self._committed_s = self._padding_s = 0.0

    def send_audio(self, chunk: Audio, commit: bool = False) -> None:
        audio = {"audio_base_64": base64_pcm(chunk), "sample_rate": _RATE, "commit": commit}
        self.link.send(json.dumps({"message_type": "input_audio_chunk", **audio}))

    def send_end(self) -> None:
        # Any of the server's own commits may have left too little audio for ours.
        self._padding_s = _SHORTEST_COMMIT / _RATE
        self.send_audio(np.zeros(_SHORTEST_COMMIT, np.float32), commit=True)

    def read(self, message: bytes) -> Update | None:
        if self.ending and json_object(message)["message_type"] == "commit_throttled":
            # The server has just committed everything. That answer may still be on its way.
            self.done = not self.segments.get(self._finals, Transcript("")).text
            self._pause_s, self.quiet_s = math.inf, _QUIET_S
            return None
        event = _event(message)
        match event["message_type"]:
            case "partial_transcript":
                self.revise(part := _transcript(event), final=False)
                self.quiet_s = None if part.text else self.quiet_s
                return Update()
            case "committed_transcript":
                self.revise(part := _transcript(event), final=True)
                self.done = self.ending and not part.text
                self.quiet_s = _QUIET_S if self.ending else None
                return Update(
                    endpoint=self.ending or (bool(part.text) and self._pause_s < math.inf)
                )
            case "committed_transcript_with_timestamps":
                self.segments[self._finals - 1] = part = _transcript(event)
                sent_s = self.samples / _RATE + self._padding_s
                held_s = sent_s - self._committed_s
                self._committed_s = part.words[-1].end if part.words else self._committed_s
                paused = sent_s - self._committed_s >= self._pause_s - 1e-6
                self.done = bool(self.quiet_s) and not paused and held_s < _LONGEST_SEGMENT_S
        return None

    def closed(self, error: Closed) -> None:
        if self.quiet_s is None:
            raise error
        self.done = True
