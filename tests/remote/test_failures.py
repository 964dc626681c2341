"""An outage is a failure or a retry, never a transcript."""

import re
import socket
import time
import traceback
from email.utils import formatdate

import numpy as np
import pytest

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote.answers import ServiceError, Unavailable, retry_after_s
from asrbench.errors import Retry
from tests.remote.servers.base import GARBAGE
from tests.remote.servers.tones import speak
from tests.remote.services import CALLS, GRPC, KEY_VARIABLE, SERVICES, call, connected, server_for

OVER_HTTP = [pair for pair in CALLS if pair[0] not in ("wyoming", *GRPC)]
#: A normal close is how these end, so only one that comes before the audio's end is a fault.
ENDS_BY_CLOSING = ["sherpa-onnx/python", "deepgram-flux", *GRPC]


@pytest.mark.parametrize(
    ("name", "mode"), [c for c in CALLS if c != ("sherpa-onnx/python", "file")]
)
def test_a_fault_fails_its_call_alone(name, mode):
    with connected(name) as (adapter, server):
        for fault in [400, "drop", "close", *GARBAGE]:
            if name in GRPC and fault == "empty":
                continue  # That is a well-formed message with no results.
            server.faults = [fault]
            early = mode == "live" and name in ENDS_BY_CLOSING and fault == "close"
            with pytest.raises(ServiceError):
                call(adapter, mode, "alpha bravo charlie" + " delta" * 3 * (not early), paced=early)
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
def test_what_the_sdks_retry_is_handed_to_the_harness(name, mode):
    with connected(name) as (adapter, server):
        server.fault_headers = {"Retry-After": "7"}
        for status in 429, 503, 408, 409, 500, 502, 504:
            server.faults = [status]
            with pytest.raises(Retry) as raised:
                call(adapter, mode, "alpha")
            assert raised.value.after_s == 7
            assert isinstance(raised.value, Unavailable) == (status not in (429, 503))


@pytest.mark.parametrize(("name", "mode"), [pair for pair in CALLS if pair[0] in GRPC])
def test_grpc_statuses_are_retried_as_their_http_kin_are(name, mode):
    with connected(name, server_for(name, faults=[429, 500])) as (adapter, _):
        for kind in Retry, Unavailable:
            with pytest.raises(Retry) as raised:
                call(adapter, mode)
            assert raised.type is kind


@pytest.mark.parametrize("name", ["elevenlabs", "speechmatics", "soniox", "aws", "azure"])
def test_a_limit_inside_a_stream_is_a_retry(name):
    with connected(name) as (adapter, server), pytest.raises(Retry) as raised:
        server.full = True
        call(adapter, "live")
    assert raised.type is Retry


def test_aws_calls_a_rate_limit_a_bad_request():
    with connected("aws-file", server_for("aws-file", faults=[400])) as (adapter, server):
        server.fault_body = '{"__type": "ThrottlingException"}'
        with pytest.raises(Retry):
            call(adapter, "file")


@pytest.mark.parametrize("name", ["openai", "deepgram", "elevenlabs", "azure"])
@pytest.mark.parametrize("error", ["out of memory", {"message": "out of memory"}])
def test_an_error_with_status_200_is_no_transcript(name, error):
    with connected(name) as (adapter, server), pytest.raises(ServiceError, match="out of memory"):
        upload = server.upload
        server.upload = lambda request: upload(request) | {"error": error}
        call(adapter, "file", "_")


@pytest.mark.parametrize(
    ("name", "mode"), [(n, m) for n, m in CALLS if "api_key_env" in SERVICES[n][2]]
)
def test_a_wrong_key_fails_and_is_not_shown(name, mode, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "wrong-key-9876")
    with connected(name) as (adapter, _), pytest.raises(ServiceError) as raised:
        call(adapter, mode)
    assert re.search("401|403|UNAUTHENTICATED", str(raised.value))
    assert not re.search("9876|a.{1,3}token", "".join(traceback.format_exception(raised.value)))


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
    ("name", "mode"), [("openai", "file"), ("vosk", "live"), ("wyoming", "live"), ("riva", "file")]
)
def test_a_server_that_is_down_is_named(name, mode):
    adapter_class, server_class, options = SERVICES[name]
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        adapter = adapter_class({**options, "base_url": f"{server_class.scheme}://{address}"})
        adapter.load()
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
