import numpy as np
import pytest
from pydantic import ValidationError

import asrbench
from asrbench.measure import load, load_rows
from asrbench.results.capacity_records import Level, Visit
from asrbench.results.samples import Samples
from asrbench.runner.job import Job
from asrbench.runner.provenance import new_log
from asrbench.suite.capacity import LoadSpec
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
    return [Visit(**{"answers": [delay_s], "late": [0.0], "playing_s": 20, **fields})] * count


def test_the_limit_is_the_last_level_before_the_first_miss(tmp_path):
    ramp = [Visit(answers=[ms / 1000 for ms in range(101)], playing_s=20)]
    levels = [(1, ramp, {}), (2, speakers(2, 0.2), {}), (4, speakers(4, 0.9), {}), (8, ramp, {})]
    rows, limit = rows_of(tmp_path, {"streams": [8, 4, 2, 1], "p95_ms": "0.5 s"}, *levels)
    assert (rows[0].delay_ms.median, rows[0].delay_ms.p95) == pytest.approx((50, 95))
    assert [row.meets_budget for row in rows] == [True, True, False, True]
    assert limit.most == 2
    assert (
        limit.verdict == "meets a p95 of 500 ms up to 2 streams; at 4 streams, the p95 was 900 ms"
    )


@pytest.mark.parametrize(
    ("visits", "client", "meets", "said"),
    [
        ([*speakers(1, 0.1), Visit(error="429", limited=True)], {}, False, "1 of 2 calls failed"),
        (speakers(2, 0.1, setup_s=3), {}, False, "connecting took 3000 ms"),
        (speakers(2, 2, late=[1.5]), {"client_lag": [0.05]}, None, "client was the bottleneck"),
        (speakers(2, 2), {"client_cpu": 0.98}, None, "client was the bottleneck"),
        # The server pushed back, or took the client's cores, without holding up the client.
        (speakers(2, 2, late=[1.5]), {}, False, "the p95 was 2000 ms"),
        (speakers(2, 2, late=[0.01]), {"client_lag": [0.01]}, False, "the p95 was 2000 ms"),
        (speakers(2, 0.1, playing_s=15), {}, True, "2 streams (1.5 playing on average)"),
        (speakers(2, 0.1, answers=[]), {}, None, "no utterance ended"),
    ],
)
def test_a_verdict_names_its_cause(tmp_path, visits, client, meets, said):
    [row], limit = rows_of(tmp_path, {"streams": 2}, (2, visits, client))
    assert row.meets_budget is meets
    assert said in limit.verdict


def test_arrivals_are_seeded_poisson_at_the_stated_rate(tmp_path):
    job = Job.read(write_suite(tmp_path, [UNUSED], {"load": {"requests_per_s": 300}}))
    [trial], [again] = (load.plan(job, job.suite.systems[0], None) for _ in range(2))
    gaps = np.diff([at for at, _ in trial.schedule])
    assert trial.schedule == again.schedule
    assert len(trial.schedule) == 6000
    assert (gaps.mean(), gaps.std()) == pytest.approx((1 / 300, 1 / 300), rel=0.05)
    assert load.audio_sent_s(job, job.suite.systems[0]) == pytest.approx(2000 * 1.4)


@pytest.mark.parametrize("spec", [{"streams": []}, {"requests_per_s": 0.01}, {"streams": 0}])
def test_a_sweep_of_nothing_is_refused(spec):
    with pytest.raises(ValidationError):
        LoadSpec.model_validate(spec)


SLOW = """
import time
from asrbench import Adapter

class Slow(Adapter):
    def transcribe(self, audio, decoding):
        time.sleep(0.1)
        return ["alpha"]
"""


def test_a_queue_counts_from_the_scheduled_time(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    measure = {"load": {"requests_per_s": 50, "streams": 1, "duration_s": 0.2, "p95_ms": 300}}
    report = run_suite(tmp_path, [{"name": "s", "adapter": "./slow.py:Slow"}], measure).report
    streams, requests = report.load
    assert streams.reasons["row"] == "not applicable: the adapter does not stream"
    # Ten requests arrive within 0.2 s, and each takes 0.1 s.
    assert (requests.calls, requests.meets_budget) == (10, False)
    assert requests.delay_ms.p95 >= 700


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
    assert (requests.calls, requests.errors, requests.meets_budget) == (10, 0, True)
    assert resumed.report.load == results.report.load
    assert "10 requests a second" in (results.folder / "report.md").read_text()


def test_an_outage_is_not_a_capacity(tmp_path):
    with server_for("openai", faults=[500] * 5) as server:
        measure = {"load": {"requests_per_s": [10, 20], "duration_s": 0.2}}
        report = run_suite(tmp_path, [system_for("openai", server)], measure).report
    assert (report.status, report.load_limits[0].most, len(server.requests)) == (
        "incomplete",
        None,
        2,
    )
    assert "HTTP 500" in report.load_limits[0].verdict
