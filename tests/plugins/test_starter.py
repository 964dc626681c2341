"""The engines that `init` offers."""

import pytest
from typer.testing import CliRunner

from asrbench.adapters import discovery
from asrbench.cli import app
from asrbench.suite.reader import read_suite


@pytest.mark.parametrize(
    ("data", "first", "english"),
    [
        (["librispeech:test-clean"], "parakeet", True),
        (["fleurs:de_de", "leaderboard:ami"], "parakeet", False),
        (["fleurs:de_de", "fleurs:ja_jp"], "whisper-small", False),
    ],
)
def test_the_best_engine_for_the_language_leads(data, first, english, tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setenv("ASRBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("asrbench.data.named.cache.fetch", pytest.fail)
    monkeypatch.setattr(discovery, "require", lambda adapter: None)
    done = CliRunner().invoke(app, ["init", *data, "--out", str(tmp_path / "suite.yaml")])
    assert done.exit_code == 0, done.output
    suite = read_suite(tmp_path / "suite.yaml")
    names = [system.name for system in suite.systems]
    assert [dataset.path for dataset in suite.datasets] == data
    assert "whisper-small-faster-whisper" not in names
    assert (names[0], "wav2vec2" in names, "sphinx" in names) == (first, english, english)
    live = [system for system in suite.systems if system.options == {"checkpoint": "parakeet"}]
    assert [suite.measures(system).streaming.chunk_ms for system in live] == [[320]] * english
    assert suite.time_limit == "5min" and not any(dataset.limit for dataset in suite.datasets)
