import pytest

from tests.harness.world import World


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)
