"""What every remote adapter shares: its options, its key and its connections."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any, ClassVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from asrbench.adapters.base import Adapter, Decoding
from asrbench.adapters.remote.answers import ServiceError, excerpt
from asrbench.adapters.remote.endpoint import Endpoint, tls_context
from asrbench.adapters.remote.secrets import is_variable_name, read_key, redact

_CONNECT_TIMEOUT_S = 10.0
_DAY_S = 86_400


class RemoteOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)
    schemes: ClassVar[tuple[str, ...]] = ("https", "http", "wss", "ws")

    base_url: str | None = Field(None, validation_alias=AliasChoices("base_url", "url"))
    api_key_env: str | None = None
    proxy: str | None = None
    #: How long the server may leave a call without progress. Left out, it is the system's own
    #: `timeout_s`, which grows with the audio, that ends a hung call.
    timeout_s: float = Field(_DAY_S, gt=0, le=_DAY_S)

    @field_validator("base_url", "proxy")
    @classmethod
    def _usable_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        schemes = ("http",) if info.field_name == "proxy" else cls.schemes
        if url is not None and Endpoint(url).scheme not in schemes:
            raise ValueError(f"must start with {' or '.join(s + '://' for s in schemes)}")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not is_variable_name(name):
            raise ValueError("give the name of an environment variable, never the key itself")
        return name


class Remote(Adapter):
    remote = True
    Options: ClassVar[type[RemoteOptions]] = RemoteOptions

    default_url: ClassVar[str]
    #: The variable that holds the key for `default_url`. Other hosts never get it unasked.
    default_key_env: ClassVar[str | None] = None
    #: What stands before the key in the Authorization header.
    key_prefix: ClassVar[str] = "Bearer "

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.endpoint = Endpoint(self.settings.base_url or self.default_url)
        self.proxy = Endpoint(self.settings.proxy) if self.settings.proxy else None
        self.headers: dict[str, str] = {}
        self._peer: tuple[str, int] | None = None

    @property
    def key_variable(self) -> str | None:
        """The environment variable whose value goes to the server."""
        at_home = self.endpoint.address == Endpoint(self.default_url).address
        default = self.default_key_env if at_home and self.endpoint.secure else None
        return self.settings.api_key_env or default

    def load(self) -> None:
        if self.key_variable:
            self.headers["Authorization"] = self.key_prefix + read_key(self.key_variable)
        elif self.endpoint.basic_auth:
            self.headers["Authorization"] = self.endpoint.basic_auth
        if self.endpoint.secure:
            tls_context()  # Reading the trust store is not part of a connection's set-up.

    def dial(self) -> socket.socket:
        sock = self.endpoint.dial(min(self.settings.timeout_s, _CONNECT_TIMEOUT_S), self.proxy)
        sock.settimeout(self.settings.timeout_s)
        self._peer = None if self.proxy else sock.getpeername()[:2]
        return sock

    def connect_socket(self) -> socket.socket:
        """Return a connection that is ready for the protocol's first byte."""
        sock = self.dial()
        if self.endpoint.secure:
            return tls_context().wrap_socket(sock, server_hostname=self.endpoint.host)
        return sock

    def ping(self) -> None:
        """Make one TCP handshake: the same for every protocol, and it opens no billed session."""
        with self.network():
            if self._peer:  # No name look-up.
                socket.create_connection(self._peer, _CONNECT_TIMEOUT_S).close()
            else:
                self.dial().close()

    @contextmanager
    def network(self) -> Iterator[None]:
        """Name the server in a network error."""
        try:
            yield
        except TimeoutError:
            raise ServiceError(f"{self.endpoint.address} did not answer in time") from None
        except (OSError, HTTPException) as error:
            cause = excerpt(f"{type(error).__name__}: {error}")
            raise ServiceError(f"connection to {self.endpoint.address} failed: {cause}") from None

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        hidden = {"base_url", "api_key_env", "timeout_s"}
        settings = self.settings.model_dump(exclude=hidden, exclude_none=True)
        shown = {name: value for name, value in settings.items() if value != {}}
        return redact({"server": self.endpoint.address, **shown})
