"""The gRPC transport of Google's and NVIDIA's services, whose messages have one shape."""

import ssl
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, ClassVar

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import pcm16
from asrbench.adapters.remote.answers import ServiceError, excerpt, reading, server_error, text_of
from asrbench.adapters.remote.base import CONNECT_TIMEOUT_S
from asrbench.adapters.remote.duplex import DROPPED
from asrbench.adapters.remote.live import Live, UploadAndLive
from asrbench.adapters.remote.session import Closed, Link, Session, Update, pieces
from asrbench.errors import InputError
from asrbench.transcript import Transcript, Word

_STATUSES = {"RESOURCE_EXHAUSTED": 429, "UNAVAILABLE": 500, "INTERNAL": 500, "ABORTED": 409}
_CHANNEL_OPTIONS = {
    "grpc.enable_retries": 0,
    "grpc.use_local_subchannel_pool": 1,  # Each call has a connection of its own.
    "grpc.service_config_disable_resolution": 1,
    "grpc.max_receive_message_length": -1,
}
#: Google takes 15 KB of audio in a message.
_LONGEST_MESSAGE = 7_500


class Rpc(Live):
    """A service with the calls `Recognize` and `StreamingRecognize`."""

    notes = UploadAndLive.notes
    word_times = True
    service: ClassVar[str]
    #: The module of proto-plus classes for those calls' requests and responses. `load` sets it.
    messages: Any
    #: The name of a streaming request's audio.
    audio_field: ClassVar[str]
    _channel: Any = None

    def file_request(self, audio: bytes, decoding: Decoding) -> dict[str, Any]:
        raise NotImplementedError

    def first_request(self, decoding: Decoding) -> dict[str, Any]:
        raise NotImplementedError

    def word(self, info: Any) -> Word:
        raise NotImplementedError

    def heard_s(self, result: Any) -> float:
        raise NotImplementedError

    def metadata(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.headers.items()}

    def load(self) -> None:
        import grpc

        super().load()
        self.grpc = grpc
        trusted = ssl.get_default_verify_paths().cafile if self.endpoint.secure else None
        self._tls = grpc.ssl_channel_credentials(Path(trusted).read_bytes() if trusted else None)
        # A field in the user's params that the protocol lacks is said once, here.
        self.encode("RecognizeRequest", self.file_request(b"", Decoding()))
        self.encode("StreamingRecognizeRequest", self.first_request(Decoding()))

    def prepare(self, decoding: Decoding) -> None:
        self.close()
        if decoding.chunk_ms is None:
            self._channel = self._open_channel()
        else:
            super().prepare(decoding)

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> Iterable[Transcript]:
        return [self._recognize(clip, decoding) for clip in audio]

    def connect(self, decoding: Decoding) -> Link:
        return _Stream(self, self._open_channel())

    def begin(self, link: Link, decoding: Decoding) -> Session:
        link.send(self.first_request(decoding))
        return _Session(link, self)

    def close(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None
        super().close()

    def transcript(self, results: Iterable[Any]) -> Transcript:
        best = [result.alternatives[0] for result in results if result.alternatives]
        words = [self.word(info) for part in best for info in part.words]
        return Transcript(text_of(" ".join(part.transcript for part in best)), words)

    def _recognize(self, clip: Audio, decoding: Decoding) -> Transcript:
        channel, self._channel = self._channel or self._open_channel(), None
        request = self.encode("RecognizeRequest", self.file_request(pcm16(clip), decoding))
        call = channel.unary_unary(f"/{self.service}/Recognize")
        with channel, self.network():
            try:
                answer = call(request, self.settings.timeout_s, [*self.metadata().items()])
            except self.grpc.RpcError as error:
                raise _failure(error) from None
        with reading(answer):
            return self.transcript(self.decode("RecognizeResponse", answer).results)

    def _open_channel(self) -> Any:
        """Return a channel that is connected: it has had an answer, if only "no such call"."""
        grpc, address = self.grpc, self.endpoint.address
        proxy = {"grpc.http_proxy": self.settings.proxy} if self.proxy else {}
        options = [
            *(_CHANNEL_OPTIONS | {"grpc.enable_http_proxy": int(bool(proxy))} | proxy).items()
        ]
        if self.endpoint.secure:
            channel = grpc.secure_channel(f"dns:///{address}", self._tls, options)
        else:
            channel = grpc.insecure_channel(f"dns:///{address}", options)
        try:
            timeout_s = min(self.settings.timeout_s, CONNECT_TIMEOUT_S)
            channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout_s)
        except grpc.RpcError as error:
            if error.code().name in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
                channel.close()
                cause = excerpt(error.details())
                raise ServiceError(f"connection to {address} failed: {cause}") from None
        return channel

    def encode(self, name: str, fields: Mapping[str, Any]) -> bytes:
        kind = getattr(self.messages, name)
        try:
            return kind.serialize(kind(fields))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"the service's protocol does not take these params: {error}"
            ) from None

    def decode(self, name: str, answer: bytes) -> Any:
        from google.protobuf.message import DecodeError

        try:
            return getattr(self.messages, name).pb().FromString(answer)
        except DecodeError as error:
            raise ValueError from error


def _failure(error: Any) -> Exception:
    name, details = error.code().name, error.details() or ""
    if name == "DEADLINE_EXCEEDED":
        return TimeoutError()
    too_large = "larger than max" in details  # gRPC calls this an exhausted resource too.
    return server_error(f"{name}: {details}", 413 if too_large else _STATUSES.get(name, 400))


class _Stream:
    """The link of one streaming call. Sending None ends the audio."""

    def __init__(self, remote: Rpc, channel: Any) -> None:
        self._remote, self._channel = remote, channel
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._answers: SimpleQueue[bytes | Exception] = SimpleQueue()
        call = channel.stream_stream(f"/{remote.service}/StreamingRecognize")
        self._call = call(iter(self._requests.get, None), metadata=[*remote.metadata().items()])
        Thread(target=self._pump, daemon=True).start()  # gRPC has no read that times out.

    def _pump(self) -> None:
        try:
            for answer in self._call:
                self._answers.put(answer)
            self._answers.put(Closed(DROPPED, 1000))
        except self._remote.grpc.RpcError as error:
            self._answers.put(_failure(error))

    def send(self, message: Mapping[str, Any] | None) -> None:
        encoded = self._remote.encode("StreamingRecognizeRequest", message) if message else None
        self._requests.put(encoded)

    def receive(self, timeout_s: float) -> bytes:
        try:
            answer = self._answers.get(timeout=timeout_s)
        except Empty:
            raise TimeoutError from None
        if isinstance(answer, Exception):
            self._answers.put(answer)
            raise answer
        return answer

    def abort(self) -> None:
        self._call.cancel()

    def close(self) -> None:
        self._requests.put(None)
        self._channel.close()


class _Session(Session):
    """A response holds any results that became final, then the interim ones that follow them."""

    def __init__(self, link: Link, remote: Rpc) -> None:
        super().__init__(link)
        self._remote = remote

    def send_audio(self, chunk: Audio) -> None:
        for piece in pieces(chunk, _LONGEST_MESSAGE):
            self.link.send({self._remote.audio_field: pcm16(piece)})

    def send_end(self) -> None:
        self.link.send(None)

    def read(self, message: bytes) -> Update | None:
        remote = self._remote
        results = remote.decode("StreamingRecognizeResponse", message).results
        if not results:
            return None
        ended = remote.transcript(result for result in results if result.is_final)
        self.revise(ended, final=bool(ended.text))
        self.revise(remote.transcript(r for r in results if not r.is_final), final=False)
        return Update(max(map(remote.heard_s, results)) or None, bool(ended.text))

    def closed(self, error: Closed) -> None:
        """The call ended with the status OK."""
        self.finish()
