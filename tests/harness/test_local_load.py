"""Live calls to local engines whose capacity is known."""

from itertools import count

import pytest
from typer.testing import CliRunner

from asrbench.cli import app
from asrbench.errors import InputError
from asrbench.measure import load_search, load_workers
from asrbench.measure.summary import summarise
from asrbench.report.sections.budgets import unmet
from asrbench.results.capacity_records import Level
from asrbench.results.records import Covered, End, Start
from asrbench.results.samples import Samples
from asrbench.runner import gpu
from asrbench.runner.bench import Bench
from tests.harness.world import World
from tests.remote.suites import write_suite

#: One thread runs at a time, and the clock jumps to the next that is due to wake.
SIMULATED = """
import heapq, itertools, random, threading

NOW, DUE, ORDER = [0.0], [], itertools.count()

def queue(seconds):
    gate = threading.Lock()
    gate.acquire()
    heapq.heappush(DUE, (NOW[0] + seconds, next(ORDER), gate))
    return gate

def wake_next():
    NOW[0], _, gate = heapq.heappop(DUE)
    gate.release()

def sleep(seconds):
    gate = queue(seconds)
    wake_next()
    gate.acquire()

def start(thread, start=threading.Thread.start):
    gate, run, thread.ended = queue(0), thread.run, False
    def in_turn():
        gate.acquire()
        run()
        thread.ended = True
        wake_next()
    thread.run, thread.is_alive = in_turn, lambda: not thread.ended
    start(thread)

threading.Thread.start = start
threading.Thread.join = lambda thread, timeout: sleep(min(timeout, 0.25))
time.perf_counter, time.sleep = lambda: NOW[0], sleep

class Engine(Adapter):
    '''One processor, which takes `cost` of a second for each second of audio, give or take.'''
    free, rng = 0.0, random.Random(0)

    def compute(self, audio):
        seconds = self.options["cost"] * len(audio) / 16_000 * self.rng.uniform(0.7, 1.3)
        self.free = max(self.free, NOW[0]) + seconds
        sleep(self.free - NOW[0])

class Alone(Engine):
    def stream(self, chunks, emit, decoding):
        for index, chunk in enumerate(chunks, 1):
            self.compute(chunk)
            emit("a " * index)
        return "a " * index

class Shared(Alone):
    concurrency = "shared"

class Batched(Alone):
    concurrency = "batched"

class Files(Engine):
    def transcribe(self, audio, decoding):
        self.compute(audio[0])
        return ["a"]
"""
LENGTHS = [3, 4, 5.5, 7, 12]


@pytest.fixture
def run(tmp_path):
    numbers = count()

    def run(engine, cost, load, seed=0, budgets=(), **system):
        (folder := tmp_path / str(next(numbers))).mkdir()
        world = World(folder)
        words = [[{"word": "alpha", "start": 0.2, "end": s - 0.5}] for s in LENGTHS]
        world.clips(LENGTHS, text=["alpha"] * len(LENGTHS), words=words)
        world.adapters(SIMULATED)
        systems = [(engine, {"options": {"cost": cost}, **system})]
        measure = {"load": {"chunk_ms": 500, **load}}
        return world.run(systems, measure, seed=seed, warmup=1, budgets=list(budgets))

    return run


def played_s(results):
    """The time from each level's start until its last answer."""
    return sum(
        max(call.began_s + call.course[-1].at for call in level.visits if call.course)
        for level in results.samples.log.all(Level)
    )


def test_the_search_finds_a_known_capacity_for_any_seed_in_half_the_time(run):
    price = {"per_machine_hour": 0.6}
    searches = [run("Shared", 1 / 12.5, {"streams": "auto"}, n, price=price) for n in range(5)]
    stepped = run("Shared", 1 / 12.5, {"streams": [*range(1, 14)]})
    assert {own.report.load_limits[0].most for own in (*searches, stepped)} == {12}
    assert max(map(played_s, searches)) < played_s(stepped) / 2
    report = searches[0].report
    [limit] = report.load_limits
    assert (limit.calls_per_machine, limit.missed_at, limit.searched) == (12, 13, True)
    assert limit.cost_per_call_hour == pytest.approx(0.05)
    assert {(row.serving, row.workers) for row in report.load} == {("shared", 1)}
    assert all(row.peak_rss_bytes > 10e6 for row in report.load)


def test_budgets_on_what_a_machine_holds_allow_for_the_levels_not_played(run):
    budgets = [{"metric": "calls_per_machine", "min": calls} for calls in (4, 6, 8)]
    budgets += [{"metric": "cost_per_call_hour", "max": cost} for cost in (0.25, 0.2, 0.13)]
    keys = {"budgets": budgets, "price": {"per_machine_hour": 1}}
    between = run("Shared", 1 / 6.5, {"streams": [4, 8]}, **keys).report.budgets
    assert [row.status for row in between] == ["met", "unmeasured", "missed"] * 2
    assert [row.value for row in between] == [4] * 3 + [0.25] * 3
    none = run("Shared", 2, {"streams": [1]}, **keys).report.budgets
    assert {row.status for row in none} == {"missed"}


def test_a_search_misses_no_budget_at_the_levels_that_it_means_to_miss(run):
    budgets = [{"metric": "delay_ms.p95", "max": 1000}, {"metric": "calls_per_machine", "min": 3}]
    results = run("Shared", 1 / 3.5, {"streams": "auto"}, budgets=budgets)
    assert results.report.load_limits[0].missed_at == 4
    assert [row.status for row in results.report.budgets] == ["met", "met"]

    # The same search, ended by a time limit when it had played only the level that it missed.
    log = results.samples.log
    log.all(Level)[:] = [level for level in log.all(Level) if level.amount >= 4]
    log.append(Start(time_limit_s=60))
    log.append(End(out_of_time=True, covered=[Covered("load", None, 0, 0)]))
    report = summarise(Samples(log))
    assert [row.status for row in report.budgets] == ["unmeasured"] * 2
    assert not any("missed" in own.text for own in unmet(report))


@pytest.mark.parametrize("capacity", [0, 1, 3, 4, 9, 40, 77, 500, 1024])
@pytest.mark.parametrize("misjudged", [0.7, 1, 1.3])
def test_misleading_trials_do_not_move_the_answer(capacity, misjudged):
    played = []
    load_search.search(
        load_search.ladder(1024),
        lambda streams: streams <= capacity * misjudged,
        lambda streams: played.append(streams) or streams <= capacity,
    )
    assert max((n for n in played if n <= capacity), default=0) >= 0.95 * capacity


@pytest.mark.parametrize("seed", range(2))
def test_streams_just_over_capacity_are_not_met_whatever_the_budget(run, seed):
    load = {"streams": 30, "duration_s": 20, "p95_ms": 60_000}
    [row] = run("Batched", 1.02 / 30, load, seed).report.load
    assert row.calls > 59 and row.serving == "batched"
    assert not row.meets_budget


def test_an_engine_that_declares_nothing_gets_a_worker_for_each_stream(run):
    one, three = run("Alone", 0.6, {"streams": [1, 3]}).report.load
    assert [(row.serving, row.workers) for row in (one, three)] == [("workers", 1), ("workers", 3)]
    assert (three.meets_budget, three.achieved) == (True, pytest.approx(3))
    assert three.delay_ms.median == pytest.approx(300, rel=0.05)
    assert 1.5 * one.peak_rss_bytes < three.peak_rss_bytes < 3 * one.peak_rss_bytes


def test_no_worker_is_loaded_that_memory_would_not_hold(run, monkeypatch):
    free = iter([2**34, 2**30])
    monkeypatch.setattr(load_workers, "MEMORY_POLL_S", 600)
    monkeypatch.setattr(load_workers, "memory", lambda: (2**35, next(free)))
    budgets = [{"metric": "delay_ms", "max": 1000}]
    report = run("Alone", 0.1, {"streams": [2, 8], "duration_s": 200}, budgets=budgets).report
    assert [row.status for row in report.budgets] == ["met", "missed"]
    two, eight = report.load
    assert (two.meets_budget, eight.meets_budget, eight.out_of_memory) == (True, False, True)
    assert "memory holds 2" in report.load_limits[0].verdict
    assert report.status == "complete"


def test_no_worker_is_loaded_that_the_gpu_would_not_hold(run, monkeypatch):
    """Each takes 300 of its 1,000 bytes."""
    loaded = []

    def used(engine):
        return 300 * len(loaded)

    def ready(bench, *call, ready=Bench.ready):
        if (worker := ready(bench, *call)) not in loaded:
            loaded.append(worker)
        return worker

    monkeypatch.setattr(Bench, "ready", ready)
    monkeypatch.setattr(gpu, "used_bytes", used)
    monkeypatch.setattr(gpu, "free_bytes", lambda engine: 1000 - used(engine))
    two, three = run("Alone", 0.1, {"streams": [2, 3], "duration_s": 10}).report.load
    assert (two.peak_gpu_bytes, three.out_of_memory) == (600, True)


def test_workers_are_ended_before_memory_runs_out(run, monkeypatch):
    monkeypatch.setattr(load_workers, "MEMORY_POLL_S", 0)
    monkeypatch.setattr(load_workers, "memory", lambda: (2**35, 2**20))
    report = run("Shared", 0.1, {"streams": [2, 3]}).report
    assert [row.out_of_memory for row in report.load] == [True, True]
    assert (report.status, report.load_limits[0].most) == ("complete", None)


@pytest.mark.parametrize(
    ("engine", "chunk_ms", "delay_ms"), [("Files", None, 550), ("Shared", 500, 50)]
)
def test_a_turn_is_timed_from_the_end_of_its_wait(run, engine, chunk_ms, delay_ms):
    load = {"streams": [1, 14], "silence_ms": 500, "p95_ms": 3000}
    light, past = run(engine, 0.1, load).report.load
    assert (light.delay_of, light.chunk_ms, light.silence_ms) == ("turn", chunk_ms, 500)
    assert light.delay_ms.median == pytest.approx(delay_ms, rel=0.2)
    assert (light.meets_budget, past.meets_budget) == (True, False)


def test_a_file_engine_gets_calls_only_if_the_suite_names_them(run):
    streams, *_ = run("Files", 0.01, {"duration_s": 2}).report.load
    assert streams.reasons["row"].startswith("not applicable: the adapter does not stream; name")


@pytest.mark.parametrize(
    ("adapters", "measure", "code", "said"),
    [
        (
            ["assemblyai-file"],
            {"load": {"streams": 2, "mode": "stream"}},
            2,
            "mode: the adapter lacks `stream`",
        ),
        (["deepgram-flux"], {"load": {"requests_per_s": 1}}, 2, "the adapter only streams"),
        (["deepgram-flux"], {"turns": {"mode": "file"}}, 2, "lacks `transcribe`"),
        (["deepgram-flux", "vosk"], ["throughput"], 0, "`throughput` will read not applicable"),
        (["deepgram-flux", "pocketsphinx"], ["load"], 0, "is valid"),
        (["pocketsphinx"], {"load": {"streams": "all"}}, 2, "a list of numbers or auto"),
        (["pocketsphinx"], {"load": {"max_streams": 9}}, 2, "needs `streams: auto`"),
    ],
)
def test_check_refuses_what_no_adapter_can_do(tmp_path, adapters, measure, code, said):
    systems = [{"name": name, "adapter": name} for name in adapters]
    try:
        ran = CliRunner().invoke(
            app, ["check", str(write_suite(tmp_path, systems, measure))], catch_exceptions=False
        )
        found = ran.exit_code, ran.output
    except InputError as error:
        found = error.exit_code, str(error)
    assert found[0] == code and said in found[1]
