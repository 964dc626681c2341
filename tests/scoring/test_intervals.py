import numpy as np
import pytest
from scipy import stats

from asrbench.scoring.intervals import interval_basis, paired_difference, rate_interval


def corpus(rng, speakers, clips=20):
    """Speakers whose error rates average 10% and differ by a third of that."""
    groups = np.repeat(np.arange(speakers), clips)
    words = rng.integers(5, 30, len(groups))
    return rng.binomial(words, rng.beta(8, 72, speakers)[groups]), words, groups


@pytest.mark.parametrize("speakers", [2, 3, 5, 20])
def test_intervals_cover_the_truth_even_from_few_speakers(speakers):
    rng = np.random.default_rng(0)
    intervals = [rate_interval(*corpus(rng, speakers, 8)) for _ in range(150)]
    assert np.mean([low <= 10 <= high for low, high in intervals]) >= 0.92


def test_many_clips_give_scipys_bootstrap():
    errors, words, _ = corpus(np.random.default_rng(1), 1000, 1)
    theirs = stats.bootstrap(
        (errors, words),
        lambda e, w, axis: 100 * e.sum(axis) / w.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=3000,
        random_state=0,
    )
    assert rate_interval(errors, words) == pytest.approx(theirs.confidence_interval, abs=0.05)


def test_speakers_widen_the_interval_and_unknown_ones_stand_alone():
    errors, words, groups = corpus(np.random.default_rng(2), 10, 100)
    by_clip = rate_interval(errors, words)
    assert np.ptp(rate_interval(errors, words, groups)) > 2 * np.ptp(by_clip)
    assert rate_interval(errors, words, [None, ""] * 500) == by_clip
    assert rate_interval(errors, words, ["one"] * 1000) == by_clip
    assert "one speaker" in interval_basis(1000, ["one"] * 1000)
    assert interval_basis(1000, groups) == "resampling 10 speakers"


def test_no_errors_is_not_certainty_and_too_little_data_has_no_interval():
    assert rate_interval([0] * 10, [10] * 10) == pytest.approx((0, 3.69), abs=0.01)
    assert rate_interval([1] * 4, [10] * 4) is None
    assert rate_interval([1] * 9, [0] * 9) is None
    assert paired_difference([1], [3], [10]) == (20, None, None)


def test_pairing_sees_a_difference_that_separate_intervals_hide():
    rng = np.random.default_rng(3)
    errors, words, groups = corpus(rng, 10)
    worse = errors + rng.binomial(words, 0.01)
    difference, low, high = paired_difference(errors, worse, words, groups)
    assert 0 < low < difference < high
    assert difference == pytest.approx(100 * (worse.sum() - errors.sum()) / words.sum())
    assert rate_interval(errors, words, groups)[1] > rate_interval(worse, words, groups)[0]
    assert paired_difference(errors, errors, words, groups) == (0, 0, 0)


def test_five_changed_clips_prove_nothing():
    assert paired_difference([0] * 100, [1] * 5 + [0] * 95, [10] * 100)[1] <= 0


def test_the_formula_for_many_clips_agrees_with_resampling(monkeypatch):
    rng = np.random.default_rng(0)
    words = rng.integers(5, 30, 1000)
    errors = rng.binomial(words, rng.beta(1, 6, 1000))
    computed = rate_interval(errors, words)
    monkeypatch.setattr("asrbench.scoring.intervals.NORMAL_FROM", 10**9)
    resampled = rate_interval(errors, words)
    assert computed != resampled and computed == pytest.approx(resampled, abs=0.1)
