import json
import signal
import subprocess
import sys
import time
from contextlib import suppress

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
            subprocess.Popen(["sleep", "600"], start_new_session=True)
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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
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
    assert len(family) >= 4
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
        assert timed(world) == wanted
        assert [memory["batch_size"] for memory in world.lines("memory")].count(2) == 1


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


LAZY = """
import helper

class Lazy(Right):
    def transcribe(self, audio, decoding):
        sys.path.append(str(HERE / "site-packages"))
        import late, library
        return super().transcribe(audio, decoding)
"""


def test_resume_refuses_any_change(world, quick_reports, monkeypatch):
    world.clips([0.1, 0.2], speaker=["ann", "bob"])
    world.adapters(LAZY)
    files = {
        **dict.fromkeys(["helper.py", "late.py", "post/fix.py", "unused.py", "lib.sh"], ""),
        "weights.bin": "1",
        "site-packages/library.py": "",
        "site-packages/other_name-1.dist-info/RECORD": "library.py,,",
        "site-packages/other_name-1.dist-info/METADATA": "Version: 1",
        "rec.sh": ". ./lib.sh; [ -e never ] && python -m post.fix; echo alpha",
    }
    for name, text in files.items():
        (world.folder / name).parent.mkdir(exist_ok=True)
        (world.folder / name).write_text(text)
    systems = [
        ("Lazy", {"options": {"checkpoint": "weights.bin", "token": "aaa"}}),
        ("sh", {"adapter": "command", "options": {"command": ["sh", "rec.sh"]}}),
    ]
    suite = world.suite(systems, ["accuracy"], warmup=0)
    asrbench.run(suite, world.out)
    before = (world.out / "samples.jsonl").read_bytes()
    for name, old, new, message in [
        ("suite.yaml", "warmup: 0", "warmup: 1", r"the suite changed \(warmup"),
        ("suite.yaml", "aaa", "bbb", r"a masked option of Lazy changed \(token"),
        ("data.jsonl", "alpha", "alfa", "the data changed"),
        ("data.jsonl", "bob", "ann", r"the data changed \(speaker\)"),
        ("helper.py", "", "#", r"adapter code of Lazy changed \(helper"),
        ("late.py", "", "#", r"adapter code of Lazy changed \(late.py"),
        ("site-packages/other_name-1.dist-info/METADATA", "1", "2", "other_name"),
        ("weights.bin", "1", "2", "the model of Lazy"),
        ("post/fix.py", "", "#", r"sh changed \(fix.py"),
    ]:
        text = (world.folder / name).read_text()
        (world.folder / name).write_text(text.replace(old, new))
        with pytest.raises(InputError, match=f"cannot resume: .*{message}"):
            asrbench.run(suite, world.out, resume=True)
        (world.folder / name).write_text(text)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="the hardware"):
        patch.setattr("asrbench.runner.hardware.usable_cores", lambda: 99)
        asrbench.run(suite, world.out, resume=True)
    assert (world.out / "samples.jsonl").read_bytes() == before
    (world.folder / "unused.py").write_text("#")
    assert asrbench.run(suite, world.out, resume=True).exit_code == 0


def test_a_wrong_key_can_be_corrected_until_there_are_samples(world, quick_reports):
    world.clips([0.1])
    world.adapters(
        """
        class Keyed(Right):
            def transcribe(self, audio, decoding):
                assert self.options["key"] == "right"
                return super().transcribe(audio, decoding)
        """
    )
    for key, code in ("wrong", 3), ("right", 0), ("right", 0):
        suite = world.suite([("Keyed", {"options": {"key": key}})], ["accuracy"], warmup=0)
        assert asrbench.run(suite, world.out, resume=True).exit_code == code


def test_a_daemon_ends_with_the_worker_that_started_it(world):
    world.clips([0.1])
    world.adapters(
        """
        class Starter(Right):
            def load(self):
                os.system(f"{sys.executable} -S {HERE / 'daemon.py'} >> {HERE / 'pids'}")
        """
    )
    daemon = "import os, time\nif pid := os.fork(): print(pid)\nelse: os.setsid(); time.sleep(60)"
    (world.folder / "daemon.py").write_text(daemon)
    world.run(["Starter"], ["accuracy"])
    for pid in map(int, (world.folder / "pids").read_text().split()):
        with suppress(psutil.NoSuchProcess):
            assert gone(psutil.Process(pid))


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
