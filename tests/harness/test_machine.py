"""What a run finds out about its machine: limits, GPUs, memory and other programs."""

import sys
from types import SimpleNamespace

import psutil
import pytest

from asrbench.analysis.busy import busy_machine
from asrbench.measure import memory, offline
from asrbench.results.records import CpuUse, Loaded, Memory
from asrbench.results.samples import Samples
from asrbench.runner import cgroups, hardware, neighbours, watch
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.process import Worker
from asrbench.runner.provenance import new_log
from asrbench.runner.watch import Watch
from asrbench.runner.worker import identity

MIB = 2**20
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    def lay_out(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(text))

    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "OWN", tmp_path / "own")
    return lay_out


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"cpu.max": "50000 100000", "memory.max": 2**30}),
        (
            "0::/slurm/job/step",
            {"slurm/job/cpu.max": "50000 100000", "slurm/job/step/cpu.max": "max 100000"}
            | {"slurm/memory.max": 2**30, "slurm/job/memory.max": 2**31},
        ),
        (
            "4:memory:/job\n2:cpu,cpuacct:/docker/unseen\n0::/",
            {"cpu/cpu.cfs_quota_us": 50_000, "cpu/cpu.cfs_period_us": 100_000}
            | {"memory/job/memory.limit_in_bytes": 2**30, "memory/memory.limit_in_bytes": 2**63},
        ),
    ],
)
def test_limits_are_found_wherever_they_are_set(cgroup, own, files):
    cgroup(own, files)
    host = hardware.this_host()
    assert (host.cores, host.memory_bytes) == (0.5, 2**30)


def test_a_worker_is_stopped_before_its_container_would_be(world, cgroup, monkeypatch):
    cgroup("0::/", {"memory.max": 2**30, "memory.oom.group": 1, "memory.stat": "anon 1"})
    world.clips([0.1, 0.2])
    world.adapters(
        """
        class Greedy(Right):
            def transcribe(self, audio, decoding):
                if len(audio) > 1:
                    (HERE / "memory.stat").write_text(f"anon {2**30 - 2**20}")
                    time.sleep(0.5)
                    (HERE / "container killed").touch()
                return super().transcribe(audio, decoding)
        """
    )
    kill = Worker.kill

    def kill_and_free(worker):
        kill(worker)
        (world.folder / "memory.stat").write_text("anon 1")

    monkeypatch.setattr(Worker, "kill", kill_and_free)
    report = world.run(["Greedy"], {"batch": {"sizes": [1, 2], "repeats": 1}}).report
    assert [row.out_of_memory for row in report.batch] == [False, True]
    assert not (world.folder / "container killed").exists()


@pytest.fixture
def gpus(monkeypatch):
    """Four GPUs, of which this user may not have the first."""

    def handle(index):
        if not index:
            raise OSError("no permission")
        return index

    nvml = SimpleNamespace(
        NVMLError=OSError,
        nvmlInit=lambda: None,
        nvmlShutdown=lambda: None,
        nvmlDeviceGetCount=lambda: 4,
        nvmlDeviceGetHandleByIndex=handle,
        nvmlDeviceGetName=lambda gpu: f"card {gpu}",
        nvmlDeviceGetUUID=lambda gpu: f"GPU-{gpu}abc-def",
        nvmlSystemGetDriverVersion=lambda: "1",
        nvmlDeviceGetComputeMode=lambda gpu: 3 * (gpu == 3),
        nvmlDeviceGetComputeRunningProcesses=lambda gpu: [],
        nvmlDeviceGetMemoryInfo=lambda gpu: SimpleNamespace(used=nvml.used * gpu),
        used=0,
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return nvml


@pytest.mark.parametrize(
    ("visible", "cards"),
    [(None, "123"), ("", ""), ("-1", ""), ("2,0", "31"), ("1,7,0", "2"), ("GPU-3a", "3")],
)
def test_only_the_gpus_that_cuda_would_use_are_named(gpus, monkeypatch, visible, cards):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert hardware.this_host().gpus == tuple(f"card {card}" for card in cards)


def test_the_growth_of_other_gpus_is_not_the_workers(gpus):
    with Watch(device="cuda:1") as watch:
        gpus.used = 100
        watch.follow(None)
    assert watch.nvml_peak()[0] == 200


def test_systems_take_an_exclusive_gpu_one_at_a_time(world, gpus):
    world.clips([0.1])
    world.adapters()
    job = Job.read(world.suite([("Right", {"name": name}) for name in "ab"], ["accuracy"]))
    with Bench(job, new_log(job)) as bench:
        bench.load()
        assert bench.alone


def test_a_library_is_known_by_the_name_that_it_is_installed_as():
    import yaml

    assert identity.versions()["pyyaml"] == yaml.__version__


HUNGRY = """
import subprocess

class Longer(Right):
    beams = True

    def transcribe(self, audio, decoding):
        held = b"x" * (len(audio[0]) // 1600 * decoding.beam_size * 32 * 2**20)
        return super().transcribe(audio, decoding)

class Forks(Right):
    def transcribe(self, audio, decoding):
        held = b"x" * (64 * 2**20)
        children = [os.fork() or (time.sleep(0.3), os._exit(0)) for _ in range(3)]
        for pid in children:
            os.waitpid(pid, 0)
        return super().transcribe(audio, decoding)

class Program(Right):
    def transcribe(self, audio, decoding):
        hold = "import time; held = b'x' * 2**26; time.sleep(0.3)"
        subprocess.run([sys.executable, "-S", "-c", hold])
        return super().transcribe(audio, decoding)
"""


def test_forks_that_end_while_they_are_read_add_nothing(monkeypatch):
    """A worker and three forks share 60 MiB. Each fork ends just after it has been read."""
    worker = SimpleNamespace(memory_info=lambda: SimpleNamespace(rss=60 * MIB))
    alive = [1, 2, 3]

    def uss_and_pss(process):
        if process is worker:
            return 0, 60 * MIB // (1 + len(alive))
        if process not in alive:
            raise psutil.NoSuchProcess(process)
        alive.remove(process)
        return 0, 60 * MIB // (2 + len(alive))

    monkeypatch.setattr(watch, "_uss_and_pss", uss_and_pss)
    assert watch._added_by([*alive], worker, peak=0) == 0


@linux
def test_memory_at_batch_1_comes_from_the_pass_where_it_can(world):
    world.clips([0.1, 0.2])
    world.adapters(HUNGRY)
    swept = ("Longer", {"name": "swept", "measure": {"beam": {"sizes": [1, 2]}}})
    job = Job.read(world.suite(["Longer", "Forks", "Program", swept], ["accuracy"], warmup=0))
    with Bench(job, new_log(job)) as bench:
        bench.load()
        bench.interleave(bench.planned(offline.plan), "pass", after=memory.after_pass)
        memory.collect_missing(bench)
    records = {record.system: record for record in bench.log.all(Memory)}
    repeats = {name: record.repeat for name, record in records.items()}
    assert repeats == {"Longer": 0, "Forks": 0, "Program": 0, "swept": None}
    assert len(bench.log.all(Loaded)) == 5
    for record in records.values():
        assert 60 < (record.peak_rss_bytes - record.loaded_rss_bytes) / MIB < 84, record.system


@pytest.mark.parametrize(
    ("cores", "own", "others", "measure", "said"),
    [
        (2, 1, 1, "rtf", "used 1.0 of its 2 cores for 100%"),
        (16, 15, 1, "rtf", "used 1.0 of its 16 cores"),
        (16, 1, 1, "rtf", None),
        (2, 1.9, 0.1, "rtf", None),
        (2, 1, 1, "accuracy", None),
    ],
)
def test_a_busy_machine_is_reported(world, monkeypatch, cores, own, others, measure, said):
    clock = SimpleNamespace(monotonic=lambda: clock.now, time=lambda: 0, now=0)

    def read():
        now = clock.now
        return neighbours.CpuCounters(now, cores, now * (own + others), {1: now * own})

    monkeypatch.setattr(neighbours, "time", clock)
    monkeypatch.setattr(neighbours, "read", read)
    world.clips([0.1])
    world.adapters()
    log = new_log(Job.read(world.suite(["Right"], [measure])))
    meter = neighbours.CpuMeter(log)
    for _ in range(25):
        with meter.timing():
            clock.now += 1
    meter.pause()
    assert [window.seconds for window in log.all(CpuUse)] == [10, 10, 5]
    assert [said in c.cause for c in busy_machine(Samples(log))] == [True] * bool(said)


@linux
def test_the_meter_counts_our_own_work_as_ours():
    before = neighbours.read()
    while sum((now := neighbours.read()).own_s.values()) < sum(before.own_s.values()) + 0.1:
        pass
    assert 0.05 < now.busy_s - before.busy_s < now.cores * (now.at - before.at) + 0.1
