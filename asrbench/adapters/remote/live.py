"""Run a live session: send in the calling thread, and receive in another."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from threading import Thread

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.remote.answers import reading
from asrbench.adapters.remote.base import Remote
from asrbench.adapters.remote.session import Closed, Link, Session, pieces
from asrbench.adapters.remote.upload import UPLOAD_NOTE, Upload
from asrbench.errors import AsrbenchError, Retry
from asrbench.transcript import Transcript

LIVE_NOTE = (
    "Streams are paced in real time. Encoding, the network and the server are inside every "
    "delay; each stream has a new connection, whose set-up is timed apart."
)
WORD_DELAY_NOTE = (
    "Its answers carry no audio position, so it has word delay but no first-token delay."
)


class Live(Remote):
    notes: Sequence[str] = (LIVE_NOTE,)
    _session: Session | None = None

    def connect(self, decoding: Decoding) -> Link:
        raise NotImplementedError

    def begin(self, link: Link, decoding: Decoding) -> Session:
        """Make the protocol's greeting, and return once the server is ready for audio."""
        raise NotImplementedError

    def prepare(self, decoding: Decoding) -> None:
        self._discard_prepared()
        self._session = self._open(decoding)

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> Transcript:
        return self._exchange(chunks, emit, decoding, is_turn=False)

    def stream_turn(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> Transcript:
        """Stream one turn, force its end, and emit the answer as final before hanging up."""
        return self._exchange(chunks, emit, decoding, is_turn=True)

    def _exchange(
        self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding, is_turn: bool
    ) -> Transcript:
        session, self._session = self._session or self._open(decoding), None
        try:
            with self.network():
                _Exchange(session, emit, self.settings.timeout_s, is_turn).run(chunks)
        finally:
            session.link.close()
        return Transcript(session.text(), session.words() if self.word_times else None)

    def close(self) -> None:
        self._discard_prepared()
        super().close()

    def _open(self, decoding: Decoding) -> Session:
        with self.network():
            link = self.connect(decoding)
            try:
                return self.begin(link, decoding)
            except BaseException:
                link.abort()
                link.close()
                raise

    def _discard_prepared(self) -> None:
        if session := self._session:
            self._session = None
            with suppress(AsrbenchError, OSError):
                session.send_end()  # A session that is left open can be billed.
            session.link.close()


class UploadAndLive(Upload, Live):
    """A service with one protocol for files and another for streams."""

    notes: Sequence[str] = (UPLOAD_NOTE, LIVE_NOTE)

    def prepare(self, decoding: Decoding) -> None:
        (Upload if decoding.chunk_ms is None else Live).prepare(self, decoding)


class LiveServer(Live):
    """A live protocol without a speed limit, so that it can take a whole clip as well."""

    notes: Sequence[str] = (
        LIVE_NOTE,
        "A file is sent as fast as the server takes it. Encoding, the upload and the answer are "
        "inside the timer.",
    )

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> Iterable[Transcript]:
        return [
            self.stream(
                pieces(clip, self.sample_rate // 2),
                lambda text, *, heard_s=None, final=False: None,
                decoding,
            )
            for clip in audio
        ]


class _Exchange:
    def __init__(self, session: Session, emit: Emit, timeout_s: float, is_turn: bool) -> None:
        self.session = session
        self.is_turn = is_turn
        self.emit = emit
        self.timeout_s = timeout_s
        self.progress_at = time.monotonic()
        self.heard_s = 0.0
        self.error: Exception | None = None

    def run(self, chunks: Iterator[Audio]) -> None:
        receiver = Thread(target=self._receive, daemon=True)
        receiver.start()
        try:
            self._send(chunks)
        except BaseException:
            self.session.link.abort()
            raise
        finally:
            receiver.join()
        if self.error:
            raise self.error
        self.session.check_complete()

    def _send(self, chunks: Iterator[Audio]) -> None:
        session = self.session
        # If the connection breaks, the receiver learns why, or that the answer was complete.
        for chunk in chunks:
            if self.error:
                return
            if len(chunk):
                with suppress(Closed, Retry):
                    session.take(chunk)
            self.progress_at = time.monotonic()
        if not session.done:
            session.ending = True
            with suppress(Closed, Retry):
                if self.is_turn and session.finalize:
                    session.send_finalize()
                # A server with nothing left to finalise may not answer, but it answers this.
                session.send_end()

    def _receive(self) -> None:
        try:
            while not self.session.done:
                self._take_one()
            if self.is_turn:
                self.emit(self.session.text(), final=True)
        except Exception as error:
            self.error = error
            self.session.link.abort()

    def _take_one(self) -> None:
        session = self.session
        patience_s = self.progress_at + self.timeout_s - time.monotonic()
        if patience_s <= 0:
            raise TimeoutError
        try:
            message = session.link.receive(session.quiet_s or patience_s)
        except TimeoutError:
            session.done = session.quiet_s is not None
            return
        except Closed as error:
            session.closed(error)
            return
        with reading(message):
            update = session.read(message)
        if update is not None:
            self.progress_at = time.monotonic()
            # A flush that closing the stream forced is not an endpoint: no live call gets one.
            final = update.endpoint and (self.is_turn or not session.ending)
            heard_s = update.heard_s
            if heard_s is not None:
                # A final result often names older audio than the partial text that it revises.
                heard_s = self.heard_s = max(self.heard_s, heard_s)
            self.emit(session.text(), heard_s=heard_s, final=final)
