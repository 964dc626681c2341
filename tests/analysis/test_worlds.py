"""In seeded random worlds whose truth is known, intervals and verdicts err no more than they claim.

Each allows 5% of its trials, plus what chance adds to that at p = 0.01.
"""

import numpy as np
import pytest
from scipy.stats import binom

from asrbench.analysis import paired
from asrbench.metrics import METRICS
from asrbench.results import stats
from asrbench.scoring.intervals import paired_difference, rate_interval

TRIALS = 150
ALLOWED = binom.ppf(0.99, TRIALS, 0.05)


def corpus(rng):
    """A skewed dataset, a draw of 40 from it band by band, and the draw's weights."""
    seconds = rng.lognormal(rng.uniform(0.5, 2), rng.uniform(0.4, 1.1), 1500).clip(0.5, 90)
    band, drawn, weights = np.searchsorted([3, 10, 30], seconds), [], []
    for members in filter(len, (np.flatnonzero(band == n) for n in range(4))):
        share = seconds[members].sum() / seconds.sum()
        own = rng.choice(members, min(4 + round(24 * share), len(members)), replace=False)
        drawn += [*own]
        weights += [seconds[members].sum() / seconds[own].sum()] * len(own)
    return seconds, band, np.array(drawn), np.array(weights)


def errors(rng, words, band, ruined):
    """Each band has a rate of its own, and a share of the clips goes wholly wrong."""
    usual = rng.binomial(words, rng.uniform(0.01, 0.2, 4)[band] * rng.gamma(2, 0.5, len(band)) % 1)
    return np.where(rng.random(len(words)) < ruined, words, usual)


@pytest.mark.parametrize("ruined", [0, 0.04])
def test_error_rates_from_a_limited_sample_of_a_skewed_corpus(ruined):
    rng, missed, missed_gap, misjudged = np.random.default_rng(0), 0, 0, 0
    for _ in range(TRIALS):
        seconds, band, drawn, weights = corpus(rng)
        words = np.ceil(2.5 * seconds).astype(int)
        a, b = errors(rng, words, band, 0), errors(rng, words, band, ruined)
        low, high = rate_interval(b[drawn], words[drawn], weights=weights)
        missed += not low <= 100 * b.sum() / words.sum() <= high
        found = paired.rates(a[drawn], b[drawn], words[drawn], weights=weights)
        truth = 100 * (b.sum() - a.sum()) / words.sum()
        missed_gap += not found.interval[0] <= truth <= found.interval[1]
        wrong = {"better": truth > 0, "worse": truth < 0, "same": abs(truth) > 0.5}
        misjudged += wrong.get(paired.verdict(METRICS["wer"], found), False)
    assert max(missed, missed_gap, misjudged) <= ALLOWED


@pytest.mark.parametrize("speakers", [2, 5, 30])
def test_a_difference_holds_for_the_speakers_that_it_says(speakers):
    rng, missed = np.random.default_rng(speakers), 0
    for _ in range(TRIALS):
        who, gaps = np.arange(90) % speakers, rng.normal(0, 0.03, speakers)
        a, b = (rng.binomial(20, (0.15 + k * gaps[who]).clip(0)) for k in (0, 1))
        _, low, high = paired_difference(a, b, [20] * 90, who)
        missed += not low <= (100 * gaps[who].mean() if speakers < 10 else 0) <= high
    assert missed <= ALLOWED


@pytest.mark.parametrize(("workers", "spiky"), [(1, 0), (3, 0), (3, 0.3), (6, 0.3)])
def test_speed_with_spiky_engines_and_workers_that_differ(workers, spiky):
    rng, missed, misjudged = np.random.default_rng(workers), 0, 0
    for _ in range(TRIALS):
        seconds, _, drawn, weights = corpus(rng)
        a = rng.uniform(0, 0.3) + 0.05 * seconds
        b = rng.uniform(0.03, 0.08) * seconds * np.where(rng.random(len(a)) < spiky, 4, 1)
        shape = len(drawn), workers
        timed = (
            own[drawn, None] * rng.lognormal(0, 0.06, workers) * rng.lognormal(0, 0.05, shape)
            for own in (a, b)
        )
        found = paired.totals(*timed, seconds[drawn], weights)
        truth = 100 * (b.sum() / a.sum() - 1)
        missed += not found.interval[0] <= truth <= found.interval[1]
        wrong = {"better": truth > 0, "worse": truth < 0, "same": abs(truth) > 5}
        misjudged += wrong.get(paired.verdict(METRICS["rtf"], found), False)
    assert max(missed, misjudged) <= ALLOWED


@pytest.mark.parametrize("clips", [8, 60])
def test_word_delays_of_engines_that_lag_alike(clips):
    rng, missed, misjudged = np.random.default_rng(clips), 0, 0
    truth = np.exp(5.5 + 1.6449 * np.hypot(0.4, 0.3))
    for _ in range(TRIALS):
        a, b = (
            np.exp(rng.normal(5.5, 0.4, (clips, 1)) + rng.normal(0, 0.3, (clips, 6))) for _ in "ab"
        )
        found = paired.spreads(a, b, np.ones(clips), 0.95)
        misjudged += paired.verdict(METRICS["word_delay_ms.p95"], found) in ("better", "worse")
        names = np.repeat(np.arange(clips), 6)
        assert stats.bounds_p95(names) == (found.interval is not None) == (clips == 60)
        if found.interval:
            ((low, high),) = stats.quantile_intervals(a.ravel(), names, [0.95])
            missed += not low <= truth <= high
    assert max(missed, misjudged) <= ALLOWED
