"""What every remote adapter shares: its options, its key and its connections."""

import copy
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
)

from asrbench.adapters.base import Adapter, Decoding
from asrbench.adapters.remote.answers import ServiceError, excerpt
from asrbench.adapters.remote.endpoint import Endpoint, tls_context
from asrbench.adapters.remote.secrets import is_variable_name, read_key, redact

CONNECT_TIMEOUT_S = 10.0
_DAY_S = 86_400

#: Words and phrases that the service should favour.
Keywords = list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]]
#: A name that becomes part of a host's name or of a path, such as a region.
Label = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]*$")]


class RemoteOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)
    schemes: ClassVar[tuple[str, ...]] = ("https", "http", "wss", "ws")

    base_url: str | None = Field(None, validation_alias=AliasChoices("base_url", "url"))
    api_key_env: str | None = None
    proxy: str | None = None
    #: How long the server may leave a call without progress. Left out, it is the system's own
    #: `timeout_s`, which grows with the audio, that ends a hung call.
    timeout_s: float = Field(_DAY_S, gt=0, le=_DAY_S)

    @field_validator("base_url", "file_url", "proxy", check_fields=False)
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


class TwoModeOptions(RemoteOptions):
    """The options of a service whose files and streams take different fields."""

    #: Where files go, if not to `base_url`.
    file_url: str | None = None
    keywords: Keywords = []
    file_params: dict[str, Any] = {}
    stream_params: dict[str, Any] = {}


def merged(fields: Mapping[str, Any], params: Mapping[str, Any]) -> dict[str, Any]:
    """Lay a user's `params` over an adapter's fields, at every depth. None leaves one out."""
    result = dict(fields)
    for name, value in params.items():
        ours = result.get(name)
        both = isinstance(value, dict) and isinstance(ours, dict)
        result[name] = merged(result[name], value) if both else value
    return {
        name: merged(value, {}) if isinstance(value, dict) else value
        for name, value in result.items()
        if value is not None
    }


class Remote(Adapter):
    remote = True
    Options: ClassVar[type[RemoteOptions]] = RemoteOptions

    tested = "a loopback server that its SDK also talks to"

    #: `{region}` and the like are filled in from the options.
    default_url: ClassVar[str]
    #: For a service that takes files on another host.
    default_file_url: ClassVar[str | None] = None
    #: The variable that holds the key for those two. Other hosts never get it unasked.
    default_key_env: ClassVar[str | None] = None
    #: The header that carries the key, and what stands before the key in it.
    key_header: ClassVar[str] = "Authorization"
    key_prefix: ClassVar[str] = "Bearer "

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        given = dict(self.settings)
        defaults = (self.default_url, self.default_file_url or self.default_url)
        home, file_home = (url.format(**given) for url in defaults)
        self._homes = {Endpoint(home).address, Endpoint(file_home).address}
        self.endpoint = Endpoint(given["base_url"] or home)
        self.file_endpoint = Endpoint(given.get("file_url") or given["base_url"] or file_home)
        self.proxy = Endpoint(self.settings.proxy) if self.settings.proxy else None
        self.headers: dict[str, str] = {}
        self._peer: tuple[str, int] | None = None

    @property
    def addresses(self) -> list[str]:
        """Every host that may get audio."""
        return list(dict.fromkeys([self.endpoint.address, self.file_endpoint.address]))

    @property
    def key_variable(self) -> str | None:
        """The environment variable whose value goes to the server."""
        secure = self.endpoint.secure and self.file_endpoint.secure
        at_home = secure and self._homes.issuperset(self.addresses)
        return self.settings.api_key_env or (self.default_key_env if at_home else None)

    def load(self) -> None:
        if self.key_variable:
            self.use_key(read_key(self.key_variable))
        elif self.endpoint.basic_auth:
            self.headers["Authorization"] = self.endpoint.basic_auth
        if self.endpoint.secure or self.file_endpoint.secure:
            tls_context()  # Reading the trust store is not part of a connection's set-up.

    def clone(self) -> Self:
        """Return another loaded client, without loading again. This one must be between calls."""
        return copy.copy(self)

    def use_key(self, key: str) -> None:
        self.headers[self.key_header] = self.key_prefix + key

    def dial(self, endpoint: Endpoint) -> socket.socket:
        sock = endpoint.dial(min(self.settings.timeout_s, CONNECT_TIMEOUT_S), self.proxy)
        sock.settimeout(self.settings.timeout_s)
        if endpoint is self.endpoint and not self.proxy:
            self._peer = sock.getpeername()[:2]
        return sock

    def connect_socket(self, endpoint: Endpoint | None = None) -> socket.socket:
        """Return a connection that is ready for the protocol's first byte."""
        endpoint = endpoint or self.endpoint
        sock = self.dial(endpoint)
        if endpoint.secure:
            return tls_context().wrap_socket(sock, server_hostname=endpoint.host)
        return sock

    def ping(self) -> None:
        """Make one TCP handshake: the same for every protocol, and it opens no billed session."""
        with self.network():
            if self._peer:  # No name look-up.
                socket.create_connection(self._peer, CONNECT_TIMEOUT_S).close()
            else:
                self.dial(self.endpoint).close()

    @contextmanager
    def network(self, endpoint: Endpoint | None = None) -> Iterator[None]:
        """Name the server in a network error."""
        address = (endpoint or self.endpoint).address
        try:
            yield
        except TimeoutError:
            raise ServiceError(f"{address} did not answer in time") from None
        except (OSError, HTTPException) as error:
            cause = excerpt(f"{type(error).__name__}: {error}")
            raise ServiceError(f"connection to {address} failed: {cause}") from None

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        """Options for the other kind of call are left out, and `file_model` reads `model`."""
        is_file = decoding.chunk_ms is None
        ours, other = ("file_", "stream_") if is_file else ("stream_", "file_")
        hidden = {"base_url", "file_url", "api_key_env", "timeout_s"}
        if not is_file:
            hidden.add("poll_ms")
        settings = self.settings.model_dump(exclude=hidden, exclude_none=True)
        shown = {
            name.removeprefix(ours): value
            for name, value in settings.items()
            if value not in ({}, []) and not name.startswith(other)
        }
        server = self.file_endpoint if is_file else self.endpoint
        return redact({"server": server.address, **shown})
