"""Amazon Transcribe's streaming API, over its WebSocket."""

import struct
import zlib
from typing import Any
from urllib.parse import urlsplit

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import pcm16
from asrbench.adapters.remote.answers import parse, server_error, text_of
from asrbench.adapters.remote.aws_base import OWN_NAMES, AwsOptions, Signed, url
from asrbench.adapters.remote.endpoint import form_fields
from asrbench.adapters.remote.languages import locale
from asrbench.adapters.remote.live import Live
from asrbench.adapters.remote.session import Closed, Link, Session, Update, pieces
from asrbench.adapters.remote.websocket import WebSocket
from asrbench.transcript import Transcript, Word

_STATUSES = {
    "LimitExceededException": 429,
    "ServiceUnavailableException": 503,
    "InternalFailureException": 500,
}
_AUDIO_HEADERS = b"".join(
    struct.pack(f">B{len(name)}sBH", len(name), name, 7, len(value)) + value  # 7 is a string.
    for name, value in [
        (b":message-type", b"event"),
        (b":event-type", b"AudioEvent"),
        (b":content-type", b"application/octet-stream"),
    ]
)


class Aws(Signed, Live):
    """Live streams to Amazon Transcribe."""

    Options = AwsOptions
    default_url = "wss://transcribestreaming.{region}.amazonaws.com:8443"
    tested = "a loopback server that checks signatures and frames"

    def connect(self, decoding: Decoding) -> Link:
        query = {
            "language-code": locale(decoding.language, OWN_NAMES),
            "media-encoding": "pcm",
            "sample-rate": self.sample_rate,
            **self.settings.params,
        }
        address = url(
            self.endpoint, self.endpoint.target("", "/stream-transcription-websocket", {})
        )
        request = self.botocore.awsrequest.AWSRequest(
            "GET", address, params=dict(form_fields(query))
        )
        signer = self.botocore.auth.SigV4QueryAuth
        signer(self.credentials, "transcribe", self.settings.region, 300).add_auth(request)
        signed = urlsplit(request.prepare().url)
        return WebSocket(self, f"{signed.path}?{signed.query}")

    def begin(self, link: Link, decoding: Decoding) -> Session:
        return _Session(link, self.botocore.eventstream, self.sample_rate)


def _audio_event(audio: bytes) -> bytes:
    """Frame audio as an event stream does. botocore can read these, but not write them."""
    prelude = struct.pack(">II", 16 + len(_AUDIO_HEADERS) + len(audio), len(_AUDIO_HEADERS))
    event = prelude + struct.pack(">I", zlib.crc32(prelude)) + _AUDIO_HEADERS + audio
    return event + struct.pack(">I", zlib.crc32(event))


class _Session(Session):
    def __init__(self, link: Link, eventstream: Any, rate: int) -> None:
        super().__init__(link)
        self._eventstream, self._rate = eventstream, rate
        self._partial: set[str] = set()

    def send_audio(self, chunk: Audio) -> None:
        for piece in pieces(chunk, self._rate):  # An event holds at most a second.
            self.link.send(_audio_event(pcm16(piece)))

    def send_end(self) -> None:
        self.link.send(_audio_event(b""))

    def read(self, message: bytes) -> Update | None:
        buffer = self._eventstream.EventStreamBuffer()
        buffer.add_data(message)
        try:
            [event] = buffer
        except self._eventstream.ParserError as error:
            raise ValueError from error
        if event.headers[":message-type"] != "event":
            kind = event.headers.get(":exception-type")
            raise server_error(f"{kind}: {event.payload.decode()}", _STATUSES.get(kind, 400))
        update = None
        for result in parse(event.payload)["Transcript"]["Results"]:
            best, name = result["Alternatives"][0], result["ResultId"]
            words = [
                Word(item["Content"], item["StartTime"], item["EndTime"])
                for item in best["Items"]
                if item["Type"] == "pronunciation"
            ]
            self.segments[name] = Transcript(text_of(best["Transcript"]), words)
            (self._partial.add if result["IsPartial"] else self._partial.discard)(name)
            update = Update(float(result["EndTime"]), not result["IsPartial"])
        return update

    def closed(self, error: Closed) -> None:
        """The server ends with a normal close, once every result is final."""
        if not self.ending or error.code != 1000 or self._partial:
            raise error
        self.done = True
