import json
import shutil

import pytest
from typer.testing import CliRunner

from asrbench.adapters import discovery
from asrbench.cli import app
from asrbench.errors import MissingExtra
from asrbench.results.log import locked
from asrbench.runner.job import DEMO_MANIFEST, Job
from asrbench.suite.reader import read_suite
from tests.report.logs import Made, make_log


def asrbench(*arguments, code=0):
    result = CliRunner().invoke(app, [*map(str, arguments)])
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def stored(tmp_path):
    make_log([Made("a", mistake="Alpha!")], measure={"accuracy": {}}).save_to(tmp_path)
    return tmp_path


def wer(folder):
    return json.loads((folder / "report.json").read_text())["accuracy"][0]["wer"]


def test_a_rescored_report_stays_rescored_until_undone(stored):
    before = (stored / "samples.jsonl").read_bytes()
    asrbench("report", stored)
    assert wer(stored) == 0
    asrbench("report", stored, "--normalizer", "none")
    assert wer(stored) == 10
    assert "--normalizer auto undoes that" in asrbench("report", stored / "report.html")
    assert wer(stored) == 10
    assert "Rescored" not in asrbench("report", stored, "--normalizer", "auto")
    assert wer(stored) == 0
    assert (stored / "samples.jsonl").read_bytes() == before


def test_report_refuses_bad_input_and_writes_nothing(stored):
    assert "not a run folder" in asrbench("report", stored / "typo", code=2)
    assert "Choose from" in asrbench("report", stored, "--normalizer", "whisper", code=2)
    with locked(stored):
        assert "another asrbench" in asrbench("report", stored, code=2)
    assert {path.name for path in stored.iterdir()} <= {"samples.jsonl", ".lock"}


def test_init_alone_needs_no_data_and_no_download(here):
    asrbench("init")
    job = Job.read(here / "suite.yaml")
    assert len(job.clips) == 20
    assert {"pocketsphinx"} <= {s.adapter for s in job.suite.systems} <= {"pocketsphinx", "elastic"}
    assert json.loads((here / "suite.schema.json").read_text())["title"] == "Suite"


def test_init_never_overwrites(here):
    for name in ("suite.yaml", "suite.schema.json"):
        (here / name).write_text("mine")
    assert "never overwrites" in asrbench("init", code=2)
    asrbench("init", "--out", "other.yaml")
    assert {(here / name).read_text() for name in ("suite.yaml", "suite.schema.json")} == {"mine"}


@pytest.mark.parametrize("name", ["no", "007", "my calls: {é} #1"])
def test_init_points_at_the_users_data_from_wherever_the_suite_is(here, name):
    for parent in ("a", "b"):
        shutil.copytree(DEMO_MANIFEST.parent, here / parent / name)
    manifests = [f"{parent}/{name}/manifest.jsonl" for parent in ("a", "b")]
    asrbench("init", *manifests, "--out", "suites/s.yaml")
    job = Job.read(here / "suites/s.yaml")
    assert [(d.name, len(d.clips)) for d in job.datasets] == [
        ("manifest", 20),
        (f"{name}-manifest", 20),
    ]
    assert job.suite.datasets[0].path == f"../{manifests[0]}"


def test_init_lists_what_is_missing_with_the_fix(here, monkeypatch):
    def require(adapter):
        if adapter.extra:
            raise MissingExtra("torch", adapter.extra)

    monkeypatch.setattr(discovery, "require", require)
    asrbench("init", DEMO_MANIFEST)
    assert [s.adapter for s in read_suite(here / "suite.yaml").systems] == ["pocketsphinx"]
    assert 'pip install ".[whisper]"' in (here / "suite.yaml").read_text()
    (here / "clips").mkdir()
    shutil.copy(DEMO_MANIFEST.parent / "audio/demo-0000.flac", here / "clips")
    assert "no installed engine knows this language" in asrbench(
        "init", "clips", "--language", "no", "--out", "no.yaml", code=2
    )


def test_init_with_bad_data_writes_nothing(here):
    assert "does not exist" in asrbench("init", "missing.jsonl", code=2)
    assert "--out mine.yaml" in asrbench("init", "mine.yaml", code=2)
    assert not list(here.iterdir())


def test_every_commented_example_in_the_starter_is_valid(here):
    asrbench("init")
    text = (here / "suite.yaml").read_text()
    for start in ("- {", "  - {", "budgets:", "slices:"):
        text = text.replace(f"# {start}", start)
    (here / "mine.py").touch()
    (here / "all.yaml").write_text(text)
    suite = read_suite(here / "all.yaml")
    assert (len(suite.datasets), len(suite.systems), len(suite.budgets)) == (2, 11, 1)
