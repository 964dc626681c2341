"""The WebSocket link of the live protocols."""

import re
import socket
import time
from contextlib import ExitStack, suppress
from typing import Any

import httpx
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus
from websockets.sync.client import ClientConnection, connect

from asrbench.adapters.remote.answers import ServiceError, excerpt, parse, reading, refusal
from asrbench.adapters.remote.base import Remote
from asrbench.adapters.remote.endpoint import tls_context
from asrbench.adapters.remote.session import Closed, Link
from asrbench.errors import AsrbenchError, Retry

# The standard's "try again later", and AssemblyAI's "too many sessions".
_BUSY_CODES = (1013, 3009)
_BUSY_TEXT = re.compile(r'rate_limit_exceeded|too many concurrent|"error_code": ?3009', re.I)


class _Connection(ClientConnection):
    def handshake(self, *args: Any, **kwargs: Any) -> None:
        """Raise our own errors, which also stops the library from following a redirect."""
        try:
            super().handshake(*args, **kwargs)
        except InvalidStatus as error:
            response = error.response
            headers = httpx.Headers(list(response.headers.raw_items()), "latin-1")
            raise refusal(response.status_code, headers, bytes(response.body or b"")) from None
        except (InvalidHandshake, ConnectionClosed) as error:
            raise ServiceError(f"no WebSocket handshake: {excerpt(error)}") from None


class WebSocket:
    def __init__(self, remote: Remote, target: str) -> None:
        secure = remote.endpoint.secure
        self._stack = ExitStack()
        self._connection = self._stack.enter_context(
            connect(
                f"{'wss' if secure else 'ws'}://{remote.endpoint.address}{target}",
                sock=remote.dial(),
                ssl=tls_context() if secure else None,
                proxy=None,
                additional_headers=remote.headers,
                compression=None,
                open_timeout=remote.settings.timeout_s,
                ping_interval=None,
                close_timeout=2,
                max_size=2**24,
                max_queue=None,
                create_connection=_Connection,
            )
        )

    def send(self, message: str | bytes) -> None:
        try:
            self._connection.send(message)
        except ConnectionClosed:
            raise Closed("the server closed the stream") from None

    def receive(self, timeout_s: float) -> str | bytes:
        try:
            return self._connection.recv(timeout_s)
        except ConnectionClosed as error:
            raise _why_closed(error) from None

    def abort(self) -> None:
        with suppress(OSError):
            self._connection.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._stack.close()


def expect(link: Link, kind: str, timeout_s: float) -> None:
    """Wait for a JSON message of this `type`, as a greeting does."""
    deadline = time.monotonic() + timeout_s
    while (left_s := deadline - time.monotonic()) > 0:
        raw = link.receive(left_s)
        with reading(raw):
            message = parse(raw)
        if message.get("type") == kind:
            return
        if message.get("error"):
            raise server_error(raw)
    raise TimeoutError


def server_error(raw: str | bytes) -> AsrbenchError:
    """Return the error for an error message inside a stream."""
    text = excerpt(raw)
    return (Retry if _BUSY_TEXT.search(text) else ServiceError)(
        f"the server reported an error: {text}"
    )


def _why_closed(error: ConnectionClosed) -> AsrbenchError:
    if error.rcvd is None:
        return Closed("the connection dropped before the transcript was complete")
    code, reason = error.rcvd.code, excerpt(error.rcvd.reason)
    message = f"the server closed the stream early, with code {code}: {reason}"
    if code in _BUSY_CODES or _BUSY_TEXT.search(reason):
        return Retry(message)
    return Closed(message, code)
