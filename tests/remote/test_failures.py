"""An outage is a failure or a retry, never a transcript."""

import socket
import time
from email.utils import formatdate

import numpy as np
import pytest

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote.answers import ServiceError, retry_after_s
from asrbench.errors import Retry
from tests.remote.servers.base import GARBAGE
from tests.remote.servers.tones import speak
from tests.remote.services import LIVE, SERVICES, call, connected, server_for

CALLS = [("openai", "file"), ("deepgram", "file")] + [(name, "live") for name in LIVE]
OVER_HTTP = [pair for pair in CALLS if pair[0] != "wyoming"]


@pytest.mark.parametrize(("name", "mode"), CALLS)
@pytest.mark.parametrize("fault", [500, "drop", "close", *GARBAGE])
def test_a_fault_fails_its_call_alone(name, mode, fault):
    with connected(name, server_for(name, faults=[fault])) as (adapter, _):
        # Paced, so that an early close comes before the client has ended the stream.
        with pytest.raises(ServiceError):
            call(adapter, mode, paced=(name, fault) == ("sherpa-onnx/python", "close"))
        assert call(adapter, mode, "golf").text == "golf"


@pytest.mark.parametrize(("name", "mode"), CALLS)
def test_a_hang_times_out(name, mode):
    with (
        connected(name, server_for(name, faults=["hang"]), timeout_s=0.2) as (adapter, _),
        pytest.raises(ServiceError, match="did not answer in time"),
    ):
        call(adapter, mode)


@pytest.mark.parametrize("name", ["vosk", "wyoming"])
def test_a_server_that_stops_reading_does_not_block_the_sender(name):
    server = server_for(name, faults=["hang"])
    with connected(name, server, timeout_s=0.3) as (adapter, _):
        tone = np.sin(np.arange(16_000 * 600, dtype="f4") % 160)
        with pytest.raises(ServiceError, match="did not answer in time"):
            adapter.transcribe([np.concatenate([speak("alpha bravo"), tone])], Decoding())


@pytest.mark.parametrize(("name", "mode"), OVER_HTTP)
@pytest.mark.parametrize("status", [429, 503])
def test_a_rate_limit_is_handed_to_the_harness(name, mode, status):
    server = server_for(name, faults=[status])
    server.fault_headers = {"Retry-After": "7"}
    with connected(name, server) as (adapter, _), pytest.raises(Retry) as raised:
        call(adapter, mode)
    assert raised.value.after_s == 7
    assert len(server.requests) == 1


def test_exhausted_credit_is_not_retried():
    server = server_for("openai", faults=[429])
    server.fault_body = '{"error": {"code": "insufficient_quota"}}'
    with connected("openai", server) as (adapter, _), pytest.raises(ServiceError, match="quota"):
        call(adapter, "file")


def test_assemblyais_session_limit_is_a_retry():
    with connected("assemblyai") as (adapter, server), pytest.raises(Retry, match="3009"):
        server.full = True
        call(adapter, "live")


@pytest.mark.parametrize(
    ("name", "mode"), [("openai", "file"), ("vosk", "live"), ("wyoming", "live")]
)
def test_a_server_that_is_down_is_named(name, mode):
    adapter_class, server_class, options = SERVICES[name]
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        adapter = adapter_class({**options, "base_url": f"{server_class.scheme}://{address}"})
        with pytest.raises(ServiceError, match=f"connection to {address} failed"):
            call(adapter, mode)


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        ({"Retry-After": "2"}, 2),
        ({"Retry-After": "0.5"}, 0.5),
        ({"Retry-After": "9", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": formatdate(1_000_030, usegmt=True)}, 30),
        ({"Retry-After": formatdate(999_000, usegmt=True)}, 0),
        ({"Retry-After": "soon"}, None),
        ({"Retry-After": "inf"}, None),
        ({}, None),
    ],
)
def test_retry_after(monkeypatch, headers, wait_s):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    assert retry_after_s(headers) == wait_s
