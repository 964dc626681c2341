"""The framing of the Wyoming protocol."""

import json
from typing import Any, NamedTuple

from asrbench.adapters.remote.answers import json_object, reading
from asrbench.adapters.remote.duplex import Duplex


class Event(NamedTuple):
    type: str
    data: dict[str, Any]
    payload: bytes = b""


class EventLink:
    """An event is a line of JSON, then `data_length` bytes of JSON, then the payload."""

    def __init__(self, duplex: Duplex) -> None:
        self._duplex = duplex
        self._buffer = bytearray()

    def send(self, message: Event) -> None:
        data = json.dumps(message.data).encode()
        header = {"type": message.type, "data_length": len(data)}
        if message.payload:
            header["payload_length"] = len(message.payload)
        self._duplex.write(json.dumps(header).encode() + b"\n" + data + message.payload)

    def receive(self, timeout_s: float) -> Event:
        while (event := self._buffered_event()) is None:
            self._buffer += self._duplex.read(timeout_s)
        return event

    def _buffered_event(self) -> Event | None:
        start = self._buffer.find(b"\n") + 1
        if not start:
            return None
        with reading(self._buffer):
            header = json_object(bytes(self._buffer[:start]))
            middle = start + (header.get("data_length") or 0)
            end = middle + (header.get("payload_length") or 0)
            if not start <= middle <= end:
                raise ValueError("a negative length")
            if len(self._buffer) < end:
                return None
            more = json_object(bytes(self._buffer[start:middle]) or b"{}")
            data = (header.get("data") or {}) | more
            event = Event(header["type"], data, bytes(self._buffer[middle:end]))
        del self._buffer[:end]
        return event

    def abort(self) -> None:
        self._duplex.abort()

    def close(self) -> None:
        self._duplex.close()
