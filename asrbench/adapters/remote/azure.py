"""Azure AI Speech: fast transcription for files, and the Speech SDK's protocol for live audio."""

import json
import struct
import uuid
from datetime import UTC, datetime
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import audio_file, pcm16
from asrbench.adapters.remote.answers import parse, server_error, text_of
from asrbench.adapters.remote.base import Label, TwoModeOptions, merged
from asrbench.adapters.remote.languages import locale
from asrbench.adapters.remote.live import UploadAndLive
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.adapters.remote.upload import Request
from asrbench.adapters.remote.websocket import WebSocket
from asrbench.transcript import Transcript, Word

_TICKS_PER_S = 10_000_000
_OWN_NAMES = {"no-NO": "nb-NO", "yue-HK": "zh-HK", "tl-PH": "fil-PH"}
_NO_SPEECH = ("NoMatch", "InitialSilenceTimeout", "BabbleTimeout", "EndOfDictation")
_STATUSES = {"TooManyRequests": 429, "ServiceUnavailable": 503, "Error": 500}


class Azure(UploadAndLive):
    """Files and live streams to Azure. Profanity is not masked, which would add errors."""

    class Options(TwoModeOptions):
        #: The region of the Speech resource, such as westeurope.
        region: Label
        #: The silence that ends an utterance.
        endpointing_ms: Annotated[int, Field(ge=100, le=5000)] = 500

    default_url = "wss://{region}.stt.speech.microsoft.com"
    default_file_url = "https://{region}.api.cognitive.microsoft.com"
    default_key_env = "AZURE_SPEECH_KEY"
    key_header, key_prefix = "Ocp-Apim-Subscription-Key", ""
    word_times = True

    def request(self, clip: Audio, decoding: Decoding) -> Request:
        phrases = self.settings.keywords
        definition = {
            "locales": [locale(decoding.language, _OWN_NAMES)],
            "profanityFilterMode": "None",
            "phraseList": {"phrases": phrases} if phrases else None,
        }
        fields = {"definition": json.dumps(merged(definition, self.settings.file_params))}
        route, query = "/speechtotext/transcriptions:transcribe", {"api-version": "2025-10-15"}
        return self.form(self.file_endpoint.target("", route, query), fields, "audio", clip)

    def transcript(self, answer: dict[str, Any]) -> Transcript:
        words = [
            _word(word["text"], word["offsetMilliseconds"], word["durationMilliseconds"], 1000)
            for phrase in answer["phrases"]
            for word in phrase.get("words") or ()
        ]
        return Transcript(text_of(" ".join(p["text"] for p in answer["combinedPhrases"])), words)

    def connect(self, decoding: Decoding) -> Link:
        query = {
            "language": locale(decoding.language, _OWN_NAMES),
            "format": "detailed",
            "profanity": "raw",
            "wordLevelTimestamps": True,
            **self.settings.stream_params,
        }
        route = "/speech/recognition/conversation/cognitiveservices/v1"
        target = self.endpoint.target("", route, query)
        return WebSocket(self, target, {"X-ConnectionId": uuid.uuid4().hex})

    def begin(self, link: Link, decoding: Decoding) -> Session:
        pause = {"mode": "Custom", "segmentationSilenceTimeoutMs": self.settings.endpointing_ms}
        items = [{"Text": phrase} for phrase in self.settings.keywords]
        context = {
            "phraseDetection": {"mode": "CONVERSATION", "CONVERSATION": {"segmentation": pause}},
            "phraseOutput": {"format": "Detailed", "detailed": {"options": ["WordTimings"]}},
            **({"dgi": {"Groups": [{"Type": "Generic", "Items": items}]}} if items else {}),
        }
        session = _Session(link)
        session.send_json("speech.config", {"context": {"system": {"name": "asrbench"}}})
        session.send_json("speech.context", context)
        session.send_bytes(audio_file(np.zeros(0, np.float32), self.sample_rate), "audio/x-wav")
        return session


def _word(text: str, offset: int, duration: int, per_second: int) -> Word:
    return Word(text_of(text), offset / per_second, (offset + duration) / per_second)


class _Session(Session):
    """A message is headers and a body. Audio puts the headers' length first."""

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._id = uuid.uuid4().hex

    def send_json(self, path: str, body: dict[str, Any]) -> None:
        self.link.send(f"{self._headers(path, 'application/json')}\r\n{json.dumps(body)}")

    def send_bytes(self, audio: bytes, kind: str | None = None) -> None:
        headers = self._headers("audio", kind).encode()
        self.link.send(struct.pack(">H", len(headers)) + headers + audio)

    def send_audio(self, chunk: Audio) -> None:
        self.send_bytes(pcm16(chunk))

    def send_end(self) -> None:
        self.send_bytes(b"")

    def _headers(self, path: str, kind: str | None) -> str:
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        headers = {"Path": path, "X-RequestId": self._id, "X-Timestamp": now, "Content-Type": kind}
        return "".join(f"{name}:{value}\r\n" for name, value in headers.items() if value)

    def read(self, message: bytes) -> Update | None:
        head, _, body = message.decode().partition("\r\n\r\n")
        headers = dict(line.replace(" ", "").split(":", 1) for line in head.lower().splitlines())
        if headers["path"] == "turn.end":
            self.finish()
        if headers["path"] not in ("speech.hypothesis", "speech.phrase"):
            return None
        answer = parse(body)
        if headers["path"] == "speech.hypothesis":
            self.revise(Transcript(text_of(answer["Text"])), final=False)
        elif (status := answer["RecognitionStatus"]) in _NO_SPEECH:
            self.revise(Transcript(""), final=True)
            return Update()
        elif status == "Success":
            self.revise(_phrase(answer), final=True)
        else:
            raise server_error(body, _STATUSES.get(status, 400))
        heard_s = (answer["Offset"] + answer["Duration"]) / _TICKS_PER_S
        return Update(heard_s, headers["path"] == "speech.phrase")


def _phrase(answer: dict[str, Any]) -> Transcript:
    best = answer["NBest"][0] if answer.get("NBest") else {"Display": answer["DisplayText"]}
    words = [
        _word(word["Word"], word["Offset"], word["Duration"], _TICKS_PER_S)
        for word in best.get("Words") or ()
    ]
    return Transcript(text_of(best["Display"]), words)
