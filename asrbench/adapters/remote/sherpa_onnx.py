"""The WebSocket protocol of sherpa-onnx's streaming servers, in C++ and in Python."""

from pydantic import PositiveInt

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import parse, text_of
from asrbench.adapters.remote.base import RemoteOptions
from asrbench.adapters.remote.live import LiveServer
from asrbench.adapters.remote.session import Closed, Link, Session, Update, pieces
from asrbench.adapters.remote.websocket import WebSocket
from asrbench.transcript import Transcript

_LONGEST_MESSAGE = 2**17  # Samples: half of the Python server's limit of 1 MiB.


class SherpaOnnx(LiveServer):
    """Files and live streams to a sherpa-onnx streaming server."""

    class Options(RemoteOptions):
        #: The protocol has no header, so this must be the server's own rate.
        sample_rate: PositiveInt = 16_000

    default_url = "ws://127.0.0.1:6006"
    tested = "loopback servers that follow its source"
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
        for piece in pieces(chunk, _LONGEST_MESSAGE):
            self.link.send(piece.astype("<f4").tobytes())

    def send_end(self) -> None:
        self.link.send("Done")

    def read(self, message: bytes) -> Update | None:
        if message == b"Done!":
            self.finish()
            return None
        answer = parse(message)
        part = Transcript(text_of(answer["text"]))
        if "is_final" not in answer:
            # The Python server shows an endpoint only by moving on to the next segment.
            moved_on = bool(self.text()) and answer["segment"] not in self.segments
            self.segments[answer["segment"]] = part
            self._flushed = self.ending
            return Update(endpoint=moved_on)
        # Some models leave `segment` and `start_time` at 0, so their later times say nothing.
        times, start_s = answer.get("timestamps"), answer.get("start_time", 0)
        placed = start_s or not self._finals
        self.revise(part, bool(answer["is_final"]))
        heard_s = float(start_s + times[-1]) if times and placed else None
        return Update(heard_s, bool(answer["is_final"] and part.text))

    def closed(self, error: Closed) -> None:
        """The Python server ends with one more result and a normal close."""
        if not (self._flushed and error.code == 1000):
            raise error
        self.done = True
