import pytest

import asrbench
from asrbench.measure import throughput
from asrbench.measure.throughput_rows import cost
from asrbench.runner.job import Job
from asrbench.suite.model import Price
from tests.harness.world import World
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
    # 2.2 s of audio: one worker takes four clips in 1 s, and the other three in 0.75 s.
    assert (row.compute_s, row.audio_hours_per_compute_hour) == pytest.approx((0.875, 2.2 / 0.875))
    assert row.cost_per_audio_hour == pytest.approx(0.4375)
    assert (row.clips, row.errors, row.words) == (7, 6, 11)
    assert (row.conditions.batch_size, row.conditions.beam_size) == (4, 3)


TIMED = """
class Timed(Adapter):
    '''0.02 s for each second of audio, and `fixed` for each clip. Noise makes it wrong.'''

    def transcribe(self, audio, decoding):
        if len(audio[0]) > 16_000 * self.options.get("longest", 1e9):
            raise RuntimeError("too hard")
        time.sleep(0.02 * len(audio[0]) / 16_000 + self.options.get("fixed", 0))
        return ["noise" if audio[0].std() > 1e-4 else say(audio[0])]
"""


def fleet(tmp_path, lengths, options, workers=1, **dataset):
    world = World(tmp_path)
    world.clips(lengths)
    world.adapters(TIMED, fake_clock=True)
    system = ("Timed", {"options": options, "price": {"per_machine_hour": 1}})
    datasets = [{"name": "d", "path": "data.jsonl", **dataset}]
    measure = {"throughput": {"workers": workers}}
    return world.run([system], measure, datasets=datasets, warmup=0).report.throughput


def test_one_long_file_does_not_set_a_fleets_rate(tmp_path):
    [row] = fleet(tmp_path, [1] * 5 + [100], {}, workers=3)
    assert row.audio_hours_per_compute_hour == pytest.approx(150)
    assert row.cost_per_audio_hour == pytest.approx(1 / 150)


def test_a_limited_sample_gives_the_whole_clean_datasets_rate(tmp_path):
    [row] = fleet(tmp_path, [1] * 57 + [12] * 3, {"fixed": 0.1}, limit=6, snr_db=[0])
    assert row.audio_hours_per_compute_hour == pytest.approx(93 / (0.02 * 93 + 6))
    assert (row.clips, row.wer) == (6, 0)


def test_the_clips_that_an_engine_chose_to_finish_give_no_rate(tmp_path):
    [row] = fleet(tmp_path, [1, 1, 2], {"longest": 1.5})
    assert (row.failed, row.audio_hours_per_compute_hour, row.cost_per_audio_hour) == (
        1,
        None,
        None,
    )
    assert "hold 50% of the audio" in row.reasons["cost_per_audio_hour"]


def test_no_timed_call_has_the_device_to_itself(tmp_path):
    world = World(tmp_path)
    world.clips([1, 1, 9])
    world.adapters("""
        class Shared(Adapter):
            def transcribe(self, audio, decoding):
                with (HERE / "calls").open("a") as calls:
                    calls.write("x")
                while number(audio[0]) == 2 and len((HERE / "calls").read_text()) < 6:
                    time.sleep(0.005)
                return [say(audio[0])]
        """)
    measure = {"throughput": {"workers": 2}}
    [row] = world.run(["Shared"], measure, warmup=0, timeout_s=20).report.throughput
    timed = [call for call in world.lines("call") if "role" not in call]
    assert (row.clips, row.failed, len(timed)) == (3, 0, 3)


def test_a_failed_pass_is_run_again_whole(tmp_path):
    with server_for("openai", faults=[None, 400, 429]) as server:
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
