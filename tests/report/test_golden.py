"""A stored run's whole `report.json`. To accept a change: python -m tests.report.test_golden"""

import json
from pathlib import Path

import pytest

import asrbench

GOLDEN = Path(__file__).with_name("golden.json")
RUN = Path(__file__).parents[1] / "harness" / "stored" / "format-1"


def leaves(value, path=""):
    if isinstance(value, dict | list) and value:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, f"{path}/{key}")
    else:
        yield path, value if value not in ([], {}) else "empty"


def current():
    return asrbench.load(RUN).report.model_dump(mode="json")


def test_the_whole_report_is_as_it_was():
    golden = dict(leaves(json.loads(GOLDEN.read_text())))
    assert dict(leaves(current())) == pytest.approx(golden)


if __name__ == "__main__":
    GOLDEN.write_text(json.dumps(current(), indent=1) + "\n")
