"""The WebSocket link of the live protocols.

It drives the library's I/O-free protocol itself. The library's threaded client would put one more
thread between each answer and its time stamp, and would follow redirects.
"""

import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Lock
from typing import Any

import httpx
from websockets.client import ClientProtocol
from websockets.frames import DATA_OPCODES, CloseCode, Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.uri import parse_uri

from asrbench.adapters.remote.answers import (
    ServiceError,
    Unavailable,
    excerpt,
    is_busy,
    parse,
    reading,
    refusal,
)
from asrbench.adapters.remote.base import Remote
from asrbench.adapters.remote.duplex import DROPPED, Duplex
from asrbench.adapters.remote.session import Closed, Link
from asrbench.errors import AsrbenchError, Retry

# The standard's "try again later", and AssemblyAI's "too many sessions".
_BUSY_CODES = (1013, 3009)
# The standard's internal error, restart and bad gateway, and AssemblyAI's server error.
_FAULT_CODES = (1011, 1012, 1014, 3005)
#: The code of a close that gave none.
NO_CODE = CloseCode.NO_STATUS_RCVD

Reader = Callable[[bytes], dict[str, Any]]


class WebSocket:
    """Its messages are received as bytes, whether they were sent as text or not."""

    def __init__(self, remote: Remote, target: str, headers: Mapping[str, str] = {}) -> None:
        endpoint, timeout_s = remote.endpoint, remote.settings.timeout_s
        uri = parse_uri(f"{'wss' if endpoint.secure else 'ws'}://{endpoint.address}{target}")
        self._protocol = ClientProtocol(uri, max_size=2**24)
        self._state_lock, self._write_lock = Lock(), Lock()
        self._events: deque[Frame | Response] = deque()
        self._fragments = b""
        self._duplex = Duplex(remote.connect_socket(), timeout_s)
        try:
            self._handshake({**remote.headers, **headers}, timeout_s)
        except BaseException:
            self._duplex.close()
            raise

    def _handshake(self, headers: dict[str, str], timeout_s: float) -> None:
        request = self._protocol.connect()
        request.headers.update(headers)
        self._protocol.send_request(request)
        self._flush()
        deadline = time.monotonic() + timeout_s
        try:
            while not (self._events or self._protocol.handshake_exc):
                self._read(deadline)
        except Closed:  # A refusal's body may end only with the connection.
            self._protocol.receive_eof()
            self._events.extend(self._protocol.events_received())  # type: ignore[arg-type]
        response = self._events.popleft() if self._events else None
        if isinstance(response, Response) and response.status_code != 101:
            answered = httpx.Headers(list(response.headers.raw_items()), "utf-8")
            raise refusal(response.status_code, answered, bytes(response.body or b""))
        if self._protocol.handshake_exc:
            raise ServiceError(f"no WebSocket handshake: {excerpt(self._protocol.handshake_exc)}")

    def send(self, message: str | bytes) -> None:
        with self._state_lock:
            if self._protocol.state is not State.OPEN:
                raise self._why_closed()
            if isinstance(message, str):
                self._protocol.send_text(message.encode())
            else:
                self._protocol.send_binary(message)
        with self._write_lock:
            self._flush()

    def receive(self, timeout_s: float) -> bytes:
        deadline = time.monotonic() + timeout_s
        while True:
            while self._events:
                frame = self._events.popleft()
                if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                    self._fragments += frame.data
                    if frame.fin:
                        message, self._fragments = self._fragments, b""
                        return message
            if self._protocol.state is not State.OPEN:
                raise self._why_closed()
            self._read(deadline)

    def _read(self, deadline: float) -> None:
        data = self._duplex.read(deadline - time.monotonic())
        with self._state_lock:
            self._protocol.receive_data(data)
            events = self._protocol.events_received()
        self._events.extend(events)  # type: ignore[arg-type]
        # A ping or a close is owed an answer. A sender that is held up will take it along.
        owed = any(isinstance(e, Frame) and e.opcode in (Opcode.PING, Opcode.CLOSE) for e in events)
        if owed and self._write_lock.acquire(timeout=0.1):
            try:
                with suppress(Closed):
                    self._flush()
            finally:
                self._write_lock.release()

    def _flush(self) -> None:
        while True:
            with self._state_lock:
                data = b"".join(self._protocol.data_to_send())
            if not data:
                return
            self._duplex.write(data)

    def _why_closed(self) -> AsrbenchError:
        close = self._protocol.close_rcvd
        if close is None:
            fault = self._protocol.parser_exc
            return Closed(f"malformed WebSocket frame: {excerpt(fault)}" if fault else DROPPED)
        reason = excerpt(close.reason)
        message = f"the server closed the stream early, with code {close.code}: {reason}"
        if close.code in _BUSY_CODES or is_busy(reason):
            return Retry(message)
        if close.code in _FAULT_CODES:
            return Unavailable(message)
        return Closed(message, close.code)

    def abort(self) -> None:
        self._duplex.abort()

    def close(self) -> None:
        """Say goodbye, but wait for no answer: that round trip is no part of any delay."""
        with suppress(Closed, TimeoutError):
            if self._protocol.state is State.OPEN:
                self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            self._flush()
        self._duplex.close()


def expect(
    link: Link, kind: str, timeout_s: float, field: str = "type", read: Reader = parse
) -> None:
    """Wait for a JSON message of this kind, as a greeting does. `read` raises for an error."""
    deadline = time.monotonic() + timeout_s
    while (left_s := deadline - time.monotonic()) > 0:
        raw = link.receive(left_s)
        with reading(raw):
            if read(raw).get(field) == kind:
                return
    raise TimeoutError
