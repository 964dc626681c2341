"""A server's address, and the one place where connections to it are opened.

Nothing here reads proxy variables or follows a redirect.
"""

import base64
import socket
import ssl
from collections.abc import Mapping
from functools import cache
from http.client import HTTPConnection
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from asrbench.adapters.remote.secrets import remember

_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443, "tcp": 10300}


@cache
def tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()


class Endpoint:
    def __init__(self, url: str) -> None:
        """Raise ValueError, without quoting the URL, if it cannot be used."""
        try:
            parts = urlsplit(url.strip())
            port = parts.port
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in _PORTS or not parts.hostname or "@" in parts.path + parts.fragment:
            raise ValueError(
                "not a URL of the form scheme://host:port/path "
                "(percent-encode any special character in a password)"
            )
        self.scheme = parts.scheme
        self.host = parts.hostname
        self.port = port or _PORTS[parts.scheme]
        self.path = parts.path.rstrip("/")
        self.query = parse_qsl(parts.query, keep_blank_values=True)
        self.secure = parts.scheme in ("https", "wss")
        #: The value of an Authorization header for the credentials in the URL.
        self.basic_auth: str | None = None
        if parts.username or parts.password:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            remember(password or user)
            remember(token)
            self.basic_auth = f"Basic {token}"

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def target(self, version: str, route: str, query: Mapping[str, Any]) -> str:
        """Return the path and query of a route, whether or not the URL already names it."""
        base = self.path.removesuffix(route) if self.path else version
        pairs = self.query + [pair for pair in form_fields(query) if pair not in self.query]
        return (base + route or "/") + (f"?{urlencode(pairs)}" if pairs else "")

    def dial(self, timeout_s: float, proxy: "Endpoint | None" = None) -> socket.socket:
        """Open a TCP connection, through an HTTP proxy's tunnel if one is given."""
        hop = proxy or self
        connection = HTTPConnection(hop.host, hop.port, timeout=timeout_s)
        if proxy:
            headers = {"Proxy-Authorization": proxy.basic_auth} if proxy.basic_auth else {}
            connection.set_tunnel(self.host, self.port, headers)
        connection.connect()
        return connection.sock


def form_fields(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Spell values as services expect: `true`, a repeated name for a list, nothing for None."""
    return [
        (name, str(item).lower() if isinstance(item, bool) else str(item))
        for name, value in values.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
