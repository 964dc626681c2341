"""The CUDA paths, on a fake device and, where there is one, on a real GPU."""

import sys
from types import SimpleNamespace

import pytest
from pytest import approx

from asrbench import Adapter, InputError
from asrbench.runner.hardware import this_host
from asrbench.runner.worker import device

FAKE_TORCH = """
from types import SimpleNamespace

class Cuda:
    '''Work is queued, and its time passes only when something waits for it.'''
    queued, peak = 0.0, 0
    is_available = is_initialized = lambda self: True
    device_count = lambda self: 1
    get_device_name = lambda self, index: "Fake 9000"
    max_memory_allocated = lambda self, index: self.peak

    def synchronize(self, index):
        time.sleep(self.queued)
        self.queued = 0

    def reset_peak_memory_stats(self, index):
        self.peak = 0

cuda = Cuda()
sys.modules["torch"] = SimpleNamespace(cuda=cuda, get_num_threads=lambda: 1)

class Queued(Adapter):
    batches, stages = True, ("forward",)

    def load(self):
        assert self.device == "cuda"
        cuda.peak = 10**9

    def prepare(self, decoding):
        cuda.queued += 5

    def transcribe(self, audio, decoding):
        cuda.peak = max(cuda.peak, self.options.get("bytes", 1000) * len(audio))
        with self.stage("forward"):
            cuda.queued += 0.2
        cuda.queued += 0.05
        return [say(clip) for clip in audio]
"""

REAL_TORCH = """
import torch

class Real(Adapter):
    batches, stages = True, ("forward",)

    def load(self):
        self.square = torch.randn(4096, 4096, device=self.device)
        # Now, or cuBLAS's workspace would split a batch's freed block, and hold on to all of it.
        self.product = self.square @ self.square

    def transcribe(self, audio, decoding):
        torch.empty(len(audio) * self.options["bytes"], dtype=torch.uint8, device=self.device)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(20):
            torch.matmul(self.square, self.square, out=self.product)
        end.record()
        self.events = getattr(self, "events", []) + [(start, end)]
        return [say(clip) for clip in audio]

    def close(self):
        with (HERE / "gpu_ms").open("a") as file:
            print(*(start.elapsed_time(end) for start, end in self.events), file=file)
"""

needs_gpu = pytest.mark.skipif(not this_host().gpus, reason="there is no GPU")


def fake_nvml(processes, used):
    return SimpleNamespace(
        NVMLError=OSError,
        nvmlInit=lambda: None,
        nvmlShutdown=lambda: None,
        nvmlDeviceGetCount=lambda: 1,
        nvmlDeviceGetHandleByIndex=lambda index: index,
        nvmlDeviceGetName=lambda gpu: "Fake 9000",
        nvmlSystemGetDriverVersion=lambda: "1.2",
        nvmlDeviceGetComputeRunningProcesses=lambda gpu: processes(),
        nvmlDeviceGetMemoryInfo=lambda gpu: SimpleNamespace(used=used()),
    )


def test_queued_work_is_inside_the_timer_and_earlier_work_is_not(world):
    world.clips([1, 1])
    world.adapters(FAKE_TORCH, fake_clock=True)
    measure = {"rtf": {"repeats": 1}, "batch": {"sizes": [1, 2], "repeats": 1}}
    report = world.run(["Queued"], measure).report
    assert report.rtf[0].median == approx(0.25)
    assert report.rtf[0].stage_ms["forward"] == approx(200)
    assert [row.peak_cuda_bytes for row in report.batch] == [1000, 2000]
    assert "Fake 9000" in report.rtf[0].conditions.hardware


@pytest.mark.parametrize("knows_pids", [True, False])
def test_nvml_measures_an_engine_outside_torchs_allocator(world, monkeypatch, knows_pids):
    import psutil

    def workers():
        return [p for p in psutil.Process().children() if "boot.py" in str(p.cmdline())]

    def processes():
        return [SimpleNamespace(pid=p.pid * knows_pids, usedGpuMemory=700) for p in workers()]

    monkeypatch.setitem(
        sys.modules, "pynvml", fake_nvml(processes, lambda: 50 + 900 * len(workers()))
    )
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    world.clips([1])
    world.adapters(FAKE_TORCH, fake_clock=True)
    (row,) = world.run(
        [("Queued", {"options": {"bytes": 0}})], {"batch": {"sizes": [1]}}
    ).report.batch
    assert (row.peak_cuda_bytes, row.peak_nvml_bytes) == (None, 700 if knows_pids else 900)
    assert row.nvml_method.startswith("per process" if knows_pids else "whole device")
    assert "driver 1.2" in row.conditions.hardware


def test_asking_for_a_gpu_that_is_not_there_is_refused(world, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    world.clips([1])
    world.adapters()
    with pytest.raises(InputError, match="no usable GPU"):
        world.run([("Right", {"device": "cuda"})], ["accuracy"])


def test_an_apple_gpu_is_chosen_for_an_adapter_that_can_use_it_and_waited_for(monkeypatch):
    waits = []
    mps = SimpleNamespace(
        is_available=lambda: True,
        current_allocated_memory=lambda: 1,
        synchronize=lambda: waits.append(1),
    )
    cuda = SimpleNamespace(is_available=lambda: False)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(mps=mps, cuda=cuda))
    able = type("Able", (Adapter,), {"mps": True})
    monkeypatch.setattr(device, "sys", SimpleNamespace(platform="darwin", modules=sys.modules))
    assert [device.choose("auto", kind, False) for kind in (able, Adapter)] == ["mps", "cpu"]
    device.synchronizer()()
    assert waits == [1]
    mps.is_available = lambda: False
    with pytest.raises(InputError, match="no Apple GPU"):
        device.choose("mps", able, False)


def test_an_engine_that_cannot_use_the_gpu_takes_the_cpu_unless_told(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    unable = type("Unable", (Adapter,), {"gpu_problem": classmethod(lambda _: "no cuBLAS")})
    assert [device.choose("auto", kind, True) for kind in (unable, Adapter)] == ["cpu", "cuda"]
    with pytest.raises(InputError, match="`device: cuda`, but no cuBLAS"):
        device.choose("cuda", unable, True)


@needs_gpu
def test_a_real_gpus_own_clock_agrees(world):
    world.clips([1] * 8)
    world.adapters(REAL_TORCH)
    results = world.run([("Real", {"options": {"bytes": 1}})], ["accuracy"])
    on_gpu = [float(ms) for ms in (world.folder / "gpu_ms").read_text().split()][-8:]
    assert all(results.calls["seconds"] * 1000 >= on_gpu)
    assert this_host().gpus[0] in results.report.systems[0].hardware


@needs_gpu
def test_a_real_gpus_memory_and_ceiling(world):
    import pynvml

    pynvml.nvmlInit()
    each = int(pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).free / 3.6)
    world.clips([1] * 4)
    world.adapters(REAL_TORCH)
    spec = {"sizes": [1, 2, 4], "repeats": 1, "find_max": True}
    report = world.run([("Real", {"options": {"bytes": each}})], {"batch": spec}).report
    one, two, four = report.batch
    assert two.peak_cuda_bytes - one.peak_cuda_bytes == approx(each, rel=0.01)
    assert two.peak_nvml_bytes > two.peak_cuda_bytes
    assert four.out_of_memory and report.status == "complete"
    assert report.batch_curves[0].largest_fitting == 3
