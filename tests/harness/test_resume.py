import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

import asrbench
from asrbench import InputError
from asrbench.results.log import locked

HANGS_ONCE = """
import subprocess

class Hangs(Right):
    def transcribe(self, audio, decoding):
        if number(audio[0]) == 2 and once("hung"):
            subprocess.Popen(["sleep", "600"])
            (HERE / "ready").touch()
            time.sleep(600)
        return super().transcribe(audio, decoding)
"""


@pytest.fixture
def quick_reports(monkeypatch):
    monkeypatch.setattr("asrbench.api.write_reports", lambda *arguments: None)


def timed(world):
    calls = [call for call in world.lines("call") if "role" not in call]
    return sorted((call["system"], call["repeat"], call["clips"], call["texts"]) for call in calls)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_worker_and_resumes(world, quick_reports, stop):
    world.clips([0.1 * (i + 1) for i in range(10)])
    world.adapters(HANGS_ONCE)
    suite = world.suite(["Right", "Hangs"], {"rtf": {"repeats": 2}})
    command = [sys.executable, "-m", "asrbench", "run", suite, "--out", world.out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as parent:
        eventually((world.folder / "ready").exists)
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(stop)
        printed = parent.communicate()[1]
    assert len(family) >= 3
    eventually(lambda: all(map(gone, family)))
    if stop != signal.SIGKILL:
        assert parent.returncode == 3 and "--resume" in printed and "Traceback" not in printed
        assert json.loads((world.out / "report.json").read_text())["status"] == "incomplete"
    results = asrbench.run(suite, world.out, resume=True)
    assert results.exit_code == 0
    assert len(timed(world)) == len({str(call) for call in timed(world)}) == 40


def test_resuming_from_any_byte_loses_and_repeats_nothing(world, quick_reports):
    world.clips([0.1, 0.2, 0.3])
    world.adapters()
    suite = world.suite(["Right"], {"rtf": {"repeats": 1}, "batch": {"sizes": [2], "repeats": 1}})
    asrbench.run(suite, world.out)
    log, wanted = world.out / "samples.jsonl", timed(world)
    whole = log.read_bytes()
    last_call = whole.rindex(b'{"kind":"call"')
    for cut in whole.index(b'{"kind":"call"') + 9, last_call - 1, last_call + 50, len(whole) - 3:
        log.write_bytes(whole[:cut])
        assert asrbench.load(world.out).report.status == "incomplete"
        assert asrbench.run(suite, world.out, resume=True).report.status == "complete"
        assert timed(world) == wanted and len(world.lines("memory")) == 1


def test_a_full_disk_stops_the_run_and_it_resumes(world, quick_reports):
    world.clips([0.1] * 40)
    world.adapters()
    suite = world.suite(["Right"], ["accuracy"])
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (14_000, 14_000))"
    command = [sys.executable, "-B", "-c", f"{limit}; from asrbench.cli import main; main()"]
    stopped = subprocess.run([*command, "run", suite, "--out", world.out], capture_output=True)
    assert stopped.returncode == 3 and b"cannot write" in stopped.stderr
    assert 0 < len(asrbench.load(world.out).calls) < 40
    assert len(asrbench.run(suite, world.out, resume=True).calls) == 40


def test_resuming_tries_failures_again(world, quick_reports):
    world.clips([0.1, 0.2])
    world.adapters(
        """
        class Flaky(Right):
            def transcribe(self, audio, decoding):
                assert not once("failed")
                return super().transcribe(audio, decoding)
        """
    )
    suite = world.suite(["Flaky"], ["accuracy"], warmup=0)
    assert asrbench.run(suite, world.out).exit_code == 3
    report = asrbench.run(suite, world.out, resume=True).report
    assert (report.status, report.accuracy[0].clips) == ("complete", 2)
    assert "1 earlier failures" in report.warnings[0].cause


@pytest.mark.parametrize("what", ["suite", "data", "adapter code", "model", "hardware"])
def test_resume_refuses_a_change(world, quick_reports, monkeypatch, what):
    world.clips([0.1, 0.2])
    world.adapters("import helper")
    (world.folder / "helper.py").write_text("")
    (world.folder / "weights.bin").write_text("1")
    systems = [("Right", {"options": {"checkpoint": "weights.bin"}})]
    suite = world.suite(systems, ["accuracy"])
    asrbench.run(suite, world.out)
    before = (world.out / "samples.jsonl").read_bytes()
    {
        "suite": lambda: world.suite(systems, ["accuracy"], warmup=1),
        "data": lambda: world.clips([0.1, 0.3]),
        "adapter code": lambda: (world.folder / "helper.py").write_text("changed = True"),
        "model": lambda: (world.folder / "weights.bin").write_text("2"),
        "hardware": lambda: monkeypatch.setattr(
            "asrbench.runner.hardware.usable_cores", lambda: 99
        ),
    }[what]()
    with pytest.raises(InputError, match=f"cannot resume: the {what}"):
        asrbench.run(suite, world.out, resume=True)
    assert (world.out / "samples.jsonl").read_bytes() == before


def test_an_adapters_own_log_is_no_change_of_model(world, quick_reports):
    world.clips([0.1])
    world.adapters()
    (world.folder / "calls.txt").write_text("")
    options = {"log_file": "calls.txt", "marker": "made-later"}
    suite = world.suite([("Right", {"options": options})], ["accuracy"])
    asrbench.run(suite, world.out)
    for name in options.values():
        (world.folder / name).write_text("written by the adapter")
    assert asrbench.run(suite, world.out, resume=True).exit_code == 0


def test_a_run_overwrites_nothing(world, quick_reports, monkeypatch):
    world.clips([0.1])
    world.adapters()
    suite = world.suite(["Right"], ["accuracy"])
    monkeypatch.chdir(world.folder)
    first, second = asrbench.run(suite), asrbench.run(suite)
    assert first.folder != second.folder and first.folder.parent.name == "reports"
    with pytest.raises(InputError, match="holds a run"):
        asrbench.run(suite, first.folder)
    with pytest.raises(InputError, match="not empty"):
        asrbench.run(suite, world.folder)
    with locked(first.folder), pytest.raises(InputError, match="another asrbench"):
        asrbench.run(suite, first.folder, resume=True)


def test_a_damaged_or_newer_log_is_named(world):
    world.clips([0.1])
    world.adapters()
    world.run(["Right"], ["accuracy"])
    log = world.out / "samples.jsonl"
    text = log.read_text()
    log.write_text(text.replace('{"kind":"start"}', "{oops"))
    with pytest.raises(InputError, match=r"samples.jsonl:3: damaged"):
        asrbench.load(world.out)
    log.write_text(text.replace('"format_version":1', '"format_version":99'))
    with pytest.raises(InputError, match="Upgrade"):
        asrbench.load(world.out)
