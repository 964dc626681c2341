import numpy as np
import pytest
from pytest import approx

from asrbench.results.stats import (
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


def test_the_formula_for_many_clips_agrees_with_resampling(monkeypatch):
    rng, names = np.random.default_rng(0), np.repeat(np.arange(2000), 3)
    values = np.exp(rng.normal(0, 0.5, 2000)[names] + rng.normal(0, 0.05, len(names)))
    computed = quantile_intervals(values, names, [0.5])
    monkeypatch.setattr("asrbench.results.stats.NORMAL_FROM", 10**9)
    resampled = quantile_intervals(values, names, [0.5])
    assert np.ptp(computed, axis=1) == approx(np.ptp(resampled, axis=1), rel=0.2)
