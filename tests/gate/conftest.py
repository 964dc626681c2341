import pytest


@pytest.fixture(autouse=True)
def short_blocks(monkeypatch):
    """The fake's clock has no noise, so more rounds would only take time."""
    monkeypatch.setattr("asrbench.gate.plan.REPEAT_SHARE", 0)
    monkeypatch.setattr("asrbench.gate.plan.REPEAT_S", 0)
    monkeypatch.setattr("asrbench.gate.plan.CHEAP_CALLS", 0)
    monkeypatch.setattr("asrbench.gate.threads.other_cores", lambda since: 0)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
