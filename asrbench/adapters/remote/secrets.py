"""Keeping secrets out of everything that is stored or printed. What is in doubt is masked."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from asrbench.adapters.remote import secret_signs as signs
from asrbench.errors import InputError

MASK = "***"
# A shorter value, such as the "EMPTY" that open servers are given, is ordinary text too.
_SHORTEST_SECRET = 6
#: How long a run of letters and digits must be to look random where keys are often put.
_SHORTEST_DOUBTFUL = 8

_SCHEME = r"(?:(?i:bearer|token|basic|key|apikey) +)?"
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*")
_HEADER = re.compile(r"([\w-]+)(: *)(.+)", re.S)
_NO_SECRET = re.compile(r"(?i)|true|false|none|null|\*\*\*|<.*>|\[.*\]|\{\w+\}|\$\w+|\$\{\w+\}")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:END [A-Z ]*KEY-----|\Z)", re.S)
# A password that was typed unescaped can hold "/" or "@".
_LOGIN = re.compile(r"(?<=://)(?:[^\s/@:]*:[^\s'\"]{0,999}|[^\s/]*)(?=@)|^[^\s/@:]+:[^\s/]+(?=@)")
_QUERY = re.compile(r"(?<=[?&])([\w.%\[\]-]+)=([^&\s#'\"]+)")
_FLAGGED = re.compile(rf"(?<![\w-])({_FLAG.pattern})(=| +)(?!-)('[^']*'|\"[^\"]*\"|[^\s'\"]+)")
_NAMED = re.compile(r"(?<![\w-])([\w-]+)(\\?['\"]?(?:=| *: *)b?\\?['\"]|=|: *)")
_NAMED_VALUE = re.compile(rf"{_SCHEME}((?<=['\"])[^'\"\\\n]+|[^\s'\"\\,;&#)}}]+)")
_BEARER = re.compile(r"(?<=\b[Bb]earer )(?![a-z]+\b(?![-.=]\w))[\w.~+/=-]+")
_URL_OR_WORD = re.compile(r"(\w+://[^\s/'\"]*)([^\s?#'\"]*)|[\w~+/.-]+={0,2}(?![^\W_])|[\w~+/.-]+")

_remembered: set[str] = set()


def remember(secret: str) -> None:
    """Have `redact` hide this value from now on, in this process."""
    _remembered.add(secret)


def remember_keys(options: Any) -> None:
    """Remember every secret in a nested JSON value, and in the variables that it names."""
    finder = _Masker()
    finder.value(options)
    _remembered.update(finder.found, finder.in_variables)


def is_variable_name(name: str) -> bool:
    """Tell the name of an environment variable from a key that was pasted in its place."""
    plain = re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) is not None and not signs.looks_random(name)
    return name in os.environ or plain


def read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"the key is missing: set the environment variable {variable}")
    remember(key)
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break or a character that no key has")
    return key


def redact(value: Any, by_looks: bool = True) -> Any:
    """Return a string or a nested JSON value with its secrets masked.

    Those are what has been remembered, the values of key-like environment variables, whatever
    stands under a key-like name, headers, URL credentials, and words that look random.
    The last is left out for our own messages, which name clips and commits, by `by_looks=False`.
    """
    from_environment = {
        text.strip()
        for name, text in os.environ.items()
        if signs.is_secret_name(name) and not signs.is_path(text)
    }
    masker = _Masker(_spellings(from_environment | _remembered), by_looks)
    masked = masker.value(value)
    if masker.in_variables - _remembered:
        _remembered.update(masker.in_variables)
        return redact(value, by_looks)
    return masked


def without_keys(transcript: str) -> str:
    """Mask only remembered secrets that no speaker could have said."""
    unspeakable = {s for s in _remembered if re.search(r"\d", s) and re.search(r"[^\W\d]", s)}
    for secret in _spellings(unspeakable):
        transcript = transcript.replace(secret, MASK)
    return transcript


def _spellings(secrets: set[str]) -> list[str]:
    """Each secret as typed, in a URL and in JSON, longest first."""
    found = {
        spelling
        for secret in secrets
        if len(secret) >= _SHORTEST_SECRET
        for spelling in (
            secret,
            quote(secret, safe="", errors="replace"),
            quote_plus(secret, errors="replace"),
            json.dumps(secret)[1:-1],
        )
    }
    return sorted(found, key=len, reverse=True)


class _Masker:
    """One walk over a value, which masks its secrets and collects them."""

    def __init__(self, known: Sequence[str] = (), by_looks: bool = True) -> None:
        self._known, self._by_looks = known, by_looks
        self.found: set[str] = set()
        #: The values of the environment variables that fields such as `api_key_env` name.
        self.in_variables: set[str] = set()

    def value(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            if name.lower().endswith("headers"):
                return {key: self._header(str(key), item) for key, item in value.items()}
            return {key: self._field(str(key), item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            if name.lower().endswith("headers"):
                return [self._argument("-H", item) for item in value]
            before = ["", *map(str, value)]
            return [self._argument(*pair) for pair in zip(before, value, strict=False)]
        return self._text(value, signs.is_public_name(name)) if isinstance(value, str) else value

    def _field(self, name: str, value: Any) -> Any:
        if isinstance(value, str) and name.endswith("_env") and signs.is_secret_name(name[:-4]):
            self.in_variables.add(os.environ.get(value, "").strip())
            return value if is_variable_name(value) else self._hide(value)
        return self._all_of(value) if signs.is_secret_name(name) else self.value(value, name)

    def _header(self, name: str, value: Any) -> Any:
        plain = signs.is_plain_header(name) or signs.is_public_name(name)
        return self.value(value, name) if plain else self._all_of(value)

    def _argument(self, before: str, value: Any) -> Any:
        """An item of a list, such as a command's argument, given the item before it."""
        if not isinstance(value, str | int) or _FLAG.fullmatch(str(value)):
            return self.value(value)
        text = str(value)
        flag, equals, rest = text.partition("=")
        if equals and _FLAG.fullmatch(flag):
            return f"{flag}={self._argument(flag, rest)}"
        if before in ("-H", "--header") and (header := _HEADER.fullmatch(text)):
            return header[1] + header[2] + self._header(header[1], header[3])
        if not _FLAG.fullmatch(before):
            return self.value(value)
        if signs.is_secret_name(before):
            return self._all_of(value)
        login = before in ("-u", "-U", "--user", "--proxy-user") and ":" in text
        doubtful = before in ("-k", "-p", "-b") and signs.looks_random(text, _SHORTEST_DOUBTFUL)
        if (login or doubtful) and "://" not in text:
            return self._hide(text)
        return self.value(value, "model" if before == "-m" else before)

    def _all_of(self, value: Any) -> Any:
        """Mask what stands under a secret's name, unless it only switches or points to one."""
        if isinstance(value, dict):
            return {key: self._all_of(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._all_of(item) for item in value]
        text = str(value)
        small = not isinstance(value, str) and len(text) < 4
        if small or _NO_SECRET.fullmatch(text) or signs.is_path(text) or text.endswith(".json"):
            return value
        scheme = re.match(_SCHEME, text)
        assert scheme
        return scheme[0] + self._hide(text[scheme.end() :])

    def _hide(self, secret: str) -> str:
        if secret != MASK:
            self.found |= {secret, unquote(secret), *re.findall(r"=([^\s;=]+)", secret)}
            if re.fullmatch(r"[^\s:]*:\S*", secret):  # a login, which is sent in base 64
                user, _, password = unquote(secret).partition(":")
                encoded = b64encode(unquote(secret).encode(errors="replace")).decode()
                self.found |= {password or user, encoded}
        return MASK

    def _text(self, text: str, public: bool = False) -> str:
        for secret in self._known:
            text = text.replace(secret, MASK)
        for pattern in _PRIVATE_KEY, _LOGIN, _BEARER:
            text = pattern.sub(lambda match: self._hide(match[0]), text)
        text = _QUERY.sub(self._parameter, text)
        text = _FLAGGED.sub(self._flagged, text)
        return _URL_OR_WORD.sub(lambda match: self._word(match, public), self._named(text))

    def _parameter(self, match: re.Match[str]) -> str:
        name, value = match.groups()
        doubtful = not signs.is_public_name(name) and signs.looks_random(value, _SHORTEST_DOUBTFUL)
        secret = doubtful or signs.is_secret_name(name) or name == "code"
        return f"{name}={self._all_of(value) if secret else value}"

    def _flagged(self, match: re.Match[str]) -> str:
        """A flag and its value inside a longer text, such as a line for a shell."""
        flag, between, value = match.groups()
        mark = value[0] if value[0] in "'\"" else ""
        return f"{flag}{between}{mark}{self._argument(flag, value.strip(mark))}{mark}"

    def _named(self, text: str) -> str:
        """Mask `name=value` and `name: value`, but not prose such as "api_key: is required"."""
        parts, end = [], 0
        for match in _NAMED.finditer(text):
            name, between = match.groups()
            secret = match.start() >= end and signs.is_secret_name(name)
            if secret and (value := _NAMED_VALUE.match(text, match.end())):
                prose = between.strip() == ":" and re.fullmatch(r"[A-Za-z_.]+:?", value[1])
                if not prose or name.lower() == "authorization":
                    parts += [text[end : value.start(1)], self._all_of(value[1])]
                    end = value.end(1)
        return "".join([*parts, text[end:]])

    def _word(self, match: re.Match[str], public: bool) -> str:
        judge = signs.has_vendor_prefix if public or not self._by_looks else signs.looks_random
        if match[1]:  # a URL: its host is always shown
            parts = match[2].split("/")
            return match[1] + "/".join(self._hide(part) if judge(part) else part for part in parts)
        word = match[0].rstrip(".")
        return self._hide(word) + match[0][len(word) :] if judge(word) else match[0]
