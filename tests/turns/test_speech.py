import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from asrbench.data.speech import joined, with_background

SPANS = st.lists(st.tuples(st.integers(0, 90), st.integers(1, 9)), min_size=1, max_size=8)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SPANS, st.integers(1, 20))
def test_turns_hold_all_speech_and_part_only_at_long_pauses(drawn, pause):
    spans = [(start, start + length) for start, length in drawn]
    spoken = "".join(" x"[any(a <= t < b for a, b in spans)] for t in range(100)).strip()
    turns = joined(spans, pause)
    assert len(turns) == len([part for part in spoken.split(" " * pause) if part.strip()])
    assert all(any(a <= start and end <= b for a, b in turns) for start, end in spans)


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_a_clip_runs_on_with_the_noise_of_its_pauses_and_none_of_its_speech(rate):
    rumble = lfilter([0.002], [1, -0.7], np.random.default_rng(1).standard_normal(2 * rate))
    clip = (rumble + np.pad(0.5 * np.sin(np.arange(rate)), (rate, 0))).astype(np.float32)
    longer = with_background(clip, rate, [(1, 2)], 5)
    tail = longer[len(clip) :]
    assert len(tail) == 3 * rate and np.array_equal(longer[: len(clip)], clip)
    assert tail.std() == pytest.approx(rumble.std(), rel=0.1)
    assert np.corrcoef(tail[1:], tail[:-1])[0, 1] == pytest.approx(0.7, abs=0.05)


def test_a_clip_with_no_pause_runs_on_in_silence():
    assert not with_background(np.ones(800, np.float32), 8000, [(0, 0.1)], 1)[800:].any()
