"""Each adapter against a server that enforces its protocol."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.sync.server import serve

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote import assemblyai, openai_realtime
from asrbench.adapters.remote.answers import ServiceError
from asrbench.adapters.remote.wyoming_events import EventLink
from asrbench.transcript import Word
from tests.remote.servers.tones import speak
from tests.remote.services import CALLS, FILE, LIVE, call, connected, server_for, stream, transcribe

SENTENCE = "alpha bravo charlie delta _ _ echo"
UNPOSITIONED = ["openai-realtime", "wyoming", "sherpa-onnx/python", "elevenlabs", "vllm-realtime"]
VAD = {
    "model": "gpt-transcribe",
    "turn_detection": {"type": "server_vad", "silence_duration_ms": 400},
}
PAUSES = {"openai-realtime": VAD, "deepgram-flux": {"eot_timeout_ms": 400}}
PAUSES |= {name: {"endpointing_ms": 500} for name in ("elevenlabs", "soniox", "riva")}


@pytest.mark.parametrize("name", FILE)
def test_a_file_is_transcribed(name):
    with connected(name) as (adapter, server):
        result = transcribe(adapter, SENTENCE)
        assert result.text == "alpha bravo charlie delta echo"
        if adapter.word_times:
            assert result.words[-2:] == [Word("delta", 0.6, 0.8), Word("echo", 1.2, 1.4)]
        clips = [speak("golf"), speak("hotel alpha")]
        assert [r.text for r in adapter.transcribe(clips, Decoding())] == ["golf", "hotel alpha"]
    assert not server.violations


@pytest.mark.parametrize("name", LIVE)
def test_a_stream_shows_the_whole_text_so_far(name):
    with connected(name) as (adapter, server):
        result, emitted = stream(adapter, SENTENCE)
    words = ["alpha", "bravo", "charlie", "delta", "echo"]
    assert result.text == " ".join(words)
    shown = list(dict.fromkeys(e.text for e in emitted))
    positions = [e.heard_s for e in emitted if e.heard_s is not None]
    assert positions == sorted(positions)
    assert shown == [" ".join(words[:count]) for count in range(1, 6)]
    if adapter.word_times:
        assert result.words[-2:] == [Word("delta", 0.6, 0.8), Word("echo", 1.2, 1.4)]
    assert not server.violations


@pytest.mark.parametrize("name", LIVE)
def test_a_late_answer_names_the_audio_that_it_covers(name):
    with connected(name, server_for(name, delay_s=0.1)) as (adapter, _):
        _, emitted = stream(adapter, "alpha bravo")
    first = {e.text: e.heard_s for e in reversed(emitted)}
    if name in UNPOSITIONED:
        assert first == {"alpha": None, "alpha bravo": None}
    else:
        assert first == pytest.approx({"alpha": 0.2, "alpha bravo": 0.4})
    assert emitted[0].at >= 0.1


@pytest.mark.parametrize("name", [name for name in LIVE if name != "vllm-realtime"])
def test_a_pause_is_an_endpoint_and_the_closing_flush_is_not(name):
    server = server_for(name)
    server.pause_s = 0.4
    with connected(name, server, **PAUSES.get(name, {})) as (adapter, _):
        result, emitted = stream(adapter, "alpha _ _ _", paced=True)
        assert [e.text for e in emitted if e.final] == [result.text] == ["alpha"]
        _, emitted = stream(adapter, "alpha")
        assert emitted
        assert not any(e.final for e in emitted)


@pytest.mark.parametrize(("name", "mode"), CALLS)
def test_a_well_formed_empty_transcript_is_a_result(name, mode):
    with connected(name) as (adapter, _):
        assert call(adapter, mode, "_").text == ""


def test_connecting_happens_in_prepare():
    with connected("openai") as (adapter, _):
        adapter.prepare(Decoding())
        adapter.dial = None
        assert adapter.transcribe([speak("alpha")], Decoding())[0].text == "alpha"


@pytest.mark.parametrize("name", ["openai", "assemblyai"])
def test_a_ping_sends_no_request(name):
    with connected(name) as (adapter, server):
        adapter.ping()
        adapter.ping()
        call(adapter, "file" if name == "openai" else "live", "alpha")
        assert (server.connections, len(server.requests)) == (3, 1)


def test_openai_sends_word_times_language_and_extra_fields():
    options = {"model": "whisper-large-v3", "word_times": True, "upload_format": "flac"}
    with connected("openai", params={"keywords": ["a", "b"]}, **options) as (adapter, server):
        result = transcribe(adapter, "alpha _ bravo", language="pt-BR")
    assert result.words == [Word("alpha", 0.0, 0.2), Word("bravo", 0.4, 0.6)]
    assert {name: value for name, value in server.requests[0].form.items() if value} == {
        "model": ["whisper-large-v3"],
        "response_format": ["verbose_json"],
        "timestamp_granularities[]": ["word"],
        "language": ["pt"],
        "keywords[]": ["a", "b"],
    }


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/audio/transcriptions"])
def test_base_url_as_people_type_it(path):
    server = server_for("openai")
    with connected("openai", server, base_url=f" http://127.0.0.1:{server.port}{path}") as (
        adapter,
        _,
    ):
        assert transcribe(adapter, "alpha").text == "alpha"


def test_deepgram_sends_and_reports_its_endpointing():
    options = {"endpointing_ms": 300, "params": {"keyterm": ["a b", "c"], "smart_format": True}}
    with connected("deepgram", **options) as (adapter, server):
        stream(adapter, "alpha")
    query = server.requests[0].query
    assert [query[name] for name in ("endpointing", "keyterm", "smart_format")] == [
        ["300"],
        ["a b", "c"],
        ["true"],
    ]
    assert adapter.describe(Decoding(chunk_ms=200))["endpointing_ms"] == 300


def test_assemblyai_replaces_a_turn_with_its_formatted_version():
    with connected("assemblyai", params={"format_turns": True}) as (adapter, _):
        assert stream(adapter, "alpha _ _ bravo")[0].text == "Alpha. Bravo."


def test_assemblyai_regroups_chunks_that_it_would_refuse():
    with connected("assemblyai") as (adapter, server):
        assert stream(adapter, "alpha bravo", chunk_ms=20, samples=5000)[0].text == "alpha bravo"
        assert adapter.describe(Decoding(chunk_ms=20))["effective_chunk_ms"] == 60
    assert not server.violations


class Recorder(list):
    send = list.append


@given(st.lists(st.integers(1, 40_000), min_size=1, max_size=6))
@settings(derandomize=True, max_examples=50, deadline=None)
def test_assemblyai_frames_are_legal_and_lose_nothing(sizes):
    sent = Recorder()
    session = assemblyai._Session(sent)
    session._began_at -= 100
    for size in sizes:
        session.send_audio(speak("alpha").repeat(13)[:size] * 0 + 0.5)
    session.send_end()
    assert all(1600 <= len(frame) <= 32_000 for frame in sent[:-1])
    assert b"".join(sent[:-1]).rstrip(b"\0") == b"\x00\x40" * sum(sizes)


@pytest.mark.parametrize("text", ["alpha _ _", "alpha _ _ _", "alpha _ _ bravo"])
def test_realtime_waits_for_the_servers_commits_and_its_own(text):
    with connected("openai-realtime", **VAD) as (adapter, _):
        assert stream(adapter, text)[0].text == " ".join(text.replace("_", "").split())


def test_realtime_pads_a_clip_that_is_too_short_to_commit():
    with connected("openai-realtime") as (adapter, _):
        assert stream(adapter, "_", samples=240)[0].text == ""


def test_realtime_reports_a_refused_setting():
    with (
        connected("openai-realtime", turn_detection=VAD["turn_detection"]) as (adapter, _),
        pytest.raises(ServiceError, match="invalid_value"),
    ):
        stream(adapter, "alpha")


def test_realtime_orders_items_as_spoken():
    session = openai_realtime._Session(Recorder(), detects_turns=True)
    completed = "conversation.item.input_audio_transcription.completed"
    for event in [
        {"type": "input_audio_buffer.committed", "item_id": "a", "previous_item_id": None},
        {"type": "input_audio_buffer.committed", "item_id": "b", "previous_item_id": "a"},
        {"type": completed, "item_id": "b", "transcript": "second"},
        {"type": completed, "item_id": "a", "transcript": "first"},
    ]:
        session.read(json.dumps(event))
    assert session.text() == "first second"


class Trickle:
    """A connection that hands over its bytes in pieces of the given size."""

    def __init__(self, data, size):
        self.pieces = iter([data[i : i + size] for i in range(0, len(data), size)])

    def read(self, timeout_s):
        return next(self.pieces)


@given(st.text(), st.binary(), st.integers(1, 50))
@settings(derandomize=True, max_examples=50, deadline=None)
def test_wyoming_events_survive_any_split(text, payload, size):
    data = json.dumps({"text": text}, ensure_ascii=False).encode()
    header = {
        "type": "t",
        "data": {"n": 1},
        "data_length": len(data),
        "payload_length": len(payload),
    }
    link = EventLink(Trickle((json.dumps(header).encode() + b"\n" + data + payload) * 2, size))
    assert link.receive(1) == link.receive(1) == ("t", {"n": 1, "text": text}, payload)


def test_a_ping_is_answered_and_fragments_are_joined():
    server = server_for("vosk")

    def converse(connection):
        for message in connection:
            if "eof" in str(message) and connection.ping().wait(10):
                connection.send(['{"text": ', '"in pieces"}'])

    server._websockets = serve(converse, sock=server.socket)
    with connected("vosk", server) as (adapter, _):
        assert adapter.stream(iter(()), lambda *a, **k: None, Decoding()).text == "in pieces"


@pytest.mark.parametrize(("name", "mode"), CALLS)
def test_clones_take_calls_side_by_side(name, mode):
    with connected(name) as (adapter, _), ThreadPoolExecutor() as pool:
        clones, words = [adapter.clone(), adapter.clone()], ["alpha", "bravo"]
        assert [result.text for result in pool.map(call, clones, [mode] * 2, words)] == words
        for clone in clones:
            clone.close()
