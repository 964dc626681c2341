"""The WebSocket protocol of sherpa-onnx's streaming servers, in C++ and in Python."""

from pydantic import PositiveInt

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import parse, text_of
from asrbench.adapters.remote.base import RemoteOptions
from asrbench.adapters.remote.live import LiveServer
from asrbench.adapters.remote.session import Closed, Link, Session, Update
from asrbench.adapters.remote.websocket import WebSocket
from asrbench.transcript import Transcript

_LONGEST_MESSAGE = 2**17  # Samples: half of the Python server's limit of 1 MiB.


class SherpaOnnx(LiveServer):
    """Files and live streams to a sherpa-onnx streaming server."""

    class Options(RemoteOptions):
        #: The protocol has no header, so this must be the server's own rate.
        sample_rate: PositiveInt = 16_000

    default_url = "ws://127.0.0.1:6006"
    notes = (
        *LiveServer.notes,
        "An answer is taken to cover the audio up to its last token. The Python server sends "
        "no token times, so it has word delay but no first-token delay.",
    )

    def load(self) -> None:
        super().load()
        self.sample_rate = self.settings.sample_rate

    def connect(self, decoding: Decoding) -> Link:
        return WebSocket(self, self.endpoint.target("", "", {}))

    def begin(self, link: Link, decoding: Decoding) -> Session:
        return _Session(link)


class _Session(Session):
    _flushed = False

    def send_audio(self, chunk: Audio) -> None:
        for start in range(0, len(chunk), _LONGEST_MESSAGE):
            self.link.send(chunk[start : start + _LONGEST_MESSAGE].astype("<f4").tobytes())

    def send_end(self) -> None:
        self.link.send("Done")

    def read(self, message: bytes) -> Update | None:
        if message == b"Done!":
            self.done = self.ending
            return None
        answer = parse(message)
        marks_finals = "is_final" in answer
        # The Python server shows an endpoint only by moving on to the next segment.
        moved_on = bool(self.text()) and answer["segment"] not in self.segments
        self.segments[answer["segment"]] = Transcript(text_of(answer["text"]))
        self._flushed = self.ending and not marks_finals
        times = answer.get("timestamps")
        heard_s = float(answer.get("start_time", 0) + times[-1]) if times else None
        endpoint = bool(answer["is_final"] and answer["text"]) if marks_finals else moved_on
        return Update(heard_s, endpoint)

    def closed(self, error: Closed) -> None:
        """The Python server ends with one more result and a normal close."""
        if not (self._flushed and error.code == 1000):
            raise error
        self.done = True
