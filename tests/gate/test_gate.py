"""Two systems of one suite, through the command, with real workers on a fake clock."""

import math
from collections import Counter

import pytest

import asrbench
from asrbench.results.log import SampleLog
from asrbench.results.records import Call, Stream
from tests.gate.projects import Outcome, write_data, write_suite

STREAMING = {"rtf": {}, "streaming": {"chunk_ms": [100]}}
SHORT, LONG = "rtf (0-3 s)", "rtf (3-10 s)"
WORD_DELAY, STREAMED = "word_delay_ms (100 ms)", "streamed_wer (100 ms)"


@pytest.fixture
def gate(tmp_path):
    def run(candidate, *arguments, baseline=None, adapter="./fake.py:Fake", **settings):
        systems = {
            "a": {"options": baseline or {}},
            "b": {"options": candidate, "adapter": adapter},
        }
        suite = write_suite(tmp_path, systems, **settings)
        return Outcome(suite, tmp_path / "out", "--baseline", "a", "--candidate", "b", *arguments)

    return run


def test_identical_systems_pass_and_are_called_identical(gate, tmp_path, monkeypatch):
    step_summary = tmp_path / "step.md"
    step_summary.write_text("earlier")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(step_summary))
    ran = gate({}, measure=STREAMING)
    assert (ran.code, ran.result.blocks) == (0, 3)
    assert ran.having("skipped") == {"rtf (10-30 s)", "rtf (>30 s)", "peak_cuda_bytes"}
    assert len(ran.having("pass")) == 9
    assert ran["load_time_s"].status == "not gated"
    assert ran["rtf.p95 (0-3 s)"].change == pytest.approx(0)
    assert "each where it got worse by most: cer +0.00 pt" in ran.text
    assert ran[SHORT].candidate == pytest.approx(0.05)
    assert ran["first_token_ms (100 ms)"].candidate == pytest.approx(10)
    assert "compares a system with itself" in ran.text
    assert step_summary.read_text() == "earlier\n" + (ran.folder / "summary.md").read_text()
    with pytest.raises(asrbench.InputError, match="holds a gate"):
        asrbench.load(ran.folder)

    log = SampleLog.read(ran.folder)
    calls = [call for call in log.all(Call) if call.role == "timed"]
    assert len({call.worker for call in calls}) == 6
    assert [call.clips for call in calls[::2]] == [call.clips for call in calls[1::2]]
    leaders = Counter(call.system for call in calls[::2])
    assert abs(leaders["a"] - leaders["b"]) <= 2
    paced = [s for s in log.all(Stream) if (s.role, s.clock, s.system) == ("timed", "paced", "a")]
    assert 3 * 4 <= sum(stream.audio_s[0] for stream in paced) <= 3 * 8


@pytest.mark.parametrize("schedule", ["auto", "blocks"])
def test_a_slowdown_in_one_band_fails_and_names_its_stage(gate, schedule):
    ran = gate({"slow": 1.1, "slow_above_s": 3}, schedule=schedule)
    assert ran.code == 1
    assert ran.having("regression") == {LONG}
    assert ran[LONG].change == pytest.approx(10)
    assert "The forward stage grew most" in ran.text
    assert ran[LONG].resolvable == pytest.approx(5)
    assert "slow none -> 1.1" in ran.text


def test_margins_are_per_metric_and_have_a_floor(gate):
    metrics = {"rtf.p95": "30%", "audio_s_per_s": "50%", "peak_rss_bytes": False}
    fast = {"rtf": 0.0005}
    ran = gate(
        fast | {"search_s": 0.0001, "batch_s": 0.001},
        "--margin",
        "1%",
        baseline=fast,
        gate={"metrics": metrics, "batch_size": 2},
    )
    assert ran.having("regression") == {"audio_s_per_s (batch 2)"}
    assert ran["audio_s_per_s (batch 2)"].baseline == pytest.approx(2000)
    assert 20 < ran[SHORT].change < ran[SHORT].allowed == pytest.approx(2 * ran[SHORT].change, 0.1)
    assert (ran["rtf.p95 (3-10 s)"].status, ran["rtf.p95 (3-10 s)"].allowed) == ("pass", 30)
    assert ran["peak_rss_bytes"].status == "not gated"


def test_more_memory_fails(gate):
    ran = gate({"ballast_mib": 50})
    assert ran.having("regression") == {"peak_rss_bytes"}
    memory = ran["peak_rss_bytes"]
    assert (memory.candidate - memory.baseline) / 2**20 == pytest.approx(50, abs=3)


@pytest.mark.parametrize("text", [True, False])
def test_getting_faster_by_returning_nothing_fails(gate, tmp_path, text):
    write_data(tmp_path, text=text)
    ran = gate({"mute": True, "slow": 0.1})
    assert (ran.code, ran.having("regression")) == (1, {"wer (clips)"})
    assert ran["wer (clips)"].change == (100 if text else None)


@pytest.mark.parametrize("word_times", [True, False])
def test_holding_words_back_fails(gate, tmp_path, word_times):
    write_data(tmp_path, words=word_times)
    ran = gate({"hold_s": 0.3}, measure=STREAMING)
    assert (ran.code, ran.having("regression")) == (1, {WORD_DELAY})
    assert 150 < ran[WORD_DELAY].change <= 300
    assert (ran[WORD_DELAY].baseline is not None) == word_times


@pytest.mark.parametrize("streamed", ["", "nonsense"])
def test_being_broken_only_when_streaming_fails(gate, streamed):
    ran = gate({"streamed": streamed}, measure=STREAMING)
    assert ran.code == 1
    assert STREAMED in ran.having("regression")
    assert ran["wer (clips)"].status == "pass"


def test_falling_behind_the_audio_fails(gate):
    ran = gate({"chunk_s": 5}, measure=STREAMING)
    assert ran.code == 1
    assert "first_token_ms (100 ms)" in ran.having("regression")


def test_every_chunk_size_is_gated(gate):
    ran = gate({"long_chunk_s": 0.005}, measure={"streaming": {"chunk_ms": [100, 500]}})
    assert {ran[label].where for label in ran.having("regression")} == {"500 ms"}
    assert ran["first_token_ms (500 ms)"].change == pytest.approx(5, abs=0.5)
    assert ran["compute_rtf (500 ms)"].change == pytest.approx(50, abs=5)
    assert "At 500 ms, first tokens and endpoints are from replayed streams" in ran.text


@pytest.mark.parametrize("candidate", [{"endpoint_s": 0.9}, {"endpoint_s": 2.2}])
def test_a_later_or_missed_endpoint_fails(gate, candidate):
    measure = {"streaming": {"chunk_ms": [100], "trailing_silence_s": 3}}
    only = {"defaults": False, "metrics": ["endpoint_delay_ms"]}
    ran = gate(candidate, baseline={"endpoint_s": 0.5}, measure=measure, gate=only)
    assert ran.having("regression") == {"endpoint_delay_ms (100 ms)"}


def test_a_later_end_of_turn_fails(gate):
    measure = {"turns": {"silence_ms": 200, "mode": "file"}}
    only = {"defaults": False, "metrics": ["final_ms"]}
    ran = gate({"search_s": 0.1}, measure=measure, gate=only)
    assert ran.having("regression") == {"final_ms (200 ms wait)"}
    assert ran["final_ms (200 ms wait)"].change == pytest.approx(100, abs=1)


def test_a_slower_fleet_fails(gate):
    only = {"defaults": False, "metrics": ["audio_hours_per_compute_hour", "wer"]}
    ran = gate({"slow": 1.5}, measure={"throughput": {"workers": 1}}, gate=only)
    fleet = ran["audio_hours_per_compute_hour (workers: 1)"]
    assert ran.having("regression") == {fleet.label}
    assert (fleet.baseline, fleet.change) == pytest.approx((20, 50))
    assert ran["wer (workers: 1)"].status == "pass"


@pytest.mark.parametrize("candidate", [{"call_s": 0.4}, {"refuses": True}])
def test_being_slower_or_failing_under_load_fails(tmp_path, candidate):
    sides = {"a": {}, "b": candidate}
    systems = {name: {"adapter": "./fake.py:Real", "options": own} for name, own in sides.items()}
    measure = {"load": {"requests_per_s": [20], "duration_s": 0.1}}
    only = {"defaults": False, "metrics": ["delay_ms"], "time_limit_s": 90}
    suite = write_suite(tmp_path, systems, measure=measure, gate=only, warmup=0)
    ran = Outcome(suite, tmp_path / "out", "--baseline", "a", "--candidate", "b")
    assert ran.having("regression") == {"delay_ms (requests, level 20)"}


def test_running_out_of_time_is_inconclusive(gate):
    ran = gate({"slow": 2}, "--time-limit", "1ms")
    assert (ran.code, ran.result.blocks) == (4, 1)
    assert "needs at least 3 blocks" in ran.text
    assert f"It needs at least {math.ceil(ran.result.more_s)} s more, as it did not" in ran.text


@pytest.mark.parametrize(
    ("candidate", "settings", "code", "message"),
    [
        ({"fail_at_s": 4.0, "slow": 2}, {}, 3, "b failed on clips/5"),
        ({"broken": True}, {}, 3, "the model is broken"),
        ({}, {"adapter": "./fake.py:Absent"}, 2, "Absent is not a subclass"),
        ({}, {"adapter": "./fake.py:Offline", "measure": STREAMING}, 3, "only the candidate lacks"),
        ({}, {"gate": {"metrics": ["peak_cuda_bytes"]}}, 2, "names peak_cuda_bytes"),
        ({}, {"gate": {"defaults": False}}, 2, "no metric that applies"),
    ],
)
def test_a_broken_set_up_neither_passes_nor_regresses(gate, candidate, settings, code, message):
    ran = gate(candidate, **settings)
    assert ran.code == code
    assert message in ran.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--against", "main"], "give either"),
        (["--margin", "0.05"], "such as 5%"),
        (["--time-limit", "soon"], "not a number"),
        (["--candidate", "c"], "no system c"),
    ],
)
def test_bad_usage_is_refused(gate, arguments, message):
    ran = gate({}, *arguments)
    assert ran.code == 2
    assert message in ran.text


def test_a_service_is_really_paced_and_has_no_memory(tmp_path):
    systems = {
        name: {"adapter": "./fake.py:Remote", "options": {"chunk_s": chunk_s}}
        for name, chunk_s in {"a": 0.01, "b": 0.05}.items()
    }
    suite = write_suite(tmp_path, systems, measure=STREAMING)
    ran = Outcome(suite, tmp_path / "out", "--baseline", "a", "--candidate", "b")
    assert ran.having("regression") == {WORD_DELAY, "final_delay_ms (100 ms)"}
    assert ran[WORD_DELAY].change == pytest.approx(40, abs=5)
    assert {"peak_rss_bytes", "first_token_ms (100 ms)"} < ran.having("skipped")
    assert {stream.clock for stream in SampleLog.read(ran.folder).all(Stream)} == {"paced"}
