"""Workers that are forked from a template must read as new interpreters do."""

import json
import sys

import psutil
import pytest
from pytest import approx

from asrbench.runner.worker import fork

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")

LIBRARY = """
import mmap, os, threading, time
from pathlib import Path
import numpy as np

with Path(__file__).with_name("imports").open("a") as file:
    file.write("x")
time.sleep(2)
THREADS = os.environ.get("OMP_NUM_THREADS")
"""
FORKED = """
import json, resource

class Forked(Right):
    preload = ("library",)

    def load(self):
        import library
        self.library = library
        time.sleep(1)

    def transcribe(self, audio, decoding):
        facts = {"seed": hash("a"), "layout": id(None), "pid": os.getpid(), **self.more(audio)}
        return [json.dumps(facts | {"threads": self.library.THREADS})] * len(audio)

    def more(self, audio):
        return {}

class Fresh(Forked):
    def load(self):
        super().load()
"""


@pytest.fixture
def forking(world):
    if not fork._can_claim():
        pytest.skip("this kernel cannot give a fork its template's pages")

    def run(systems, measure, library="", adapters="", clips=(0.1,)):
        world.clips(clips)
        (world.folder / "library.py").write_text(LIBRARY + library)
        world.adapters(FORKED + adapters, fake_clock=True)
        return world.run(systems, measure)

    return run


def imports(world):
    return len((world.folder / "imports").read_text())


def told(world, system, fact):
    calls = (c for c in world.lines("call") if c["system"] == system and "role" not in c)
    return [json.loads(call["texts"][0])[fact] for call in calls]


def test_systems_share_imports_but_each_pass_has_its_own_seed(world, forking, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    before = set(psutil.Process().children(recursive=True))
    report = forking([("Forked", {"name": name}) for name in "abc"], ["rtf"]).report
    assert imports(world) == 3
    assert told(world, "a", "seed") == told(world, "c", "seed")
    assert len(set(told(world, "a", "seed"))) == 3
    assert len({pid for name in "abc" for pid in told(world, name, "pid")}) == 9
    assert all(3 <= system.load_s <= 4 for system in report.systems)
    assert set(psutil.Process().children(recursive=True)) <= before


def test_systems_with_other_threads_have_other_templates(world, forking):
    forking([("Forked", {"name": str(n), "threads": n}) for n in (1, 2)], ["accuracy"])
    assert [told(world, name, "threads") for name in "12"] == [["1"], ["2"]]


@pytest.mark.parametrize(
    ("adapter", "library"),
    [
        ("Fresh", ""),
        ("Forked", "threading.Thread(target=threading.Event().wait, daemon=True).start()"),
        ("Forked", "DEVICE = open(os.devnull)"),
    ],
)
def test_a_process_that_a_fork_would_not_copy_is_the_worker_itself(
    world, forking, adapter, library
):
    report = forking([(adapter, {"name": name}) for name in "ab"], ["accuracy"], library).report
    assert (imports(world), report.status) == (2, "complete")
    assert all(3 <= system.load_s <= 4 for system in report.systems)


def test_a_fork_has_the_memory_of_a_new_interpreter_and_no_page_faults(world, forking):
    (world.folder / "table").write_bytes(b"x" * 2**26)
    library = """
with Path(__file__).with_name("table").open("rb") as file:
    TABLE = np.memmap(file, mode="r")
TABLE[: 2**25].sum()
HEAP = bytearray(b"x") * 2**25
"""
    # A mapping by Python keeps a file open, which a library's own does not.
    library += "os.close(max(map(int, os.listdir('/proc/self/fd')), key=is_table))"
    is_table = "is_table = lambda fd: os.path.realpath(f'/proc/self/fd/{fd}').endswith('table')\n"
    adapters = """
def more(self, audio):
    heap = self.library.np.frombuffer(self.library.HEAP, "u1")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    heap[::4096] = 1
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
    self.faults = getattr(self, "faults", 0) + faults
    return {"faults": self.faults, "parent": os.getppid()}
Forked.more = more
"""
    forked, fresh = forking(
        ["Forked", "Fresh"], ["accuracy"], is_table + library, adapters
    ).report.batch
    assert told(world, "Forked", "parent") != told(world, "Fresh", "parent")
    assert forked.loaded_rss_bytes == approx(fresh.loaded_rss_bytes, rel=0.02)
    assert forked.peak_rss_bytes == approx(fresh.peak_rss_bytes, rel=0.02)
    assert told(world, "Forked", "faults")[0] < 100  # of 8,192 pages


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("os._exit(7)", "exit status 7): last words"),
        ("os.kill(os.getpid(), 11)", "Segmentation fault"),
        ("os.kill(os.getppid(), 9); os._exit(1)", "died"),
    ],
)
def test_the_death_of_a_fork_or_its_template_costs_one_clip(world, forking, fault, message):
    adapters = f"""
class Faulty(Forked):
    def more(self, audio):
        if number(audio[0]) == 1:
            print("last words")
            {fault}
        return {{}}
"""
    clips = [0.1, 0.2, 0.3, 0.4, 0.5]
    report = forking(["Faulty"], ["accuracy"], "print('imported')", adapters, clips).report
    (failure,) = report.failures
    assert (failure.cause, failure.clips) == ("crash", ["d/c1"]) and message in failure.message
    assert "imported" in (world.out / "workers.log").read_text()
