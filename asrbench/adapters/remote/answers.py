"""Turn a server's refusals and unreadable answers into failures and retries."""

import json
import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence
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
_ERROR_FIELDS = ("error", "error_code", "error_message", "err_code")
_BUSY_TEXT = re.compile(r'rate_limit_exceeded|too many concurrent|"error_code": ?3009', re.I)
_FAULT_TEXT = re.compile(r'server_error|"error_code": ?3005', re.I)


class ServiceError(AsrbenchError):
    """A call got no usable answer. It is counted as a failure, and never scored."""


class Unavailable(Retry):
    """A server's own fault, which another try may not meet. It is not a rate limit."""

    limited = False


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
    kind = error_kind(status)
    # Exhausted credit is a 429 too, but no wait cures it.
    hopeless = b"insufficient_quota" in body or headers.get("x-should-retry") == "false"
    if issubclass(kind, Retry) and not hopeless:
        return kind(message, retry_after_s(headers))
    return ServiceError(f"{message} ({_HINTS[status]})" if status in _HINTS else message)


def error_kind(status: int) -> type[AsrbenchError]:
    """Retry the statuses that the vendors' SDKs do."""
    if status in (429, 503):
        return Retry
    return Unavailable if status in (408, 409) or 500 <= status < 600 else ServiceError


def server_error(said: object, status: int = 400) -> AsrbenchError:
    """Return the error that a server put in words. `status` is HTTP's name for its kind."""
    text = excerpt(said)
    status = 429 if is_busy(text) else 500 if _FAULT_TEXT.search(text) else status
    return error_kind(status)(f"the server reported an error: {text}")


def is_busy(text: str) -> bool:
    return _BUSY_TEXT.search(text) is not None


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


def json_object(body: str | bytes) -> dict[str, Any]:
    message = json.loads(body)
    if not isinstance(message, dict):
        raise TypeError("not a JSON object")
    return message


def parse(body: str | bytes) -> dict[str, Any]:
    """Read an answer. One that names an error is no transcript, whatever its HTTP status."""
    message = json_object(body)
    if error := {name: message[name] for name in _ERROR_FIELDS if message.get(name)}:
        code = error.get("error_code")
        named = {name: message[name] for name in ("code", "err_msg") if name in message}
        raise server_error(json.dumps(error | named), code if isinstance(code, int) else 400)
    return message


def text_of(value: object) -> str:
    """Accept only a string, since a null must not pass for an empty transcript."""
    if not isinstance(value, str):
        raise TypeError("not a string")
    return " ".join(value.split())


def timed_words(items: Iterable[Any], key: str = "word", per_second: int = 1) -> list[Word]:
    """Read words that have a `start` and an `end`. Some services leave those out of a few."""
    return [
        Word(text_of(item[key]), item["start"] / per_second, item["end"] / per_second)
        for item in items
        if item.get("start") is not None and item.get("end") is not None
    ]


def whole_words(pieces: Sequence[Word]) -> list[Word]:
    """Join sub-word tokens, of which one that starts with a space starts a word."""
    spaced = any(piece.word.startswith(" ") for piece in pieces)
    words: list[Word] = []
    for text, start, end in pieces:
        if spaced and words and not text.startswith(" "):
            words[-1] = Word(words[-1].word + text, words[-1].start, end)
        else:
            words.append(Word(text, start, end))
    return [word._replace(word=word.word.strip()) for word in words if word.word.strip()]
