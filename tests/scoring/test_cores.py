import os
import subprocess
import sys

import psutil
import pytest

from asrbench.scoring import cores
from tests.harness.test_resume import eventually, gone
from tests.scoring.pairs import counts

STUCK = """
import time
from asrbench.scoring import cores

def work(texts):
    print(flush=True)
    time.sleep(600)

list(cores.in_pieces(work, [""] * 2 * cores.PIECE))
"""


def test_pieces_give_the_same_rows_in_the_same_order(monkeypatch):
    refs = [f"word {n} of {n % 7}" for n in range(50)]
    hyps = [f"Word {n % 9} of {n % 7}." for n in range(50)]
    whole = counts(refs, hyps, normalizer="basic")
    monkeypatch.setattr(cores, "PIECE", 8)
    monkeypatch.setattr(cores, "_cores_to_fork", lambda: 2)
    assert counts(refs, hyps, normalizer="basic").equals(whole)
    assert whole["errors"].sum() == 41 and whole["edits"][10] == (("10", "1"),)


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="no pool")
def test_no_process_outlives_a_killed_parent():
    with subprocess.Popen([sys.executable, "-c", STUCK], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
    assert children
    eventually(lambda: all(map(gone, children)))
