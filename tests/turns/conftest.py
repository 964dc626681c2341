import pytest

from tests.harness.world import World


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setenv("ASRBENCH_CACHE", str(tmp_path / "cache"))
    return World(tmp_path)
