"""One utterance of a live protocol: what to send, and what the answers add up to."""

import base64
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from asrbench.adapters.base import Audio
from asrbench.adapters.pcm import pcm16
from asrbench.adapters.remote.answers import ServiceError
from asrbench.transcript import Transcript, Word


class Closed(ServiceError):
    """The server ended the connection. `code` is its WebSocket close code, if it sent one."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class Link(Protocol):
    """A two-way connection. One thread may send while another receives."""

    def send(self, message: Any) -> None: ...

    def receive(self, timeout_s: float) -> Any:
        """Return the next message, or raise TimeoutError or Closed."""

    def abort(self) -> None:
        """Break the connection at once, waking any thread that waits on it."""

    def close(self) -> None: ...


def base64_pcm(chunk: Audio) -> str:
    return base64.b64encode(pcm16(chunk)).decode()


def pieces(audio: Audio, size: int) -> Iterator[Audio]:
    """Split audio for a protocol that limits the samples in a message."""
    return (audio[start : start + size] for start in range(0, len(audio), size))


class Update(NamedTuple):
    """An answer that changed or confirmed the text."""

    #: The audio position that it covers, if the protocol gives one.
    heard_s: float | None = None
    #: The server says that the speaker has finished.
    endpoint: bool = False


class Session:
    #: The protocol's message that forces the end of a turn, if that is not the end of the stream.
    finalize: str | None = None

    def __init__(self, link: Link) -> None:
        self.link = link
        #: The client has begun to end the stream, so what follows may be a forced flush.
        self.ending = False
        #: The server has said all that it will.
        self.done = False
        #: Set by a session that cannot tell: it is done if nothing more comes in this long.
        self.quiet_s: float | None = None
        #: The latest version of each segment, in spoken order.
        self.segments: dict[Hashable, Transcript] = {}
        #: The samples of the clip that it has taken so far.
        self.samples = 0
        self._finals = 0

    def take(self, chunk: Audio) -> None:
        """Take in one chunk of the clip, even one that comes after the server's last word."""
        self.samples += len(chunk)
        if not self.done:
            self.send_audio(chunk)

    def send_audio(self, chunk: Audio) -> None:
        self.link.send(pcm16(chunk))

    def send_end(self) -> None:
        raise NotImplementedError

    def send_finalize(self) -> None:
        self.link.send(self.finalize)

    def read(self, message: Any) -> Update | None:
        """Take in one message from the server."""
        raise NotImplementedError

    def revise(self, part: Transcript, final: bool) -> None:
        """Replace the open segment. A final version closes it."""
        self.segments[self._finals] = part
        self._finals += final

    def finish(self) -> None:
        """Take in the server's last word. Before the audio's end, it leaves the text cut short."""
        if not self.ending:
            raise ServiceError("the server ended the stream before the audio was over")
        self.done = True

    def closed(self, error: Closed) -> None:
        """Take in a close that came before `done`. Half a transcript is never a result."""
        raise error

    def check_complete(self) -> None:
        """Raise if the text, now that the clip is over, covers only a part of it."""

    def parts(self) -> Sequence[Transcript]:
        return list(self.segments.values())

    def text(self) -> str:
        return " ".join(part.text for part in self.parts() if part.text)

    def words(self) -> list[Word]:
        return [word for part in self.parts() for word in part.words or ()]
