"""Turns, through real workers on a fake clock."""

import json
from pathlib import Path

import numpy as np
import pytest

import asrbench
from asrbench.errors import InputError
from asrbench.runner.job import Job
from tests.harness.world import FAKE_CLOCK
from tests.remote.suites import write_suite
from tests.report.logs import printed

ROOT = Path(__file__).parents[2]
#: Each word, and each `_` of silence, lasts 200 ms.
TEXTS = ["alpha bravo", "charlie _ _ delta _", "echo _ golf", "_ hotel _ _ _ _ _"]
WAITS = {"turns": {"silence_ms": [300, 500], "max_wait_s": 1}}
SYSTEMS = {
    "file": ("Files", {"cost_s": 0.12}),
    "stream": ("Streams", {"cost_s": 0.03}),
    "endpoints": ("Endpoints", {"cost_s": 0.05, "pause_s": 0.2}),
    "imitates": ("Imitates", {"cost_s": 0.2}),
}


def suite(folder, systems, measure=WAITS, texts=TEXTS, **more):
    prelude = f"import sys, time\nsys.path.insert(0, {str(ROOT)!r})\n{FAKE_CLOCK}"
    (folder / "own.py").write_text(prelude + Path(__file__).with_name("engines.py").read_text())
    entries = [
        {"name": name, "adapter": f"./own.py:{kind}", "options": options}
        for name, (kind, options) in systems.items()
    ]
    return write_suite(folder, entries, measure, texts, **{"warmup": 1} | more)


def rows(results):
    return {(row.system, row.silence_ms): row for row in results.report.turns}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("turns")
    budgets = [{"metric": "cut_off", "max": "10%"}]
    return asrbench.run(suite(folder, SYSTEMS, budgets=budgets), folder / "out")


@pytest.mark.parametrize("wait", [300, 500])
@pytest.mark.parametrize("system", SYSTEMS)
def test_a_known_cost_behind_a_known_wait_comes_back_exactly(run, system, wait):
    row, cost_ms = rows(run)[system, wait], 1000 * SYSTEMS[system][1]["cost_s"]
    # It has ended the turn itself by then, so forcing it costs nothing.
    cost_ms *= system != "endpoints"
    delay = row.final_ms
    assert delay.n == 4
    assert [delay.median, delay.p95, delay.p99] == pytest.approx([wait + cost_ms] * 3, abs=1e-3)
    assert row.after_wait_ms.median == pytest.approx(cost_ms, abs=1e-3)
    assert (row.cut_off, row.wer) == ({300: 25, 500: 0}[wait], 0)
    assert row.mode == ("file" if system in ("file", "imitates") else "stream")
    assert (row.conditions.boundary, row.speech_end) == ("speech-end-to-text", "word times")


def test_an_engine_is_also_measured_by_its_own_endpointing(run):
    own = rows(run)["endpoints", "own"]
    assert own.final_ms.p99 == own.final_ms.median == pytest.approx(250, abs=1e-3)
    assert (own.cut_off, own.endpoints_missed, own.wer) == (50, 0, 0)
    assert "no endpoint within 1 s" in rows(run)["stream", "own"].reasons["row"]
    assert "whole turns" in rows(run)["imitates", "own"].reasons["row"]
    tried = [s.system for s in run.samples.streams if s.measure == "turns:own"]
    assert [tried.count(name) for name in SYSTEMS] == [0, 3, 4, 0]


def test_live_systems_are_ranked_by_it_within_the_budgets(run):
    ranked = [round(row.final_ms.median) for row in run.report.live_headline]
    assert ranked == [250, 300, 330, 420, 500, 500, 530, 620, 700]
    pick = next(pick for pick in run.report.deploy if pick.goal == "fastest")
    assert (pick.system, pick.silence_ms) == ("endpoints", 500)
    assert pick.ruled_out["endpoints, own endpointing"] == "cut_off"
    assert "endpoints 500 ms 500 / 500* 0" in " ".join(printed(run.report).split())
    assert "Utterances cut off, %" in (run.folder / "report.html").read_text()


def test_a_resumed_run_plays_only_what_is_missing(run):
    path = run.folder / "samples.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    last = max(n for n, line in enumerate(lines) if '"turns:500"' in line)
    path.write_text("".join(lines[:last]))
    again = asrbench.run(run.folder.parent / "suite.yaml", run.folder, resume=True)
    assert len(again.samples.streams) == len(run.samples.streams)
    assert {key: row.cut_off for key, row in rows(again).items()} == {
        key: row.cut_off for key, row in rows(run).items()
    }


def test_slow_and_failing_engines_get_no_flattering_figure(world):
    systems = {
        "busy": ("Files", {"cost_s": 1}),
        "behind": ("Streams", {"cost_s": 0, "chunk_cost_s": 5}),
        "deaf": ("Endpoints", {"cost_s": 0, "pause_s": 0.8}),
        "broken": ("Files", {}),
    }
    measure = {"turns": {"silence_ms": 300, "max_wait_s": 0.6}}
    budgets = [{"metric": "final_ms.p95", "max": "5 s"}]
    texts = ["alpha _ _ _ _ bravo"]
    path = suite(world.folder, systems, measure, texts, budgets=budgets, warmup=0)
    results = asrbench.run(path, world.out)
    found = rows(results)
    # The first turn ends at 0.5 s and holds the engine until 1.5 s, when the second ends.
    assert found["busy", 300].final_ms.median == pytest.approx(1300)
    assert (found["behind", 300].keeps_up, found["behind", 300].final_ms.n) == (False, 0)
    deaf = found["deaf", "own"]
    assert (deaf.endpoints_missed, deaf.final_ms.median) == (1, pytest.approx(600))
    assert (found["broken", 300].failed, found["broken", 300].final_ms.n) == (1, 0)
    assert {(row.system, row.status) for row in results.report.budgets} == {
        ("busy", "met"),
        ("behind", "missed"),
        ("deaf", "met"),
        ("deaf", "unmeasured"),
        ("broken", "unmeasured"),
    }


def test_a_local_engine_that_is_still_busy_starts_the_next_turn_late(world):
    path = suite(world.folder, {"busy": ("Files", {"cost_s": 1})}, texts=["alpha _ _ bravo"])
    row = rows(asrbench.run(path, world.out))["busy", 300]
    assert row.final_ms.median == pytest.approx(500 + 2 * 1000 - 800)


def test_weights_under_limit_count(run):
    from msgspec.structs import replace

    from asrbench.analysis.turns import played, summary
    from asrbench.results.samples import Samples

    samples = Samples(run.samples.log)
    key = next(key for key, own in samples.references.items() if own.text.startswith("charlie"))
    samples.references[key] = replace(samples.references[key], weight=7)
    assert summary(samples, played(samples, "file", 300), 300)["cut_off"] == pytest.approx(70)


def without_word_times(folder):
    manifest = folder / "tones.jsonl"
    entries = [json.loads(line) | {"words": None} for line in manifest.read_text().splitlines()]
    manifest.write_text("\n".join(map(json.dumps, entries)))


def test_a_missing_detector_is_named_before_anything_runs(world, monkeypatch):
    monkeypatch.setattr("asrbench.data.speech.find_spec", lambda name: None)
    path = suite(world.folder, SYSTEMS)
    Job.read(path)
    without_word_times(world.folder)
    with pytest.raises(InputError, match=r"\.\[vad\]"):
        Job.read(path)


def test_the_detector_finds_real_speech_and_none_in_silence(world, real_data):
    pytest.importorskip("onnxruntime")
    import soundfile

    path = suite(world.folder, {"file": SYSTEMS["file"]}, texts=["alpha", "_ _ _"])
    without_word_times(world.folder)
    samples, rate = soundfile.read(min((real_data / "fleurs").glob("fleurs-de-*.ogg")))
    soundfile.write(world.folder / "0.wav", np.pad(samples[: 8 * rate], (0, 2 * rate)), rate)
    results = asrbench.run(path, world.out)
    row = rows(results)["file", 500]
    assert (row.final_ms.n, row.no_speech, row.clips) == (1, 1, 2)
    assert row.final_ms.median == pytest.approx(620) and row.speech_end.startswith("silero-vad")
    (end_s,) = {s.utterance.end_s for s in results.samples.streams} - {None}
    assert end_s == pytest.approx(8, abs=0.3)
