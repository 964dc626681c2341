import numpy as np
import pandas as pd
import pytest
from pytest import approx

from asrbench.analysis.drift import drift


def run_of(seed, repeats, heat=0, leak=0, spread=0, clips=40):
    rng = np.random.default_rng(seed)
    audio_s = rng.uniform(1, 30, clips)
    cost = (0.2 + 0.05 * audio_s) * rng.lognormal(0, 0.1, clips)
    clip = np.concatenate([rng.permutation(clips) for _ in range(repeats)])
    at, worker = np.linspace(0, 1, len(clip)), np.arange(len(clip)) // clips
    age = np.tile(np.linspace(0, 1, clips), repeats)
    noise = np.exp(0.02 * rng.standard_t(3, len(clip)) + rng.normal(0, spread, repeats)[worker])
    seconds = cost[clip] * noise * (1 + heat) ** at * (1 + leak) ** age
    return pd.DataFrame(
        {"at": at, "worker": worker, "clip": clip, "seconds": seconds, "audio_s": audio_s[clip]}
    )


@pytest.mark.parametrize(("repeats", "spread"), [(1, 0), (3, 0.05), (3, 0.25), (8, 0.1)])
def test_workers_that_merely_differ_are_no_drift(repeats, spread):
    assert sum(bool(drift(run_of(seed, repeats, spread=spread))) for seed in range(500)) <= 2


@pytest.mark.parametrize(
    ("repeats", "cause", "over"), [(1, "heat", "run"), (3, "heat", "run"), (3, "leak", "worker")]
)
def test_heat_and_a_leak_are_found_and_told_apart(repeats, cause, over):
    found = [drift(run_of(seed, repeats, spread=0.03, **{cause: 0.5})) for seed in range(20)]
    assert [own and own[0] for own in found] == [over] * 20
    assert np.median([percent for _, percent in found]) == approx(50, abs=8)


def test_slower_clips_coming_later_are_no_drift():
    calls = {"at": range(100), "worker": 0, "audio_s": np.linspace(30, 1, 100)}
    assert drift(pd.DataFrame({**calls, "clip": range(100), "seconds": 0.3})) is None
    twice = {"clip": np.tile(range(50), 2), "seconds": np.tile(np.linspace(1, 5, 50), 2)}
    assert drift(pd.DataFrame({**calls, **twice})) is None
