import json
import runpy
import subprocess
import sys
from ctypes.util import find_library
from itertools import islice
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def rows_in(folder):
    return [json.loads(line) for line in (folder / "manifest.jsonl").read_text().splitlines()]


def test_no_test_or_demo_query_is_trained_on():
    queries = runpy.run_path(ROOT / "scripts/queries.py")["queries"]
    train, test = set(islice(queries("train", 0), 6000)), set(islice(queries("test", 0), 2000))
    assert (len(train), len(test), len(train & test)) == (6000, 2000, 0)
    assert len({word for query in train for word in query.split()}) >= 200
    assert {row["text"] for row in rows_in(ROOT / "asrbench/demo")[:13]} <= test


@pytest.mark.skipif(not find_library("flite"), reason="needs flite")
def test_the_script_makes_the_packaged_demo(tmp_path):
    script = ROOT / "scripts/make_speech.py"
    subprocess.run([sys.executable, script, "demo", tmp_path, "--clips", "4"], check=True)
    assert rows_in(tmp_path) == rows_in(ROOT / "asrbench/demo")[:4]
