import numpy as np
import pytest
from pytest import approx

from asrbench.results.stats import (
    drift_percent,
    quantile_intervals,
    ratio_across_workers,
    spread_ms,
)


@pytest.mark.parametrize("clips", [8, 30])
def test_the_medians_interval_holds_though_repeats_are_alike(clips):
    rng, covered = np.random.default_rng(clips), 0
    names = np.repeat(np.arange(clips), 5)
    for _ in range(200):
        values = np.exp(rng.normal(0, 0.5, clips)[names] + rng.normal(0, 0.02, len(names)))
        ((low, high),) = quantile_intervals(values, names, [0.5])
        covered += low <= 1 <= high
    assert 182 <= covered < 200


def test_many_repeats_of_few_clips_give_no_interval():
    assert quantile_intervals(np.arange(500.0), np.arange(500) % 5, [0.5]) is None


def test_a_p95_is_rough_under_59_clips():
    assert spread_ms([[0.1] * 100] * 58 + [[]]).p95_rough
    assert not spread_ms([[0.1]] * 59).p95_rough


def test_like_workers_are_seldom_called_different():
    rng = np.random.default_rng(0)
    intervals = [ratio_across_workers(rng.normal(0, 0.03, 3))[1] for _ in range(2000)]
    assert np.mean([not low <= 1 <= high for low, high in intervals]) == approx(0.05, abs=0.015)


def run_of(seed, repeats, rise):
    rng = np.random.default_rng(seed)
    audio_s = rng.uniform(1, 30, 60)
    cost = (0.2 + 0.05 * audio_s) * rng.lognormal(0, 0.1, 60)
    clips = np.concatenate([rng.permutation(60) for _ in range(repeats)])
    position = np.linspace(0, 1, len(clips))
    noise = np.exp(0.02 * rng.standard_t(3, len(clips)))
    return position, cost[clips] * noise * (1 + rise) ** position, clips, audio_s[clips]


@pytest.mark.parametrize("repeats", [1, 3])
def test_drift_is_found_and_not_imagined(repeats):
    assert sum(bool(drift_percent(*run_of(seed, repeats, 0))) for seed in range(1000)) <= 5
    found = [drift_percent(*run_of(seed, repeats, 0.5)) for seed in range(20)]
    assert np.median(found) == approx(50, abs=8)


def test_slower_clips_coming_later_are_no_drift():
    audio_s = np.linspace(30, 1, 100)
    assert drift_percent(np.linspace(0, 1, 100), 0.3 + 0 * audio_s, np.arange(100), audio_s) is None
    cost = np.tile(np.linspace(1, 5, 50), 2)
    clips = np.tile(np.arange(50), 2)
    assert drift_percent(np.linspace(0, 1, 100), cost, clips, np.ones(100)) is None


def test_the_formula_for_many_clips_agrees_with_resampling(monkeypatch):
    rng, names = np.random.default_rng(0), np.repeat(np.arange(2000), 3)
    values = np.exp(rng.normal(0, 0.5, 2000)[names] + rng.normal(0, 0.05, len(names)))
    computed = quantile_intervals(values, names, [0.5, 0.95])
    monkeypatch.setattr("asrbench.results.stats.NORMAL_FROM", 10**9)
    resampled = quantile_intervals(values, names, [0.5, 0.95])
    assert np.ptp(computed, axis=1) == approx(np.ptp(resampled, axis=1), rel=0.2)
