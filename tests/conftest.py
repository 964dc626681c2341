import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real speech that ASRBENCH_TEST_DATA names."""
    folder = os.environ.get("ASRBENCH_TEST_DATA")
    if not folder:
        pytest.skip("set ASRBENCH_TEST_DATA to run the real-speech tests")
    return Path(folder).resolve()
