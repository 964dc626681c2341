import pytest

from tests.remote.servers.base import KEY
from tests.remote.services import KEY_VARIABLE


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
