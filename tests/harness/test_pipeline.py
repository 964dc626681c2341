"""`throughput` on a fake GPU: the host's work overlaps the device's, and energy is counted."""

import sys
from types import SimpleNamespace

import pytest
from pytest import approx

from asrbench.measure.throughput_rows import _fill_energy
from asrbench.results.capacity_records import Fleet
from asrbench.runner import gpu
from tests.harness.test_cuda import fake_nvml

#: Each thread has a clock. The host's is set from the device's when a batch is begun.
ENGINE = """
import threading

CLOCK = threading.local()
time.perf_counter = lambda: getattr(CLOCK, "now", 0.0)

class Split(Adapter):
    def load(self):
        self.device = self.options["device"]

    def prepare(self, decoding):
        self.began = time.perf_counter()

    def begin_batch(self, audio, decoding):
        if number(audio[0]) == self.options.get("bad"):
            raise ValueError("no features")
        CLOCK.now = self.began + self.options["host_s"]
        if threading.current_thread() is threading.main_thread():
            self.began = CLOCK.now
        return lambda: self.on_device(audio)

    def on_device(self, audio):
        CLOCK.now = time.perf_counter() + 0.3
        with (HERE / "calls").open("a") as calls:
            calls.write("x")
        return [say(clip) for clip in audio]

    def transcribe(self, audio, decoding):
        return self.begin_batch(audio, decoding)()
"""


def fleet(world, workers=1, **options):
    world.clips([1] * 8)
    world.adapters(ENGINE)
    systems = [("Split", {"options": {"device": "cuda", "host_s": 0.2, **options}})]
    return world.run(systems, {"throughput": {"workers": workers}}, warmup=0).report.throughput[0]


@pytest.mark.parametrize(
    ("device", "host_s", "compute_s"),
    [("cuda", 0.2, 0.2 + 8 * 0.3), ("cuda", 0.5, 8 * 0.5 + 0.3), ("cpu", 0.2, 8 * 0.5)],
)
def test_on_a_gpu_the_slower_of_host_and_device_sets_the_rate(world, device, host_s, compute_s):
    row = fleet(world, device=device, host_s=host_s)
    assert (row.compute_s, row.overlapped) == (approx(compute_s), device == "cuda")
    assert (row.clips, row.wer, row.joules_per_audio_hour) == (8, 0, None)


def test_a_batch_that_cannot_be_begun_fails_alone(world):
    row = fleet(world, workers=2, bad=3)
    assert (row.clips, row.failed, row.wer) == (7, 1, 0)
    assert [failure["clips"] for failure in world.lines("failure")] == [["d/c3"]]


def test_energy_is_that_of_the_pass_and_idle_power_is_apart(world, monkeypatch):
    """The device draws 50 W, and 200 W more for each call's 0.3 s."""
    calls, slept = world.folder / "calls", []
    calls.touch()

    def busy_s():
        return 0.3 * calls.stat().st_size

    def now():
        return busy_s() + sum(slept)

    nvml = fake_nvml(list, int)
    nvml.nvmlDeviceGetTotalEnergyConsumption = lambda _: 1000 * (9e6 + 50 * now() + 200 * busy_s())
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpu, "time", SimpleNamespace(perf_counter=now, sleep=slept.append))
    monkeypatch.setattr("asrbench.measure.throughput.time", gpu.time)
    row = fleet(world, host_s=0)
    assert (row.joules_per_audio_hour, row.idle_watts) == approx((250 * 0.3 * 3600, 50))


def test_idle_gaps_between_calls_do_not_lower_the_energy():
    row = SimpleNamespace(audio_hours_per_compute_hour=100, reasons={})
    times = {"busy_s": [8], "elapsed_s": 10, "watts": (8 * 250 + 2 * 50) / 10, "idle_watts": 50}
    _fill_energy(row, Fleet(system="s", clips=[], failed=0, retries=0, **times))
    assert row.joules_per_audio_hour == approx(250 * 36)
