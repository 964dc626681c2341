"""A socket that one thread reads while another writes."""

import select
import socket
import ssl
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from threading import Lock

from asrbench.adapters.remote.session import Closed

DROPPED = "the connection dropped before the transcript was complete"

_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Duplex:
    """TLS state must not be used by two threads at once, so each waits outside the lock."""

    def __init__(self, sock: socket.socket, send_timeout_s: float) -> None:
        sock.setblocking(False)
        self._sock = sock
        self._send_timeout_s = send_timeout_s
        secure = isinstance(sock, ssl.SSLSocket)
        self._lock: AbstractContextManager[object] = Lock() if secure else nullcontext()

    def write(self, data: bytes) -> None:
        left = memoryview(data)
        while left:
            try:
                with self._lock:
                    left = left[self._sock.send(left) :]
            except _NOT_YET:
                self._wait(select.POLLOUT, self._send_timeout_s)
            except OSError:
                raise Closed(DROPPED) from None

    def read(self, timeout_s: float) -> bytes:
        """Return some bytes, or raise TimeoutError or Closed."""
        deadline = time.monotonic() + timeout_s
        while True:
            # A TLS record is at most 16 KiB, so a read leaves nothing that a poll would miss.
            self._wait(select.POLLIN, deadline - time.monotonic())
            try:
                with self._lock:
                    data = self._sock.recv(65_536)
            except _NOT_YET:
                continue
            except OSError:
                data = b""
            if not data:
                raise Closed(DROPPED)
            return data

    def _wait(self, event: int, timeout_s: float) -> None:
        poll = select.poll()
        poll.register(self._sock, event)
        if not poll.poll(1000 * max(timeout_s, 0)):
            raise TimeoutError

    def abort(self) -> None:
        with suppress(OSError):
            # SSLSocket's own shutdown would turn encryption off for a write that races it.
            socket.socket.shutdown(self._sock, socket.SHUT_RDWR)

    def close(self) -> None:
        self._sock.close()
