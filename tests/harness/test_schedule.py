from collections import Counter
from itertools import combinations

import pytest

from asrbench.runner.tasks import Task, balanced_order, slots

NEIGHBOURS = """
import psutil

class Nosy(Adapter):
    '''Says what state the other workers are in.'''
    def transcribe(self, audio, decoding):
        me = psutil.Process()
        others = [p for p in me.parent().children() if p != me and "boot.py" in str(p.cmdline())]
        for _ in range(200):
            if all(p.status() == "stopped" for p in others):
                break
            time.sleep(0.01)
        return [" ".join(p.status() for p in others)]
"""


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_each_system_takes_each_place_equally(count):
    systems = list("abcde"[:count])
    orders = [balanced_order(systems, number) for number in range(2 * count)]
    assert set(Counter(p for order in orders for p in enumerate(order)).values()) == {2}
    for a, b in combinations(systems, 2):
        assert sum(order.index(a) < order.index(b) for order in orders) == count


def test_turns_are_seeded_short_and_complete():
    own = [Task("offline", (f"c{i}",), beam) for i in range(50) for beam in (1, 5)]
    tasks = {"a": own, "b": own[::2]}
    dealt = list(slots(tasks, len, seed=1))
    assert dealt == list(slots(tasks, len, seed=1)) != list(slots(tasks, len, seed=2))
    for name, wanted in tasks.items():
        assert Counter(t for who, turn in dealt if who == name for t in turn) == Counter(wanted)
    for (first, one), (second, two) in zip(dealt[::2], dealt[1::2], strict=True):
        clips = {task.clips for task in one}
        assert first != second and clips == {task.clips for task in two} and len(clips) <= 8


def test_only_one_worker_is_runnable(world):
    world.clips([0.1] * 20)
    world.adapters(NEIGHBOURS)
    results = world.run([("Nosy", {"name": name}) for name in "abc"], ["accuracy"])
    assert set(results.transcripts["text"]) == {"stopped stopped"}
    calls = world.lines("call")
    for before, call in zip(calls, calls[1:], strict=False):  # noqa: RUF007
        if before["system"] != call["system"]:
            assert call["role"] in ("warmup", "handover")


def test_blocks_keep_one_system_in_memory_and_say_so(world):
    world.clips([0.1] * 10)
    world.adapters(NEIGHBOURS)
    systems = [("Nosy", {"name": name}) for name in "ab"]
    results = world.run(systems, {"rtf": {"repeats": 2}}, schedule="blocks")
    assert set(results.transcripts["text"]) == {""}
    assert "".join(results.calls["system"]) == "b" * 10 + "a" * 20 + "b" * 10
    assert "whole blocks" in results.report.schedule


@pytest.mark.parametrize("when", ["load", "transcribe"])
def test_systems_that_do_not_fit_together_take_whole_blocks(world, when):
    world.clips([0.1] * 10)
    world.adapters(
        NEIGHBOURS
        + f"""
class Large(Right):
    def {when}(self, *arguments):
        if Nosy().transcribe(None, None) != [""]:
            raise MemoryError
        return super().{when}(*arguments)
"""
    )
    report = world.run([("Large", {"name": name}) for name in "ab"], ["accuracy"]).report
    assert report.status == "complete" and "whole blocks" in report.schedule
    assert [(row.clips, row.wer) for row in report.accuracy] == [(10, 0), (10, 0)]
