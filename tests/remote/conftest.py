import pytest

from tests.remote.services import ENVIRONMENT


@pytest.fixture(autouse=True)
def key(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
