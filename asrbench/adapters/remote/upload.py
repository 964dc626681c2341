"""Send a whole clip over HTTP: in one request, or as a job that is polled."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from http.client import HTTPConnection
from threading import Timer
from typing import Annotated, Any, NamedTuple

import httpx
from pydantic import Field

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import audio_file
from asrbench.adapters.remote.answers import Headers, parse, reading, refusal
from asrbench.adapters.remote.base import Remote
from asrbench.adapters.remote.endpoint import Endpoint, form_fields
from asrbench.errors import AsrbenchError
from asrbench.transcript import Transcript

UPLOAD_NOTE = (
    "Encoding the audio, the upload and the answer are inside the timer. "
    "Each call has a new connection, whose set-up is timed apart."
)

#: The time from one question about a job to the next.
PollMs = Annotated[int, Field(ge=1, le=10_000)]

_DELETE_AFTER_S = 0.05


class Request(NamedTuple):
    target: str
    content_type: str | None = None
    body: bytes | None = None
    method: str = "POST"
    headers: Mapping[str, str] = {}
    #: Left out, it is the adapter's host for files.
    endpoint: Endpoint | None = None


def post_json(target: str, fields: Mapping[str, Any]) -> Request:
    return Request(target, "application/json", json.dumps(fields).encode())


class Client:
    """The connections of one call. `http.client` can connect before the timer starts."""

    def __init__(self, remote: "Upload") -> None:
        self._remote = remote
        self._connections: dict[str, HTTPConnection] = {}
        #: The requests that delete what the call left with the service.
        self.leftovers: list[Request] = []

    def connect(self, endpoint: Endpoint) -> HTTPConnection:
        connection = self._connections.get(endpoint.address)
        if connection is None or connection.sock is None:
            connection = HTTPConnection(endpoint.host, endpoint.port)
            connection.default_port = 443 if endpoint.secure else 80
            connection.auto_open = False
            with self._remote.network(endpoint):
                connection.sock = self._remote.connect_socket(endpoint)
            self._connections[endpoint.address] = connection
        return connection

    def send(self, request: Request) -> bytes:
        endpoint = request.endpoint or self._remote.file_endpoint
        connection = self.connect(endpoint)
        headers = {**self._remote.headers_for(request), "User-Agent": "asrbench"}
        with self._remote.network(endpoint):
            # A server that refuses early stops reading, and its answer says why.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(request.method, request.target, request.body, headers)
            response = connection.getresponse()
            body = response.read()
        if not 200 <= response.status < 300:
            raise self._remote.refusal(response.status, response.headers, body)
        return body

    def ask(self, request: Request, read: Callable[[dict[str, Any]], Any]) -> Any:
        """Return what `read` makes of a request's JSON answer."""
        body = self.send(request)
        with reading(body):
            return read(parse(body))

    def poll(self, request: Request, read: Callable[[dict[str, Any]], Any]) -> Any:
        """Ask every `poll_ms`, until `read` makes something other than None of the answer."""
        settings = self._remote.settings
        began = time.monotonic()
        with self._remote.network(request.endpoint or self._remote.file_endpoint):
            while (asked := time.monotonic()) - began < settings.timeout_s:
                if (result := self.ask(request, read)) is not None:
                    return result
                time.sleep(max(0, asked + settings.poll_ms / 1000 - time.monotonic()))
            raise TimeoutError

    def delete_leftovers(self) -> None:
        for request in reversed(self.leftovers):
            self.close()  # The call may have failed in the middle of an answer.
            try:
                self.send(request)
            except AsrbenchError as error:
                logging.getLogger(__name__).warning("%s was not deleted: %s", request.target, error)
        self.close()

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()


class Upload(Remote):
    """Subclasses define `request` and `transcript`, or `job` if one request is not enough."""

    notes: Sequence[str] = (UPLOAD_NOTE,)
    _client: Client | None = None
    _deletions: Sequence[Timer] = ()

    def request(self, clip: Audio, decoding: Decoding) -> Request:
        raise NotImplementedError

    def transcript(self, answer: dict[str, Any]) -> Transcript:
        raise NotImplementedError

    def job(self, client: Client, clip: Audio, decoding: Decoding) -> Transcript:
        return client.ask(self.request(clip, decoding), self.transcript)

    def headers_for(self, request: Request) -> dict[str, str]:
        typed = {"Content-Type": request.content_type} if request.content_type else {}
        return {**self.headers, **typed, **request.headers}

    def refusal(self, status: int, headers: Headers, body: bytes) -> AsrbenchError:
        return refusal(status, headers, body)

    def form(
        self, target: str, fields: Mapping[str, Any], name: str, clip: Audio, kind: str = "wav"
    ) -> Request:
        """Return a multipart request, with the clip as the file called `name`."""
        parts: list[Any] = [(field, (None, text)) for field, text in form_fields(fields)]
        file = (f"clip.{kind}", audio_file(clip, self.sample_rate, kind), f"audio/{kind}")
        multipart = httpx.Request("POST", "/", files=[*parts, (name, file)])
        return Request(target, multipart.headers["Content-Type"], multipart.read())

    def load(self) -> None:
        super().load()
        if poll_ms := getattr(self.settings, "poll_ms", None):
            note = (
                f"A file is a job that is polled every {poll_ms} ms, so its time can read that "
                "much too long. The job is deleted afterwards, outside the timer."
            )
            self.notes = (*type(self).notes, note)

    def prepare(self, decoding: Decoding) -> None:
        self._disconnect()
        self._client = Client(self)
        self._client.connect(self.file_endpoint)

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> Iterable[Transcript]:
        return [self._transcribe(clip, decoding) for clip in audio]

    def close(self) -> None:
        self._disconnect()
        for deletion in self._deletions:
            deletion.join()
        super().close()

    def _transcribe(self, clip: Audio, decoding: Decoding) -> Transcript:
        client, self._client = self._client or Client(self), None
        try:
            return self.job(client, clip, decoding)
        finally:
            client.close()
            if client.leftovers:
                # In the background, it is in neither this call's time nor the next one's set-up.
                deletion = Timer(_DELETE_AFTER_S, client.delete_leftovers)
                self._deletions = [*filter(Timer.is_alive, self._deletions), deletion]
                deletion.start()

    def _disconnect(self) -> None:
        if self._client:
            self._client.close()
        self._client = None
