"""Remote systems through whole runs."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from asrbench.suite.reader import read_suite
from tests.remote.servers.base import KEY
from tests.remote.services import KEYED, SERVICES, server_for, system_for
from tests.remote.suites import run_suite

SUITES = Path(__file__).parents[2] / "suites"


def test_limits_are_retried_and_outages_are_never_scored(tmp_path):
    texts = ["alpha", "bravo", "charlie", "delta", "echo", "golf", "_"]
    with server_for("openai", faults=[429, None, 400, "empty", "drop", "hang"]) as server:
        server.fault_headers = {"Retry-After": "0.5"}
        server.fault_body = f"overloaded, {KEY}"
        url = server.url.replace("//", "//me:url-password@") + "?api_key=query-secret"
        system = system_for("openai", server, {"base_url": url}, timeout_s=2)
        results = run_suite(tmp_path, [system], {"rtf": {"repeats": 1}}, texts=texts)
    report = results.report
    [info], [accuracy] = report.systems, report.accuracy
    assert (results.exit_code, info.retries, info.failures) == (3, 1, 4)
    assert (accuracy.clips, accuracy.failed, accuracy.errors, len(results.calls)) == (3, 4, 0, 3)
    assert info.setup_ms > 0
    assert info.round_trip_ms > 0
    assert (accuracy.conditions.hardware, accuracy.conditions.beam_size) == ("undisclosed",) * 2
    assert (
        "upload and the answer are inside the timer" in (results.folder / "report.md").read_text()
    )
    for file in results.folder.rglob("*.*"):
        for secret in KEY, "url-password", "query-secret":
            assert secret.encode() not in file.read_bytes(), file


LEAKY = """
import os
from asrbench import Adapter

class Leaky(Adapter):
    def transcribe(self, audio, decoding):
        raise RuntimeError("bad key " + os.environ[self.options["api_key_env"]])
"""


def test_a_plugins_key_is_masked_too(tmp_path):
    (tmp_path / "leaky.py").write_text(LEAKY)
    system = {"name": "s", "adapter": "./leaky.py:Leaky", "options": KEYED}
    results = run_suite(tmp_path, [system], ["accuracy"])
    assert "bad key ***" in results.report.failures[0].message
    assert not [file for file in results.folder.rglob("*.*") if KEY.encode() in file.read_bytes()]


def test_a_late_service_reads_as_late_as_it_is(tmp_path):
    with ExitStack() as stack:
        systems = [
            system_for(name, stack.enter_context(server_for(name, delay_s=0.7)))
            for name in ("deepgram", "openai-realtime")
        ]
        systems[0]["options"]["endpointing_ms"] = 200
        systems[0]["measure"] = {"streaming": {"chunk_ms": [200], "trailing_silence_s": 1.4}}
        measure = {"streaming": {"chunk_ms": [200]}}
        report = run_suite(tmp_path, systems, measure, texts=["alpha bravo"]).report
    positioned, unpositioned = report.streaming
    # A busy machine can only add to these. benchmarks/remote.py holds them to 5 ms.
    assert positioned.first_token_ms.median >= 700
    assert positioned.endpoint_delay_ms.median >= 900
    assert positioned.conditions.decoding["endpointing_ms"] == 200
    assert unpositioned.first_token_ms.median is None
    assert unpositioned.word_delay_ms.median >= 700
    assert positioned.wer == unpositioned.wer == 0


@pytest.mark.parametrize("name", ["vendors.yaml", "servers.yaml"])
def test_the_shipped_suites_have_valid_options(name):
    remote = [system for system in read_suite(SUITES / name).systems if system.adapter in SERVICES]
    hosts = {SERVICES[system.adapter][0](system.options).endpoint.address for system in remote}
    assert hosts
    assert all(host.startswith("127.0.0.1:") == (name == "servers.yaml") for host in hosts)
