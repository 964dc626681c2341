"""Leaving out the time that other programs held the CPU."""

from types import SimpleNamespace

import pytest

from asrbench.gate.probes.times import without_queueing
from asrbench.results.records import Call, StageTimes
from asrbench.runner.worker import contention


def call(seconds, queued_s):
    sample = {"system": "a", "worker": 1, "measure": "offline", "repeat": 0, "beam_size": 1}
    clip = {"clips": ["c"], "at": 0, "audio_s": [1], "texts": [""]}
    return Call(
        **sample, **clip, seconds=seconds, stages=StageTimes(forward=seconds), queued_s=queued_s
    )


def test_a_wait_is_left_out_only_if_both_sides_know_theirs():
    calls = [(call(3, 2), call(1.5, 0)), (call(3, 2), call(4, None))]
    net = [[own.seconds for own in without_queueing(*both)] for both in calls]
    assert net == [pytest.approx([1, 1.5]), [3, 4]]


@pytest.fixture
def state(tmp_path, monkeypatch):
    def state(now, queued_s, helpers_s, children):
        (tmp_path / "schedstat").write_text(f"1 {queued_s * 10**9} 1")
        (tmp_path / "children").write_text(children)
        clocks = SimpleNamespace(
            perf_counter=lambda: now, thread_time=lambda: now, process_time=lambda: now + helpers_s
        )
        monkeypatch.setattr(contention, "time", clocks)

    monkeypatch.setattr(contention, "THREAD", tmp_path)
    return state


@pytest.mark.parametrize(
    ("helpers_s", "children", "timed_s", "expected"),
    [
        (0, "", 10, 4),
        (0, "", 9, 3),  # a second of the wait may have been outside the timer
        (0.001, "", 10, None),  # its own threads may have caused the wait
        (0, "4242 ", 10, None),
    ],
)
def test_only_a_lone_thread_has_a_known_wait(state, helpers_s, children, timed_s, expected):
    state(100, 1, 0, "")
    before = contention.usage()
    state(110, 5, helpers_s, children)
    assert contention.queued_since(before, timed_s) == expected


def test_the_clock_of_a_stream_stands_still_while_a_lone_thread_waits(state):
    state(100, 1, 0, "")
    clock = contention.UncontendedClock()
    state(110, 5, 0, "")
    assert clock() == 106
    state(120, 9, 0.5, "")
    assert clock() == 116
