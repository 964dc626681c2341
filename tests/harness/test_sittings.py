"""Runs that grow, on a machine whose speed changes between sittings."""

from functools import partial

import pytest
from pytest import approx

import asrbench
from asrbench import InputError
from asrbench.measure.sweep import sweep
from asrbench.results.log import SampleLog
from asrbench.runner.bench import Bench
from asrbench.runner.deadline import Deadline
from asrbench.runner.job import Job
from asrbench.runner.provenance import new_log
from asrbench.runner.resuming import take_up
from tests.harness.test_limit import spent_s
from tests.report.logs import printed, sentences, versus

ENGINES = """
class Timed(Right):
    '''Its time is `rtf`, times the machine's pace unless it is `steady`.'''
    beams = batches = True

    def work(self, seconds):
        pace = 1 if self.options.get("steady") else float((HERE / "pace").read_text())
        time.sleep(self.options["rtf"] * pace * seconds)

    def transcribe(self, audio, decoding):
        self.work(max(map(len, audio)) / 16000 * decoding.beam_size)
        return super().transcribe(audio, decoding)

    def stream(self, chunks, emit, decoding):
        for chunk in chunks:
            self.work(len(chunk) / 16000)
            emit(say(chunk))
        return say(chunk)
"""
RTF = {"rtf": {}}


@pytest.fixture
def sit(world, monkeypatch):
    """Run or resume at a pace. A system is its RTF, or its options."""
    monkeypatch.setattr("asrbench.api.write_reports", lambda *arguments: None)
    world.clips([0.2 + 0.01 * n for n in range(40)])
    world.adapters(ENGINES, fake_clock=True)

    def run(pace, systems, measure=RTF, only=(), **keys):
        (world.folder / "pace").write_text(str(pace))
        options = {n: own if isinstance(own, dict) else {"rtf": own} for n, own in systems.items()}
        entries = [(n, {"adapter": "./engines.py:Timed", "options": o}) for n, o in options.items()]
        suite = world.suite(entries, measure, **{"warmup": 1} | keys)
        return asrbench.run(suite, world.out, resume=True, systems=only).report

    return run


def count(world, system, role=None):
    return sum((c["system"], c.get("role")) == (system, role) for c in world.lines("call"))


def test_an_added_system_is_paired_though_the_machine_has_slowed(world, sit):
    systems = {"base": 0.1, "quick": 0.08}
    sit(1, systems)
    before = count(world, "base")
    report = sit(1.3, systems := systems | {"twin": 0.1, "best": 0.05, "close": 0.07})
    assert (report.status, count(world, "base"), count(world, "quick")) == (
        "complete",
        *[before] * 2,
    )
    assert 0 < count(world, "base", "anchor") < before and not count(world, "quick", "anchor")
    for name, change, verdict in ("twin", 0, "same"), ("close", -30, "better"):
        for metric in "rtf", "rtf.median":
            row = versus(report, metric, name)
            assert (row.change, row.verdict) == (approx(change, abs=0.1), verdict)
    assert {r.system: r.total_rtf for r in report.headline} == approx(systems, rel=1e-3)
    assert (report.deploy[0].system, report.deploy[0].undecided_with) == ("best", [])
    # A system's own rows stay as they were measured.
    assert next(r for r in report.rtf if r.system == "twin").total_rtf == approx(0.13, rel=1e-3)
    # Uncorrected it is slower than quick, and the two never took turns.
    (pair,) = [d for d in report.differences if (d.metric, d.a, d.b) == ("rtf", "quick", "close")]
    assert (pair.value, pair.better) == (approx(7 / 8, rel=1e-3), None)
    assert "1.30" in printed(report)
    assert asrbench.load(world.out).report == report

    size = len(world.lines("call"))
    assert sit(2, systems).headline == report.headline and len(world.lines("call")) == size


def test_a_system_that_the_slowdown_spares_is_not_called_faster(sit):
    systems = {"quick": 0.08, "base": 0.2}
    sit(1, systems, baseline="base")
    report = sit(1.3, systems | {"spared": {"rtf": 0.09, "steady": True}}, baseline="base")
    assert {report.deploy[0].system, *report.deploy[0].undecided_with} == {"quick", "spared"}
    assert any("one sitting" in line for line in sentences(report))


def test_a_suite_is_measured_a_part_at_a_time(world, sit):
    systems = {"a": 0.1, "b": 0.2, "c": 0.11}
    keys = {"budgets": [{"metric": "rtf", "system": "c", "max": 0.1}], "baseline": "a"}
    sit(1, systems, only=["b"], **keys)
    assert [s.name for s in sit(1.3, systems, only=["a"], **keys).systems] == ["a", "b"]
    report = sit(0.7, systems, **keys)
    assert [versus(report, "rtf", name).change for name in "bc"] == approx([100, 10], abs=0.1)
    assert [row.system for row in report.headline] == ["a", "c", "b"]
    assert (report.notes, [row.system for row in report.budgets]) == ([], ["c"])


def test_added_sweeps_are_not_bent_by_the_slowdown(sit):
    sit(1, {"a": 0.1})
    more = {"beam": {"sizes": [1, 2]}, "batch": {"sizes": [1, 2], "repeats": 1, "clip_s": 0.5}}
    report = sit(1.3, {"a": 0.1}, RTF | more)
    assert [r.total_rtf for r in report.beam if r.slice == "all"] == approx([0.1, 0.2], rel=1e-3)
    assert [r.total_rtf for r in report.headline] == approx([0.1, 0.2], rel=1e-3)
    assert report.batch[1].audio_s_per_s / report.batch[0].audio_s_per_s == approx(2, rel=0.03)


@pytest.mark.parametrize(
    ("measure", "delay"),
    [
        ({"streaming": {"chunk_ms": [100]}}, "first_token_ms"),
        ({"turns": {"mode": "file"}}, "final_ms"),
    ],
)
def test_no_live_verdict_comes_from_the_slowdown(world, sit, measure, delay):
    words = [[{"word": "x", "start": 0, "end": 0.4}]] * 12
    world.clips([0.4] * 12, words=words)
    sit(1, {"base": 0.4}, measure)
    report = sit(1.3, {"base": 0.4, "twin": 0.4, "quick": 0.1}, measure)
    twin = [row for row in report.versus if row.system == "twin"]
    assert not [row for row in twin if row.verdict in ("better", "worse")]
    low, high = versus(report, delay, "twin").interval
    assert low < 0 < high
    assert versus(report, delay, "quick").verdict == "better"


def test_with_no_anchor_only_a_wide_gap_decides(world, sit):
    world.clips([0.4] * 4)
    systems, measure = {"base": 0.1}, {"throughput": {"workers": [1]}}
    sit(1, systems, measure)
    report = sit(1.6, systems | {"twin": 0.1, "quick": 0.01}, measure)
    verdicts = [
        versus(report, "audio_hours_per_compute_hour", n).verdict for n in ("twin", "quick")
    ]
    assert verdicts == ["undecided", "better"]


def test_what_was_measured_cannot_change(world, sit):
    world.clips([0.1])
    systems = {"a": 0.1, "b": 0.1}
    sit(1, systems, ["accuracy"])
    sit(1, systems, measure := {"rtf": {"repeats": 1}})
    before = (world.out / "samples.jsonl").read_bytes()
    for changed, wanted, message in [
        ({"a": 0.1, "c": 0.1}, measure, "it no longer has b"),
        ({"a": 0.1, "b": 0.2, "c": 0.1}, measure, r"the system b changed \(options\)"),
        (systems, {"rtf": {"repeats": 2}}, r"`measure` of a, b changed \(rtf.repeats\)"),
        (systems, ["batch"], r"`measure` of a, b changed \(rtf\)"),
    ]:
        with pytest.raises(InputError, match=message):
            sit(1, changed, wanted)
    assert (world.out / "samples.jsonl").read_bytes() == before


def test_a_system_is_added_to_a_run_that_a_time_limit_cut_short(world):
    world.clips([1 + n % 3 for n in range(120)])
    world.adapters(ENGINES, fake_clock=True)
    world.out.mkdir()
    systems, log = [], None
    for pace, name, rtf in (1, "base", 0.5), (1.3, "late", 0.45):
        (world.folder / "pace").write_text(str(pace))
        systems.append((name, {"adapter": "./engines.py:Timed", "options": {"rtf": rtf}}))
        job = Job.read(world.suite(systems, RTF, warmup=1))
        if log:
            take_up(log := SampleLog.read(world.out), job, log.run.host)
        log = log or new_log(job)
        began_s = spent_s(log)
        sweep(Bench(job, log, deadline=Deadline(100, partial(spent_s, log))), world.out)
        assert spent_s(log) - began_s < 110
    report = asrbench.load(world.out).report
    assert all(row.clips < 120 for row in report.accuracy)
    row = versus(report, "rtf")
    assert (row.change, row.verdict) == (approx(-10, abs=0.1), "better")
    assert [row.total_rtf for row in report.headline] == approx([0.45, 0.5], rel=1e-3)
