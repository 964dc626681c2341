import pytest

import asrbench
from asrbench.measure import throughput
from asrbench.measure.throughput_rows import cost
from asrbench.runner.job import Job
from asrbench.suite.model import Price
from tests.remote.services import server_for, system_for
from tests.remote.suites import run_suite

TEXTS = ["alpha bravo"] * 4 + ["charlie"] * 3

#: Its clock advances by a quarter of a second for each clip, and it waits for its peers.
ENGINE = """
import os, time
from asrbench import Adapter

class Engine(Adapter):
    beams = True
    now = 0.0

    def load(self):
        time.perf_counter = lambda: self.now

    def transcribe(self, audio, decoding):
        (self.base_dir / f"{os.getpid()}.pid").touch()
        while len(list(self.base_dir.glob("*.pid"))) < 2:
            time.sleep(0.01)
        self.now += 0.25 * len(audio)
        return ["alpha bravo" if decoding.beam_size == 3 else ""] * len(audio)
"""


def test_workers_share_the_dataset_at_the_stated_batch_and_beam(tmp_path):
    (tmp_path / "engine.py").write_text(ENGINE)
    system = {"name": "s", "adapter": "./engine.py:Engine", "price": {"per_machine_hour": 1.1}}
    measure = {"throughput": {"batch_size": 4, "beam_size": 3, "workers": 2}}
    results = run_suite(tmp_path, [system], measure, texts=TEXTS, timeout_s=20)
    [row] = results.report.throughput
    # 2.2 s of audio: one worker takes four clips in 1 s while the other takes three.
    assert (row.compute_s, row.audio_hours_per_compute_hour) == pytest.approx((1, 2.2))
    assert row.cost_per_audio_hour == pytest.approx(0.5)
    assert (row.clips, row.errors, row.words) == (7, 6, 11)
    assert (row.conditions.batch_size, row.conditions.beam_size) == (4, 3)


def test_a_failed_pass_is_run_again_whole(tmp_path):
    with server_for("openai", faults=[None, 500, 429]) as server:
        server.fault_headers = {"Retry-After": "0.3"}
        system = system_for("openai", server, price={"per_audio_hour": 0.36})
        results = run_suite(tmp_path, [system], {"throughput": {}}, texts=TEXTS, warmup=1)
        server.requests.clear()
        resumed = asrbench.run(tmp_path / "suite.yaml", results.folder, resume=True)
    [row], [again] = results.report.throughput, resumed.report.throughput
    assert (results.exit_code, row.clips, row.failed, row.retries, row.wer) == (3, 6, 1, 1, 0)
    assert row.audio_s == pytest.approx(1.8)
    assert row.compute_s >= 0.3
    assert (resumed.exit_code, again.clips, again.failed) == (0, 7, 0)
    assert again.cost_per_audio_hour == 0.36
    job = Job.read(tmp_path / "suite.yaml")
    assert len(server.requests) == 8
    assert throughput.audio_sent_s(job, job.suite.systems[0]) == pytest.approx(2.2 + 0.4)


def test_cost():
    assert cost(Price(), 10) is None
    assert cost(Price(per_machine_hour=2), None) is None
    assert cost(Price(per_machine_hour=2, per_audio_hour=0.1), 10) == pytest.approx(0.3)
