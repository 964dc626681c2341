"""The normalisers of stored runs."""

import pytest

import asrbench
from asrbench.errors import InputError
from asrbench.results.log import SampleLog
from asrbench.results.normalized import keep_normalized
from asrbench.results.samples import Samples
from tests.harness.world import World
from tests.report.logs import Made, make_log
from tests.report.test_commands import asrbench as command

MINE = """
import re
from pathlib import Path

Path(__file__).with_name("ran").touch()

def tidy(text):
    return re.sub("-.*", "", text)
"""


def made(**keys):
    words = ["four", "one", "two"]
    return make_log([Made("a")], {"accuracy": {}}, {"x": [5.0], "y": [5.0]}, words, **keys)


def words(log, chosen=None):
    return Samples(log, chosen).transcripts.groupby("dataset")["words"].sum().tolist()


def test_a_run_keeps_the_auto_that_it_was_scored_with():
    old, new = made(run={"auto_version": 1}), made(run={"auto_version": 2})
    assert (words(old), words(old, "auto"), words(old, "spoken")) == ([1, 1], [1, 1], [3, 3])
    assert words(new) == [3, 3]


def test_a_dataset_has_its_own_normalizer_until_the_run_is_rescored():
    log = made(run={"auto_version": 2})
    log.run.suite["datasets"][1]["normalizer"] = "english"
    assert (words(log), words(log, "auto"), words(log, "none")) == ([3, 1], [3, 1], [3, 3])


def test_a_run_opens_without_running_the_users_normalizer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world, mine, ran = World(tmp_path), tmp_path / "mine.py", tmp_path / "ran"
    world.clips([1, 1], text=["alpha-x", "Bravo"])
    world.adapters(fake_clock=True)
    mine.write_text(MINE)
    suite = world.suite(["Right"], {"accuracy": {}}, normalizer="./mine.py:tidy")
    assert asrbench.run(suite, world.out).report.accuracy[0].wer == 50
    ran.unlink()
    mine.write_text(MINE.replace("-.*", "nothing"))
    assert asrbench.load(world.out).report.accuracy[0].wer == 50
    assert not ran.exists()
    with pytest.raises(InputError, match=r"cannot resume: the normalizer \./mine\.py:tidy changed"):
        keep_normalized(SampleLog.read(world.out), tmp_path)
    mine.unlink()
    for name in None, "./mine.py:tidy":
        assert asrbench.load(world.out, name).report.accuracy[0].wer == 50


def test_a_rescoring_with_the_users_normalizer_is_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made().save_to(tmp_path)
    (tmp_path / "mine.py").write_text("def twice(text): return f'{text} {text}'")
    command("report", tmp_path, "--normalizer", "./mine.py:twice")
    (tmp_path / "mine.py").unlink()
    assert [row.words for row in asrbench.load(tmp_path).report.accuracy] == [6, 6]
