"""The services that take a file as a job."""

from types import SimpleNamespace

import pytest

from asrbench.adapters.remote import upload
from asrbench.adapters.remote.answers import ServiceError
from tests.remote.servers import jobs
from tests.remote.services import JOBS, connected, server_for, transcribe

pytestmark = pytest.mark.parametrize("name", JOBS)


@pytest.fixture
def clock(monkeypatch):
    """A clock for the adapter and the server that only the adapter's sleeps move."""
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = clock.perf_counter = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(upload, "time", clock)
    monkeypatch.setattr(jobs, "time", clock)
    return clock


def test_a_job_is_late_by_under_its_stated_polling_interval(name, clock):
    with connected(name, server_for(name, delay_s=0.7), poll_ms=300) as (adapter, server):
        server.waits = False
        assert transcribe(adapter, "alpha").text == "alpha"
    assert clock.now == pytest.approx(0.9)
    assert "polled every 300 ms" in adapter.notes[-1]


def test_a_job_that_never_ends_times_out_and_is_deleted(name, clock):
    server = server_for(name, delay_s=1000)
    server.waits = False
    with (
        connected(name, server, timeout_s=30, poll_ms=10_000) as (adapter, _),
        pytest.raises(ServiceError, match="did not answer in time"),
    ):
        transcribe(adapter, "alpha")
    assert not server.stored


def test_a_job_that_fails_says_why(name):
    with connected(name) as (adapter, server), pytest.raises(ServiceError, match="bad audio"):
        server.rejects = True
        transcribe(adapter, "alpha")


def test_a_job_has_one_connection_and_is_deleted_after_the_call(name, monkeypatch):
    monkeypatch.setattr(upload, "_DELETE_AFTER_S", 0.3)
    with connected(name) as (adapter, server):
        transcribe(adapter, "alpha")
        assert server.stored
        assert server.connections == 1
    assert not server.stored
