import os
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise

import psutil
import pytest
from pytest import approx

import asrbench
from asrbench import InputError
from tests.harness.test_resume import eventually, gone

ENGINES = """
NODE = os.environ.get("NODE")

class Steady(Adapter):
    beams = True

    def transcribe(self, audio, decoding):
        time.sleep(0.1 * len(audio))
        return [say(clip) if number(clip) != 3 else "wrong" for clip in audio]

    def stream(self, chunks, emit, decoding):
        for chunk in chunks:
            emit(text := say(chunk))
        return text

class Doomed(Steady):
    def transcribe(self, audio, decoding):
        if NODE == "second" and number(audio[0]) == 5 and once("hung"):
            os.system(f"echo $$ > {HERE}/new; mv {HERE}/new {HERE}/pid; exec sleep 600")
        return super().transcribe(audio, decoding)

class Revised(Right):
    def describe(self, decoding):
        return {"revision": NODE}
"""
MEASURE = {
    "rtf": {"repeats": 2},
    "beam": {"sizes": [1, 2]},
    "batch": {"sizes": [1, 2], "repeats": 1},
    "streaming": {"chunk_ms": [500], "paced_audio_s": 2},
}


@pytest.fixture(autouse=True)
def _world(world, monkeypatch):
    monkeypatch.setattr("asrbench.api.write_reports", lambda *arguments: None)
    world.clips([1 + n / 10 for n in range(8)])
    world.adapters(ENGINES, fake_clock=True)


def transcripts(results):
    columns = ["system", "measure", "beam_size", "batch_size", "clock", "clip", "text"]
    table = results.transcripts.query("measure != 'batch' or batch_size > 1")
    return sorted(map(str, table[columns].to_numpy().tolist()))


def test_a_killed_nodes_work_is_redone_and_counted_once(world, loopback):
    suite = world.suite(["Steady", "Doomed"], MEASURE)
    local = asrbench.run(suite, world.folder / "local")
    command = [sys.executable, "-m", "asrbench", "run", suite, "--out", world.out]
    with (
        loopback.joined_by("second") as second,
        subprocess.Popen([*command, "--ray", loopback.address]) as run,
    ):
        eventually(lambda: (world.folder / "pid").exists() or run.poll() is not None)
        helper = psutil.Process(int((world.folder / "pid").read_text()))
        loopback.kill(second)
    eventually(lambda: gone(helper))
    assert run.returncode == 0
    spread = asrbench.load(world.out)
    assert transcripts(spread) == transcripts(local)
    for table, figure in ("accuracy", "wer"), ("rtf", "n"), ("batch", "n"), ("streaming", "wer"):
        assert spread.tables[table][figure].equals(local.tables[table][figure])
    assert spread.report.accuracy[0].wer == 12.5
    assert spread.report.rtf[0].median == approx(local.report.rtf[0].median)
    calls = spread.calls.query("measure == 'offline'")
    assert not calls.duplicated(["system", "repeat", "beam_size", "clip"]).any()
    causes = [caution.cause for caution in spread.report.warnings]
    assert ["was lost" in cause for cause in causes if "machine was busy" not in cause] == [True]


def test_compared_systems_share_a_node_and_timed_blocks_never_overlap(world, loopback):
    systems = [("Steady", {"name": name}) for name in "ab"]
    with loopback.joined_by("second"):
        suite = world.suite(systems, {"rtf": {"repeats": 2}})
        results = asrbench.run(suite, world.out, ray=loopback.address)
    calls = results.calls.assign(node=results.calls["worker"].map(results.samples.nodes))
    assert calls["node"].nunique() == 2
    assert (calls.groupby(["repeat", "clip"])["node"].nunique() == 1).all()
    assert (calls.groupby("worker")["repeat"].nunique() == 1).all()
    spans = sorted(calls.groupby("node")["at"].agg(["min", "max"]).to_numpy().tolist())
    assert all(first[1] < second[0] for first, second in pairwise(spans))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores to be unlike")
def test_unlike_hardware_transcribes_and_is_never_timed(world, loopback):
    systems = [("Steady", {"name": "timed"}), ("Right", {"measure": ["accuracy"]})]
    with loopback.joined_by("small", cores=1):
        suite = world.suite(systems, {"rtf": {"repeats": 2}})
        results = asrbench.run(suite, world.out, ray=loopback.address)
    nodes = defaultdict(set)
    for call in results.samples.timed_calls:
        nodes[call.system].add(results.samples.nodes[call.worker])
    assert (len(nodes["timed"]), len(nodes["Right"])) == (1, 2)
    assert set(results.calls["system"]) == {"timed"}
    timed, shared = results.report.accuracy
    assert (timed.clips, shared.clips, shared.wer) == (8, 8, 0)
    assert " 1 core," in shared.conditions.hardware and " 1 core," not in timed.conditions.hardware


def test_nodes_with_different_models_are_refused_before_anything_is_timed(world, loopback):
    suite = world.suite(["Revised"], ["rtf"])
    with loopback.joined_by("second"), pytest.raises(InputError, match="the model of Revised"):
        asrbench.run(suite, world.out, ray=loopback.address)
    assert not (world.out / "samples.jsonl").exists()


def test_a_block_that_was_torn_on_disk_is_finished_by_resuming(world, loopback):
    suite = world.suite(["Steady"], {"rtf": {"repeats": 1}})
    whole = asrbench.run(suite, world.out, ray=loopback.address)
    log = world.out / "samples.jsonl"
    log.write_bytes(log.read_bytes()[:-1000])
    resumed = asrbench.run(suite, world.out, resume=True, ray=loopback.address)
    assert transcripts(resumed) == transcripts(whole) and len(resumed.calls) == 8
    workers = [loaded["worker"] for loaded in world.lines("loaded")]
    assert len(workers) == len(set(workers))
