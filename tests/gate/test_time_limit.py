"""Ending on time, and making the most of the time on a busy machine."""

from types import SimpleNamespace

import pytest

from asrbench.gate import threads
from asrbench.gate.sequential import Look, mean_bounds
from asrbench.results.log import SampleLog
from asrbench.results.records import Call, Engine
from asrbench.runner.neighbours import CpuCounters
from tests.gate import simulated
from tests.gate.projects import Outcome, write_suite
from tests.gate.simulated import Machine, corpus, garbling, simulate

SLOW = simulated.Engine(cost=lambda call: 2)
EVERYTHING = {"measure": ["rtf", "batch", "beam"]}
other_cores = threads.other_cores


@pytest.mark.parametrize("limit_s", [10, 60, 200])
def test_a_gate_ends_within_a_pair_of_calls_of_its_limit(limit_s):
    ran = simulate(corpus([2] * 40), SLOW, SLOW, limit_s=limit_s, **EVERYTHING)
    last = ran.log.all(Call)[-1]
    assert ran.verdict == "inconclusive"
    assert limit_s - 1 <= ran.seconds <= limit_s + 2 * last.seconds + 0.5
    assert ran.more_s > limit_s


def test_no_block_begins_that_would_end_in_its_loading():
    engine = simulated.Engine(SLOW.cost, load_s=100)
    ran = simulate(corpus([2] * 40), engine, engine, limit_s=200)
    assert (ran.blocks, ran.seconds) == (1, 104)


def test_the_time_that_a_cut_gate_asks_for_leads_to_a_verdict():
    limit_s = 60
    for _ in range(3):
        ran = simulate(corpus([2] * 40), SLOW, SLOW, limit_s=limit_s, **EVERYTHING)
        limit_s = 1.25 * (ran.seconds + ran.more_s)
    assert ran.verdict == "pass"


def test_clips_that_time_ran_out_on_are_not_taken_as_heard():
    for limit_s in range(100, 200, 10):
        new = simulated.Engine(SLOW.cost, garbling(lambda call: call.i == 7))
        ran = simulate(corpus([2] * 40), SLOW, new, limit_s=limit_s)
        assert ran.verdict != "pass"
        assert ran.checks["wer (d)"].heard == len({call.clips[0] for call in ran.log.all(Call)})


def test_a_stall_that_uses_up_the_time_still_counts():
    machine = Machine()
    old = simulated.Engine(cost=lambda call: 500 if machine.now > 5 else 0.01)
    ran = simulate(corpus([2] * 40), old, machine=machine, limit_s=100)
    assert ran.checks["rtf (0-3 s)"].change < -90


def test_the_last_look_is_easier_to_pass_and_no_easier_to_fail():
    changes = [3, -3, 2, -2, 1, 0]
    interim, last = (mean_bounds(changes, Look(4, last)) for last in (False, True))
    assert (interim.decide(5), last.decide(5)) == ("inconclusive", "pass")
    assert last.low == interim.low


def test_a_gate_that_runs_out_of_time_takes_its_last_look():
    engine = simulated.Engine(cost=lambda call: 1)
    ran = simulate(corpus([2] * 5), engine, engine, Machine(luck=0.018), limit_s=150)
    assert (ran.verdict, ran.seconds > 125) == ("pass", True)


def test_noisy_calls_make_longer_blocks_and_steady_ones_do_not():
    engine = simulated.Engine(cost=lambda call: 0.3, load_s=4)
    gates = (simulate(corpus([2] * 5), engine, engine, Machine(jitter=j)) for j in (0.005, 0.08))
    steady, noisy = (len(ran.log.all(Call)) / ran.blocks for ran in gates)
    assert noisy > 1.2 * steady


def side(threads=None, device="auto"):
    return SimpleNamespace(system=SimpleNamespace(threads=threads, device=device))


@pytest.mark.parametrize(
    ("cores", "others", "candidate", "gpu", "crowded"),
    [
        (2, 0.05, side(), False, False),
        (2, 0.5, side(), False, True),
        (16, 1, side(), False, False),
        (16, 9, side(), False, True),
        (2, 1, side(threads=2), False, False),
        (2, 1, side(), True, False),
        (2, 1, side(device="cpu"), True, True),
    ],
)
def test_only_a_crowded_cpu_brings_one_thread(monkeypatch, cores, others, candidate, gpu, crowded):
    monkeypatch.setattr(threads, "other_cores", other_cores)
    now = CpuCounters(-10, cores, 3 + 2 * others, {1: 4})
    monkeypatch.setattr(threads.neighbours, "read", lambda: now)
    matchup = SimpleNamespace(baseline=side(device="cpu"), candidate=candidate)
    assert bool(threads.crowded([matchup], CpuCounters(-12, cores, 0, {1: 1}), gpu)) == crowded


def test_a_crowded_gate_says_so_and_ignores_the_time_limit_of_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "other_cores", lambda since: since.cores)
    systems = {"a": {"device": "cpu"}, "b": {"device": "cpu", "options": {"slow": 1.2}}}
    suite = write_suite(tmp_path, systems, time_limit="1s")
    ran = Outcome(suite, tmp_path / "out", "--baseline", "a", "--candidate", "b")
    assert (ran.code, ran["rtf (0-3 s)"].change) == (1, pytest.approx(20))
    assert "both sides of b ran on one thread" in ran.text
    assert "b: repeat 1 of at least 3, figures measured: 0 of 5; the run has about " in ran.text
    assert [engine.threads for engine in SampleLog.read(ran.folder).all(Engine)] == [1, 1]
