"""Send a whole clip in one HTTP request."""

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any, NamedTuple

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import parse, reading, refusal
from asrbench.adapters.remote.base import Remote
from asrbench.transcript import Transcript

UPLOAD_NOTE = (
    "Encoding the audio, the upload and the answer are inside the timer. "
    "Each call has a new connection, whose set-up is timed apart."
)


class Request(NamedTuple):
    target: str
    content_type: str
    body: bytes


class Upload(Remote):
    """`http.client` carries the request because it can connect before the timer starts."""

    notes: Sequence[str] = (UPLOAD_NOTE,)
    _connection: HTTPConnection | None = None

    def request(self, clip: Audio, decoding: Decoding) -> Request:
        raise NotImplementedError

    def transcript(self, answer: dict[str, Any]) -> Transcript:
        raise NotImplementedError

    def prepare(self, decoding: Decoding) -> None:
        self.close()
        self._connection = self._connect()

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> Iterable[Transcript]:
        return [self._post(self.request(clip, decoding)) for clip in audio]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        super().close()

    def _connect(self) -> HTTPConnection:
        connection = HTTPConnection(self.endpoint.host, self.endpoint.port)
        connection.default_port = 443 if self.endpoint.secure else 80
        connection.auto_open = False
        with self.network():
            connection.sock = self.connect_socket()
        return connection

    def _post(self, request: Request) -> Transcript:
        connection, self._connection = self._connection or self._connect(), None
        headers = {**self.headers, "Content-Type": request.content_type, "User-Agent": "asrbench"}
        with self.network(), closing(connection):
            # A server that refuses early stops reading, and its answer says why.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request("POST", request.target, request.body, headers)
            response = connection.getresponse()
            body = response.read()
        if response.status != 200:
            raise refusal(response.status, response.headers, body)
        with reading(body):
            return self.transcript(parse(body))
