"""What real servers do that a plain reading of their protocols would score wrongly."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote import deepgram_flux, elevenlabs, speechmatics, vosk, wyoming
from asrbench.adapters.remote.answers import ServiceError
from asrbench.adapters.remote.openai import OpenAI
from asrbench.adapters.remote.session import Closed
from asrbench.errors import InputError
from asrbench.transcript import Word
from tests.remote.servers.self_hosted import ParaformerServer
from tests.remote.servers.tones import VOCABULARY, speak
from tests.remote.services import call, connected, server_for, stream


class Recorder(list):
    send = list.append


def test_sherpa_keeps_segments_that_all_have_one_number():
    with connected("sherpa-onnx", ParaformerServer()) as (adapter, _):
        result, emitted = stream(adapter, "alpha bravo _ _ charlie")
    assert result.text == "alpha bravo charlie"
    # Its later times count from a start that it does not give.
    assert {e.heard_s for e in emitted if "charlie" in e.text} == {None}


@pytest.mark.parametrize("replaces", [True, False])
def test_wyoming_chunks_of_both_kinds(replaces):
    with connected("wyoming") as (adapter, server):
        server.replaces = replaces
        _, emitted = stream(adapter, " ".join(VOCABULARY))
    assert [e.text for e in emitted[:-1]] == [" ".join(VOCABULARY[:n]) for n in range(1, 9)]


@pytest.mark.parametrize(
    ("chunks", "text"),
    [
        (["I", "Hi there", "Hi there you", "Hi there, you all"], "Hi there, you all"),
        ([" Go", " Go on", " Go on", " Go one more"], "Go one more"),
        (["今天", "今天天气", "今天天气好"], "今天天气好"),
        (["no", " no", " way", " out"], "no no way out"),
        (["un", "believ", "able ", "luck"], "unbelievable luck"),
        (["今天", "天气", "好"], "今天天气好"),
    ],
)
def test_wyoming_partials_survive_revisions_and_repeats(chunks, text):
    partials = wyoming._Partials(Counter())
    assert [partials.add(chunk) for chunk in chunks][-1] == text


@pytest.mark.parametrize(("mode", "describes"), [("file", True), ("live", True), ("live", False)])
def test_wyoming_text_that_stops_at_a_pause_is_no_result(mode, describes):
    server = server_for("wyoming")
    server.pause_s, server.describes = 0.2, describes
    with connected("wyoming", server) as (adapter, _):
        with pytest.raises(ServiceError, match="ignored the speech after it"):
            call(adapter, mode, "alpha _ _ _ _ bravo", paced=not describes)
        assert call(adapter, mode, "alpha _ _ _ _").text == "alpha"
        assert call(adapter, mode, "alpha bravo charlie").text == "alpha bravo charlie"


def test_wyoming_reports_the_model_that_the_server_has():
    with connected("wyoming") as (adapter, _):
        assert adapter.describe(Decoding())["model"] == "tones"
    with (
        pytest.raises(InputError, match="no model large, only tones"),
        connected("wyoming", model="large"),
    ):
        pass


@given(st.lists(st.sampled_from(VOCABULARY), min_size=1), st.integers(1, 60))
@settings(derandomize=True, max_examples=50, deadline=None)
def test_whisper_cpps_lines_are_joined_wherever_they_break(words, width):
    text = "".join(f" {word}" for word in words)
    wrapped = "".join(f"{text[i : i + width]}\n" for i in range(0, len(text), width))
    assert OpenAI({"model": "m"}).transcript({"text": wrapped}).text == text.strip()


def test_another_servers_lines_are_whole_words():
    assert OpenAI({"model": "m"}).transcript({"text": "one\ntwo\n"}).text == "one two"


@pytest.mark.parametrize("tokens", [[" al", "pha", " bravo"], ["alpha", "", "bravo"]])
def test_word_times_inside_segments(tokens):
    with connected("openai", word_times=True) as (adapter, _):
        times = [(0, 0.1 if tokens[1] else 0.2), (0.1, 0.2), (0.2, 0.4)]
        pieces = [
            {"word": t, "start": a, "end": b} for t, (a, b) in zip(tokens, times, strict=True)
        ]
        answer = {"text": "alpha bravo", "segments": [{"words": pieces[:1]}, {"words": pieces[1:]}]}
        assert adapter.transcript(answer).words == [Word("alpha", 0, 0.2), Word("bravo", 0.2, 0.4)]


def test_vosks_gpu_server_may_end_with_an_empty_message():
    session = vosk._Session(Recorder(), 16_000)
    session.take(speak("alpha"))
    session.read(b'{"text": "alpha"}')
    session.ending = True
    session.read(b"")
    assert (session.done, session.text()) == (True, "alpha")


@pytest.mark.parametrize(
    ("text", "endpointing_ms"),
    [
        ("alpha _ _ _ bravo", 500),  # The server's own commit is on its way when we send ours.
        ("alpha _", 500),  # Our padding sets off the server's, and ours is refused.
        ("alpha bravo " * 90 + "charlie", False),  # It commits a long segment unasked.
    ],
    ids=["pause", "padding", "length"],
)
def test_elevenlabs_waits_for_the_answer_to_its_own_commit(text, endpointing_ms, monkeypatch):
    monkeypatch.setattr(elevenlabs, "_QUIET_S", 600)
    server = server_for("elevenlabs", delay_s=0.2)
    with connected("elevenlabs", server, endpointing_ms=endpointing_ms) as (adapter, _):
        assert stream(adapter, text)[0].text == " ".join(text.replace("_", "").split())


def test_elevenlabs_stops_waiting_if_no_other_answer_comes(monkeypatch):
    monkeypatch.setattr(elevenlabs, "_QUIET_S", 0.05)
    with connected("elevenlabs", stream_params={"include_timestamps": False}) as (adapter, _):
        assert stream(adapter, "alpha bravo")[0].text == "alpha bravo"


def test_flux_must_have_caught_up_when_it_hangs_up():
    session = deepgram_flux._Session(Recorder(), 16_000)
    session.take(np.zeros(32_000, "f4"))
    session.ending = True
    turn = {"type": "TurnInfo", "event": "Update", "turn_index": 0, "transcript": "a", "words": []}
    session.read(json.dumps(turn | {"audio_window_end": 1.0}))
    with pytest.raises(Closed):
        session.closed(Closed("dropped"))
    session.read(json.dumps(turn | {"audio_window_end": 1.92}))
    session.closed(Closed("dropped"))
    assert session.done


@pytest.mark.parametrize("name", ["aws", "google", "riva"])
def test_a_chunk_over_the_protocols_limit_is_split(name):
    with connected(name) as (adapter, server):
        assert stream(adapter, " ".join(VOCABULARY), chunk_ms=1600)[0].text == " ".join(VOCABULARY)
    assert not server.violations


@pytest.mark.parametrize(
    ("gap", "contents", "text"),
    [(" ", ["¿", "Qué", "tal", "?"], "¿Qué tal?"), ("", ["「", "你", "好", "」"], "「你好」")],
)
def test_speechmatics_text_is_built_from_its_results(gap, contents, text):
    results = [
        {
            "type": "punctuation" if attaches else "word",
            "attaches_to": attaches,
            "alternatives": [{"content": content}],
            "start_time": 0,
            "end_time": 1,
        }
        for content, attaches in zip(contents, ["next", None, None, "previous"], strict=True)
    ]
    metadata = {"language_pack_info": {"word_delimiter": gap}}
    transcript = speechmatics._transcript({"metadata": metadata, "results": results})
    assert (transcript.text, [word.word for word in transcript.words]) == (text, contents[1:3])
