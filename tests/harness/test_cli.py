import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import soundfile
from typer.testing import CliRunner

from asrbench.cli import app, progress

SIX = ("boundary", "durations", "batch_size", "beam_size", "hardware", "warmup")


def asrbench(*arguments):
    command = [sys.executable, "-m", "asrbench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_run_writes_the_contract(world):
    world.clips([0.2, 0.4])
    world.adapters(
        """
        class Live(Right):
            def stream(self, chunks, emit, decoding):
                assert "torch" not in sys.modules and "pandas" not in sys.modules
                return say(list(chunks)[0])
        """
    )
    measure = {"rtf": {}, "batch": {"sizes": [1, 2]}, "streaming": {"chunk_ms": [200]}, "beam": {}}
    budgets = [{"metric": "rtf.p95", "max": 1e-12}]
    done = asrbench("run", world.suite(["Live"], measure, budgets=budgets), "--out", world.out)
    assert done.returncode == 1, done.stderr
    report = json.loads((world.out / "report.json").read_text())
    assert (report["schema_version"], report["status"], report["failures"]) == (1, "complete", [])
    for table in "accuracy", "rtf", "batch", "streaming", "beam":
        assert report[table] and (world.out / f"{table}.csv").is_file()
        for row in report[table]:
            assert row["system"] == "Live" and all(row["conditions"][field] for field in SIX)
    assert (world.out / "report.md").is_file() and (world.out / "report.html").is_file()


def test_the_parent_never_imports_torch():
    modules = "asrbench.api, asrbench.cli, asrbench.adapters.whisper, asrbench.adapters.elastic"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_bad_suite_is_exit_2_without_a_traceback(world, command):
    world.suite_path.write_text("datasets: []\nsystem: []\n")
    done = asrbench(command, world.suite_path)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "suite.yaml:2: system: unknown key. Did you mean systems?" in done.stderr


def test_check_imports_no_adapter_until_it_probes(world):
    world.clips([1, 4], duration=[1, 9])
    world.adapters("once('imported')")
    suite = world.suite(["Right"], ["rtf"])
    done = asrbench("check", suite)
    assert done.returncode == 0 and "2 clips" in done.stdout and "warning" in done.stdout
    assert not (world.folder / "imported").exists()
    assert "Right: loads in" in asrbench("check", suite, "--probe").stdout


def test_check_says_how_much_audio_goes_where(world):
    world.clips([30, 30])
    options = {"base_url": "http://user:hunter2hunter2@127.0.0.1:9/v1", "model": "m"}
    system = ("far", {"adapter": "openai", "options": options, "price": {"per_audio_hour": 6}})
    done = asrbench("check", world.suite([system], {"rtf": {"repeats": 2}}))
    assert "far: sends 5.0 min of audio to 127.0.0.1:9" in done.stdout  # 2 x (3 + 2) clips
    assert "about 0.5" in done.stdout and "hunter2" not in done.stdout


def test_a_closed_pipe_changes_no_exit_code(world):
    world.clips([0.1])
    world.adapters()
    suite = world.suite(["Right"], ["accuracy"], warmup=0)
    reader, writer = os.pipe()
    os.close(reader)
    for arguments, code in (["run", suite, "--out", world.out], 0), (["check", "gone.yaml"], 2):
        command = [sys.executable, "-m", "asrbench", *arguments]
        assert subprocess.run(command, stdout=writer, stderr=writer).returncode == code
    os.close(writer)
    assert json.loads((world.out / "report.json").read_text())["status"] == "complete"


def test_run_refuses_what_check_does_and_says_it_once(world):
    world.clips([0.1] * 20)
    for i in range(20):
        soundfile.write(world.folder / f"{i}.wav", [float("nan")] * 800, 16_000, "FLOAT")
    world.adapters()
    suite = str(world.suite(["Right"], ["accuracy"]))
    for arguments in ["check", suite], ["run", suite, "--out", str(world.out)]:
        done = CliRunner().invoke(app, arguments)
        assert (done.exit_code, done.output.count("not numbers")) == (2, 1)


def test_check_downloads_nothing(world, monkeypatch):
    monkeypatch.setenv("ASRBENCH_CACHE", str(world.folder / "cache"))
    options = {"base_url": "http://127.0.0.1:9/v1", "model": "m"}
    datasets = [{"name": "clean", "path": "librispeech:test-clean"}]
    systems = [("far", {"adapter": "openai", "options": options})]
    done = CliRunner().invoke(app, ["check", str(world.suite(systems, ["rtf"], datasets=datasets))])
    assert done.exit_code == 0 and "clean: the first run downloads" in done.output
    assert "far: sends audio to 127.0.0.1:9" in done.output


def test_run_measures_the_chosen_systems_alone(world):
    world.clips([0.1])
    world.adapters()
    systems = [("Right", {"matrix": {"threads": [1, 2]}}), "Broken"]
    command = ["run", str(world.suite(systems, ["accuracy"])), "--out", str(world.out)]
    assert CliRunner().invoke(app, [*command, "--system", "Right threads=2"]).exit_code == 0
    assert [(e["system"], e["threads"]) for e in world.lines("engine")] == [("Right threads=2", 2)]
    more = [*command, "--resume", "--system", "Right threads=1"]
    assert CliRunner().invoke(app, more).exit_code == 0
    assert sum("role" not in call for call in world.lines("call")) == 2


def test_a_log_gets_the_system_the_count_and_the_time_left(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: clock.now, now=0)
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(progress, "LINE_S", 0.01)
    line, printed = "pass 1: [tiny], 20 of 1,220; the run has about 10 min left\n", ""
    with progress.ProgressBar() as bar:
        bar.expect(lambda: 610 - clock.now)
        bar.phase("pass 1", 1220)
        bar.turn("[tiny]")
        clock.now = 10
        for _ in range(20):
            bar.advance()
        for _ in range(500):  # with no further step, as in a long call
            if line not in (printed := printed + capsys.readouterr().err):
                time.sleep(0.01)
    assert line in printed
