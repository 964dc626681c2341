import numpy as np
import pytest
from pydantic import ValidationError

import asrbench
from asrbench.measure import load, load_rows
from asrbench.results.capacity_records import Answer, Level, Visit
from asrbench.results.samples import Samples
from asrbench.runner.job import Job
from asrbench.runner.provenance import new_log
from asrbench.suite.capacity import LoadSpec
from tests.harness.world import World
from tests.remote.services import server_for, system_for
from tests.remote.suites import run_suite, write_suite

UNUSED = {"name": "s", "adapter": "vosk"}


def rows_of(tmp_path, spec, *levels):
    """The rows and the limit that these (amount, visits, client) levels of streams give."""
    job = Job.read(write_suite(tmp_path, [UNUSED], {"load": spec}))
    log = new_log(job)
    for amount, visits, client in levels:
        fields = {"client_lag": [0.0001], "client_cpu": 0.1, **client}
        log.append(
            Level(system="s", traffic="streams", amount=amount, clips=[], visits=visits, **fields)
        )
    samples = Samples(log)
    rows = list(load_rows.rows(samples, samples.suite.systems[0]))
    [limit] = load_rows.limits(samples, samples.suite.systems[0], rows)
    return rows, limit


def speakers(count, delay_s, **fields):
    visit = {"answers": [delay_s], "late": [0.0], "playing_s": 40 / count, "audio_s": 1}
    course = [Answer(1.1, None, 5)]
    return [Visit(**visit | fields, began_s=20 * n / count, course=course) for n in range(count)]


def test_the_limit_is_the_last_level_before_the_first_miss(tmp_path):
    delays = {1: 0.05, 2: 0.2, 4: 0.9, 8: 0.05}
    levels = [(amount, speakers(80, delay_s), {}) for amount, delay_s in delays.items()]
    rows, limit = rows_of(tmp_path, {"streams": [8, 4, 2, 1], "p95_ms": "0.5 s"}, *levels)
    assert [row.meets_budget for row in rows] == [True, True, False, True]
    assert limit.most == 2
    assert (
        limit.verdict == "meets a p95 of 500 ms up to 2 streams; at 4 streams, the p95 was 900 ms"
    )


@pytest.mark.parametrize(("light_s", "most"), [([0.1] * 4, 2), ([0.1, 0.1, 0.1, 3], None)])
def test_a_heavier_level_settles_a_light_one_with_nothing_against_it(tmp_path, light_s, most):
    light = [call for delay_s in light_s for call in speakers(1, delay_s)]
    rows, limit = rows_of(tmp_path, {"streams": [1, 2]}, (1, light, {}), (2, speakers(80, 0.1), {}))
    assert ([row.meets_budget for row in rows], limit.most) == ([None, True], most)


@pytest.mark.parametrize(
    ("visits", "client", "meets", "said"),
    [
        ([*speakers(1, 0.1), Visit(error="429", limited=True)], {}, False, "1 of 2 calls failed"),
        (speakers(9, 0.1, setup_s=3), {}, False, "connecting took 3000 ms"),
        (speakers(9, 2, late=[1.5]), {"client_lag": [0.05]}, None, "client was the bottleneck"),
        (speakers(9, 2), {"client_cpu": 0.98}, None, "client was the bottleneck"),
        # The server pushed back, or took the client's cores, without holding up the client.
        (speakers(9, 2, late=[1.5]), {}, False, "the p95 was 2000 ms"),
        (speakers(9, 2, late=[0.01]), {"client_lag": [0.01]}, False, "the p95 was 2000 ms"),
        (speakers(60, 0.1, playing_s=0.5), {}, True, "2 streams (1.5 playing on average)"),
        (speakers(2, 0.1, answers=[]), {}, None, "no utterance ended"),
        (speakers(20, 0.1), {}, None, "59 calls to bound a p95, not 20; try `duration_s: 60`"),
    ],
)
def test_a_verdict_names_its_cause(tmp_path, visits, client, meets, said):
    [row], limit = rows_of(tmp_path, {"streams": 2, "duration_s": 20}, (2, visits, client))
    assert row.meets_budget is meets
    assert said in limit.verdict


def test_arrivals_are_seeded_poisson_at_the_stated_rate(tmp_path):
    job = Job.read(
        write_suite(tmp_path, [UNUSED], {"load": {"requests_per_s": 300, "p95_ms": 500}})
    )
    [level], [again] = (load.plan(job, job.suite.systems[0], None) for _ in range(2))
    gaps = np.diff([part.at for [part] in level.schedule])
    assert level.schedule == again.schedule
    assert len(level.schedule) == 6000
    assert (gaps.mean(), gaps.std()) == pytest.approx((1 / 300, 1 / 300), rel=0.05)
    assert load.audio_sent_s(job, job.suite.systems[0]) == pytest.approx(2000 * 1.4)


def test_traffic_has_the_mix_of_the_whole_dataset(tmp_path):
    world = World(tmp_path)
    world.clips([1] * 57 + [12] * 3)
    datasets = [{"name": "d", "path": "data.jsonl", "limit": 6}]
    world.adapters()
    measure = {"load": {"requests_per_s": 10, "duration_s": 10}}
    job = Job.read(world.suite(["Right"], measure, datasets=datasets))
    [level] = load.plan(job, job.suite.systems[0], None)
    assert level.audio_s == pytest.approx(95 * 1 + 5 * 12)


@pytest.mark.parametrize("spec", [{"streams": []}, {"requests_per_s": 0.01}, {"streams": 0}])
def test_a_sweep_of_nothing_is_refused(spec):
    with pytest.raises(ValidationError):
        LoadSpec.model_validate(spec)


SLOW = """
class Slow(Adapter):
    heard = set()

    def transcribe(self, audio, decoding):
        time.sleep(0 if audio[0].tobytes() in self.heard else 0.27)
        self.heard.add(audio[0].tobytes())
        return ["alpha"]
"""


@pytest.mark.parametrize("seed", range(2))
def test_the_defaults_find_the_capacity_of_a_known_queue(tmp_path, seed):
    world = World(tmp_path)
    world.clips([1] * 4)
    world.adapters(SLOW, fake_clock=True)
    measure = {"load": {"requests_per_s": [0.5, 3, 4]}}
    report = world.run(["Slow"], measure, seed=seed).report
    light, near, past = report.load
    assert [row.meets_budget for row in (light, near, past)] == [True, False, False]
    assert [row.stable for row in (light, near, past)] == [True, True, False]
    assert (light.calls, light.duration_s, light.delay_ms.median) == (72, 144, pytest.approx(270))
    low, high = near.p95_bounds_ms
    assert 1600 < low < 2100 < high < 2800  # M/D/1 at a utilisation of 0.81
    assert report.load_limits[0].most == 0.5
    assert "it can serve 3.7 a second" in past.reasons["meets_budget"]


#: Each thread has a clock of its own, which starts at that of the thread that made it.
SERVER = """
import threading

def now():
    return getattr(threading.current_thread(), "now", 0.0)

def start(thread, start=threading.Thread.start):
    thread.now = now()
    start(thread)

threading.Thread.start = start
time.perf_counter, time.process_time = now, lambda: 0.0
time.sleep = lambda seconds: setattr(threading.current_thread(), "now", now() + seconds)

class Server(Adapter):
    remote = True

    def stream(self, chunks, emit, decoding):
        for index, chunk in enumerate(chunks, 1):
            time.sleep(0.5 * self.options["cost"])
            emit("a " * index, heard_s=0.5 * index)
            if index == self.options.get("stop"):
                break
        return "a " * index
"""


def live_levels(tmp_path, lengths, options, **spec):
    world = World(tmp_path)
    world.clips(lengths)
    world.adapters(SERVER)
    systems = [("Server", {"name": f"s{n}", "options": own}) for n, own in enumerate(options)]
    return world.run(systems, {"load": {"chunk_ms": 500, **spec}}, warmup=0).report.load


def test_calls_are_played_whole_so_a_slightly_slow_server_misses(tmp_path):
    slow, quick = live_levels(tmp_path, [60] * 2, [{"cost": 1.05}, {"cost": 0.5}], streams=2)
    assert (slow.meets_budget, slow.stable, slow.conditions.durations.min_s) == (False, False, 60)
    assert slow.delay_ms.p95 == pytest.approx(3370, abs=30)
    assert (quick.meets_budget, quick.calls) == (None, 2)
    assert "72 calls to bound a p95, not 2" in quick.reasons["meets_budget"]


def test_the_defaults_decide_streams_and_one_that_stops_reading_is_an_error(tmp_path):
    engines = [{"cost": 0.5}, {"cost": 0.5, "stop": 4}]
    quick, early = live_levels(tmp_path, [2, 3, 4], engines, streams=8)
    assert (quick.meets_budget, quick.p95_bounds_ms) == (True, pytest.approx((250, 250)))
    assert early.meets_budget is False and 0 < early.errors < early.calls
    assert "before it had read all" in next(iter(early.error_messages))


def test_streams_run_at_once_and_errors_are_results(tmp_path):
    measure = {"load": {"streams": 6, "requests_per_s": 10, "duration_s": 1, "p95_ms": 5000}}
    with server_for("deepgram", delay_s=0.3, faults=[429, "drop", "hang"]) as server:
        systems = [system_for("deepgram", server, timeout_s=2)]
        results = run_suite(tmp_path, systems, measure)
        sent = len(server.requests)
        resumed = asrbench.run(tmp_path / "suite.yaml", results.folder, resume=True)
        assert len(server.requests) == sent
    streams, requests = results.report.load
    assert (results.report.status, streams.errors, streams.rate_limited) == ("complete", 3, 1)
    assert (streams.delay_of, requests.delay_of) == ("answer", "request")
    assert min(streams.delay_ms.median, requests.delay_ms.median) >= 300
    assert streams.achieved > 1
    assert (requests.calls, requests.errors, requests.meets_budget) == (10, 0, None)
    assert resumed.report.load == results.report.load
    assert "10 requests a second is undecided" in (results.folder / "report.md").read_text()


def test_an_outage_is_not_a_capacity(tmp_path):
    with server_for("openai", faults=[400] * 5) as server:
        measure = {"load": {"requests_per_s": [10, 20], "duration_s": 0.2}}
        report = run_suite(tmp_path, [system_for("openai", server)], measure).report
    assert (report.status, report.load_limits[0].most, len(server.requests)) == (
        "incomplete",
        None,
        2,
    )
    assert "HTTP 400" in report.load_limits[0].verdict
