"""Keep keys and URL credentials out of everything that is stored or printed."""

import os
import re
from typing import Any
from urllib.parse import quote

from asrbench.errors import InputError

MASK = "***"
# A shorter value, such as the "EMPTY" that open servers are given, is ordinary text too.
_SHORTEST_SECRET = 6

_SECRET_NAME = (
    r"(?:[\w-]*(?:api[-_]?key|secret(?:[-_]?key)?|password|passwd|signature|credentials?"
    r"|(?:access|subscription|private)[-_]?key|(?:access|auth|api|hf|security)[-_]?token)"
    r"|token|authorization)"
)
_SECRET_FIELD = re.compile(_SECRET_NAME, re.I)
_SECRET_FLAG = re.compile(rf"--?{_SECRET_NAME}", re.I)
_SECRET_VARIABLE = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$", re.I)
_IN_TEXT = (
    # A password that was typed unescaped can hold "/" or "@".
    (re.compile(r"://(?:[^\s/@:]*:[^\s'\"]*|[^\s/]*)@"), f"://{MASK}@"),
    (re.compile(r"^[^\s/@:]+:[^\s/]+@"), f"{MASK}@"),
    (re.compile(rf"([?&](?:{_SECRET_NAME}|key|sig|auth|code)=)[^&\s#'\"]+", re.I), rf"\1{MASK}"),
    (re.compile(rf"((?<![\w-])--{_SECRET_NAME}=)\S+", re.I), rf"\1{MASK}"),
    (re.compile(r"(authorization: *(?:(?:bearer|token|basic) +)?)[^\s'\"]+", re.I), rf"\1{MASK}"),
)

_remembered: set[str] = set()


def remember(secret: str) -> None:
    """Have `redact` hide this value from now on, in this process."""
    _remembered.add(secret)


def is_variable_name(name: str) -> bool:
    """Tell the name of an environment variable from a key that was pasted in its place."""
    return name in os.environ or re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) is not None


def read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"the key is missing: set the environment variable {variable}")
    remember(key)
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break or a character that no key has")
    return key


def redact(value: Any) -> Any:
    """Return a string or a nested JSON value with its secrets masked.

    Those are URL credentials, key-like query parameters, fields and flags, and the values of
    the variables that an `api_key_env` names or whose own names end in KEY, TOKEN or the like.
    """
    remember_keys(value)
    found = {os.environ[name].strip() for name in os.environ if _SECRET_VARIABLE.search(name)}
    secrets = {s for s in found | _remembered if len(s) >= _SHORTEST_SECRET}
    spellings = secrets | {quote(secret, safe="", errors="replace") for secret in secrets}
    return _masked(value, sorted(spellings, key=len, reverse=True))


def remember_keys(value: Any) -> None:
    """Remember the key of every `api_key_env` in a nested JSON value."""
    if isinstance(value, dict):
        if isinstance(name := value.get("api_key_env"), str):
            remember(os.environ.get(name, "").strip())
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            remember_keys(item)


def _masked(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, MASK)
        for pattern, replacement in _IN_TEXT:
            value = pattern.sub(replacement, value)
        return value
    if isinstance(value, dict):
        return {k: MASK if _is_secret(k, v) else _masked(v, secrets) for k, v in value.items()}
    if isinstance(value, list | tuple):
        flagged = [isinstance(item, str) and _SECRET_FLAG.fullmatch(item) for item in value]
        return [
            MASK if after_flag else _masked(item, secrets)
            for after_flag, item in zip([None, *flagged], value, strict=False)
        ]
    return value


def _is_secret(name: Any, value: Any) -> bool:
    if not (isinstance(name, str) and isinstance(value, str)):
        return False
    if name == "api_key_env":
        return not is_variable_name(value)
    return _SECRET_FIELD.fullmatch(name) is not None
