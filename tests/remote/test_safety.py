"""Keys go to the configured host and nowhere else, and appear in nothing that is kept."""

import base64
import select
import socket
import ssl
import subprocess
import traceback

import pytest
from pydantic import ValidationError

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote import endpoint
from asrbench.adapters.remote.answers import ServiceError
from asrbench.adapters.remote.deepgram import Deepgram
from asrbench.adapters.remote.openai import OpenAI
from asrbench.adapters.remote.secrets import redact
from asrbench.errors import InputError
from tests.remote.servers.base import KEY, Server
from tests.remote.services import KEY_VARIABLE, KEYED, call, connected, server_for

HOSTED = [
    ("openai", "file"),
    ("deepgram", "file"),
    ("deepgram", "live"),
    ("assemblyai", "live"),
    ("openai-realtime", "live"),
]


@pytest.mark.parametrize(("name", "mode"), HOSTED)
def test_a_redirect_is_not_followed(name, mode):
    with server_for(name) as elsewhere, connected(name) as (adapter, server):
        server.faults = [307]
        server.fault_headers = {"Location": f"ws://127.0.0.1:{elsewhere.port}/v1?token=abc"}
        with pytest.raises(ServiceError, match=r"redirects are not followed.*token=\*\*\*"):
            call(adapter, mode)
    assert elsewhere.connections == 0


@pytest.mark.parametrize(("name", "mode"), HOSTED)
def test_proxy_variables_are_ignored(name, mode, monkeypatch):
    with Server() as proxy:
        for scheme in ("http", "https", "ws", "wss", "all"):
            monkeypatch.setenv(f"{scheme}_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        with connected(name) as (adapter, _):
            assert call(adapter, mode, "alpha").text == "alpha"
    assert proxy.connections == 0


@pytest.mark.parametrize(("name", "mode"), HOSTED)
def test_a_key_that_the_server_echoes_is_masked(name, mode, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "wrong-key-9876")
    with connected(name) as (adapter, _), pytest.raises(ServiceError, match="401") as raised:
        call(adapter, mode)
    assert "***" in str(raised.value)
    assert "9876" not in "".join(traceback.format_exception(raised.value))


def test_the_vendors_key_goes_only_to_the_vendor(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with connected("openai", api_key_env=None) as (adapter, server), pytest.raises(ServiceError):
        call(adapter, "file")
    assert "Authorization" not in server.requests[0].headers
    variables = [
        OpenAI({"model": "m", "base_url": url}).key_variable
        for url in (None, "https://api.openai.com/v1/", "http://api.openai.com:443/v1")
    ]
    assert variables == ["OPENAI_API_KEY", "OPENAI_API_KEY", None]


def test_a_missing_or_broken_key_stops_the_load(monkeypatch):
    for value, cause in [("", "set the environment variable"), ("abc\ndef456", "line break")]:
        monkeypatch.setenv(KEY_VARIABLE, value)
        with pytest.raises(InputError, match=cause):
            Deepgram({**KEYED, "base_url": "http://127.0.0.1/v1"}).load()


def test_a_key_with_a_trailing_newline_works(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\r\n")
    with connected("openai") as (adapter, _):
        assert call(adapter, "file", "alpha").text == "alpha"


@pytest.mark.parametrize(
    "options",
    [
        {"api_key_env": "gsk_hunter2"},
        {"api_key": "hunter2"},
        {"base_url": "http://me:hunter2/x@127.0.0.1/v1"},
        {"base_url": "http://me:12/hunter2@127.0.0.1/v1"},
        {"base_url": "me:hunter2@127.0.0.1/v1"},
        {"proxy": "socks5://me:hunter2@127.0.0.1"},
    ],
)
def test_a_refused_option_is_not_quoted(options):
    with pytest.raises(ValidationError) as raised:
        Deepgram(options)
    assert "hunter2" not in str(raised.value) + str(redact(options))


def test_url_credentials_are_sent_and_never_shown():
    server = server_for("openai")
    server.authorization = "Basic " + base64.b64encode(b"me:p@ss word").decode()
    url = server.url.replace("//", "//me:p%40ss%20word@")
    with connected("openai", server, base_url=url, api_key_env=None) as (adapter, _):
        assert call(adapter, "file", "alpha").text == "alpha"
    assert adapter.describe(Decoding())["server"] == f"127.0.0.1:{server.port}"
    assert redact(f"p@ss word, {server.authorization}") == "***, Basic ***"


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://me:pw@h/v1", "https://***@h/v1"),
        ("wss://tok@h:1/x", "wss://***@h:1/x"),
        ("at http://me:p@s/s@h/v1 it failed", "at http://***@h/v1 it failed"),
        ("ws://h/?a=1&token=abc&api-key=d#f", "ws://h/?a=1&token=***&api-key=***#f"),
        ("http://h:8000/v1?keyterm=a&max_tokens=5", "http://h:8000/v1?keyterm=a&max_tokens=5"),
        (["cli", "--api-key", "k", "--token=k"], ["cli", "--api-key", "***", "--token=***"]),
        (["-H", "Authorization: Bearer k"], ["-H", "Authorization: Bearer ***"]),
        (
            {"a": [{"password": "k", "tokens": "t.txt"}]},
            {"a": [{"password": "***", "tokens": "t.txt"}]},
        ),
        ({**KEYED, "n": 1, "note": f"is {KEY}"}, {**KEYED, "n": 1, "note": "is ***"}),
    ],
)
def test_redact(given, shown):
    assert redact(given) == shown
    assert redact(shown) == shown


def test_redact_knows_key_like_variables(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "a/b+c-123456")
    monkeypatch.setenv("OTHER_API_KEY", "x")
    assert redact("x a/b+c-123456 a%2Fb%2Bc-123456") == "x *** ***"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "loopback.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path, "-out", path]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return path, context


class Tunnel(Server):
    """An HTTP proxy that keeps what it relays."""

    relayed = b""

    def serve(self, sock, address):
        self.greeting = sock.recv(4096).decode()
        port = int(self.greeting.split()[1].rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as far:
            sock.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (source := select.select([sock, far], [], [])[0][0]).recv(65_536):
                self.relayed += data
                (far if source is sock else sock).sendall(data)


@pytest.mark.parametrize(("name", "mode"), [("openai", "file"), ("assemblyai", "live")])
def test_tls_is_verified_and_passes_through_a_named_proxy(name, mode, certificate, monkeypatch):
    path, context = certificate
    with Tunnel() as proxy, connected(name, server_for(name, tls=context), proxy=proxy.url) as pair:
        adapter, server = pair
        with pytest.raises(ServiceError, match="certificate"):
            call(adapter, mode)
        assert not server.requests
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        endpoint.tls_context.cache_clear()
        assert call(adapter, mode, "alpha bravo").text == "alpha bravo"
        endpoint.tls_context.cache_clear()
    assert proxy.greeting.startswith(f"CONNECT 127.0.0.1:{server.port} ")
    assert proxy.relayed
    assert KEY.encode() not in proxy.relayed
