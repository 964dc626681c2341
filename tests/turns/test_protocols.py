"""A forced end of turn, in each protocol."""

import time

import pytest
import soundfile

from asrbench.runner.worker.turns import play
from tests.remote.servers.tones import speak
from tests.remote.services import ENVIRONMENT, LIVE, SERVICES, connected, server_for

HAVE_A_MESSAGE = {"deepgram", "deepgram-flux", "assemblyai", "soniox", "speechmatics"}


def turns(adapter, folder):
    """Two turns, each of one word and a wait of 100 ms."""
    soundfile.write(folder / "clip.wav", speak("alpha _ bravo"), 16_000)
    request = {"beam_size": 1, "language": "en", "crop_s": None, "seeds": [0], "chunk_ms": 100}
    request |= {"paced": False, "silence_s": 0.1, "max_backlog_s": 10, "wait": 100, "mode": "auto"}
    request |= {"speech": [(0, 0.2), (0.4, 0.6)], "found_by": "word times"}
    return play(adapter, adapter.prepare, sources=[{"path": str(folder / "clip.wav")}], **request)


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("name", SERVICES)
def test_each_turn_is_finalised_by_the_protocols_own_message(name, tmp_path):
    options = {"endpointing_ms": False} if name == "deepgram" else {}
    with connected(name, **options) as (adapter, server):
        sample = turns(adapter, tmp_path)
    assert sample["texts"] == ["alpha bravo"] and len(sample["emissions"]) == 2
    assert sample["utterance"]["streamed"] == (name in LIVE)
    assert getattr(server, "forced", 0) == 2 * (name in HAVE_A_MESSAGE)
    assert not getattr(server, "violations", ())


def test_the_servers_delay_is_counted_and_hanging_up_is_not(tmp_path, monkeypatch):
    from asrbench.adapters.remote.websocket import WebSocket

    close = WebSocket.close
    monkeypatch.setattr(WebSocket, "close", lambda link: (time.sleep(0.7), close(link)))
    with connected("soniox", server_for("soniox", delay_s=0.05)) as (adapter, _):
        at = turns(adapter, tmp_path)["emissions"][-1][0]
    assert 0.05 <= at - 0.7 < 0.7
