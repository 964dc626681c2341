"""Turn a server's refusals and unreadable answers into failures and retries."""

import json
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Protocol

from asrbench.adapters.remote.secrets import redact
from asrbench.errors import AsrbenchError, Retry
from asrbench.transcript import Word

_HINTS = {
    401: "check the key that api_key_env names",
    403: "check the key that api_key_env names",
    404: "check base_url and model",
    413: "the clip is over the server's size limit",
}


class ServiceError(AsrbenchError):
    """A call got no usable answer. It is counted as a failure, and never scored."""


class Headers(Protocol):
    def get(self, name: str, /) -> str | None: ...


def excerpt(body: object) -> str:
    """Quote a server's words on one short line. Servers echo keys, so mask before cutting."""
    text = body.decode(errors="replace") if isinstance(body, bytes | bytearray) else str(body)
    printable = "".join(c if c.isprintable() else " " for c in redact(text[:4000]))
    return " ".join(printable.split())[:300] or "(empty)"


def refusal(status: int, headers: Headers, body: bytes) -> AsrbenchError:
    """Return the error for an HTTP status other than success."""
    if 300 <= status < 400:
        return ServiceError(
            f"HTTP {status}: redirects are not followed, so that the key and the audio go only "
            f"to the configured host; it points to {excerpt(headers.get('Location') or '')}"
        )
    message = f"HTTP {status}: {excerpt(body or headers.get('dg-error') or '')}"
    # Exhausted credit is a 429 too, but no wait cures it.
    if status in (429, 503) and b"insufficient_quota" not in body:
        return Retry(message, retry_after_s(headers))
    return ServiceError(f"{message} ({_HINTS[status]})" if status in _HINTS else message)


def retry_after_s(headers: Headers) -> float | None:
    """Read the wait that a server asks for: milliseconds, seconds or an HTTP date."""
    for name, unit_s in (("retry-after-ms", 0.001), ("Retry-After", 1.0)):
        text = headers.get(name) or ""
        try:
            wait = float(text) * unit_s
        except ValueError:
            date = parsedate_tz(text)
            wait = mktime_tz(date) - time.time() if date else math.nan
        if math.isfinite(wait):
            return max(wait, 0.0)
    return None


@contextmanager
def reading(body: object) -> Iterator[None]:
    """Fail the call if the answer lacks the shape that the code inside expects."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ServiceError(f"malformed answer: {excerpt(body)}") from None


def parse(body: str | bytes) -> dict[str, Any]:
    message = json.loads(body)
    if not isinstance(message, dict):
        raise TypeError("not a JSON object")
    return message


def text_of(value: object) -> str:
    """Accept only a string, since a null must not pass for an empty transcript."""
    if not isinstance(value, str):
        raise TypeError("not a string")
    return " ".join(value.split())


def timed_words(items: Iterable[Any], key: str = "word", per_second: int = 1) -> list[Word]:
    return [
        Word(text_of(item[key]), item["start"] / per_second, item["end"] / per_second)
        for item in items
    ]
