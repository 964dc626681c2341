from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

from typer.testing import CliRunner

from asrbench.adapters import discovery
from asrbench.adapters.faster_whisper import FasterWhisper
from asrbench.cli import app


def listing():
    result = CliRunner().invoke(app, ["adapters"], env={"COLUMNS": "300"})
    assert result.exit_code == 0
    return {
        line.split()[0]: " ".join(line.split()[1:])
        for line in result.output.splitlines()
        if line.strip()
    }


def test_abilities_and_needs_are_listed(monkeypatch):
    monkeypatch.setattr(FasterWhisper, "requires", ("a_module_that_is_not_there",))
    rows = listing()
    assert rows["pocketsphinx"].startswith("local files, streams, word times")
    assert "keywords ASSEMBLYAI_API_KEY, or a base_url a loopback" in rows["assemblyai"]
    assert 'pip install ".[faster-whisper]"' in rows["faster-whisper"]
    assert rows["whisper"].endswith("whisper-tiny")


def test_the_manual_has_a_row_for_each_adapter():
    table = (Path(__file__).parents[2] / "docs/adapters.md").read_text()
    names = " ".join(line.split("|")[1] for line in table.splitlines() if line.startswith("| `"))
    assert [name for name in discovery.installed() if f"`{name}`" not in names] == []


def test_a_broken_plugin_is_shown_beside_the_others(monkeypatch):
    points = EntryPoints(
        EntryPoint(name, value, discovery.GROUP)
        for name, value in [
            ("broken", "not_there:Class"),
            ("command", "asrbench.adapters.command:Command"),
        ]
    )
    monkeypatch.setattr(discovery, "entry_points", points.select)
    rows = listing()
    assert "cannot import broken" in rows["broken"]
    assert rows["command"].startswith("local files ready")
