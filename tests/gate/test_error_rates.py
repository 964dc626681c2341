"""Seeded simulations of whole gates, each looking after every block and stopping when it can."""

from collections import Counter

import numpy as np
import pytest

from asrbench.gate.paired import absolute_change, relative_change
from asrbench.gate.sequential import ERROR_RATE, MIN_BLOCKS, error_at, rate_bounds

TRIALS, MAX_BLOCKS, CALLS, MARGIN = 200, 12, 24, 5.0
#: What TRIALS trials exceed less than once in 100, if the true rate is ERROR_RATE.
MOST_ERRORS = 18


def quiet(rng, block):
    return rng.lognormal(0, 0.03, (CALLS, 2))


def heavy_tails(rng, block):
    return 1 + 0.02 * rng.pareto(1.5, (CALLS, 2))


def drift(rng, block):
    """The machine slows by 30% over a block, and by 20% from one to the next."""
    slots = np.arange(2 * CALLS).reshape(CALLS, 2)
    slots[block % 2 :: 2] = slots[block % 2 :: 2, ::-1]
    return quiet(rng, block) * (1 + 0.3 * slots / slots.size) * 1.2**block


def process_offsets(rng, block):
    return quiet(rng, block) * np.exp(0.015 * rng.standard_t(4, 2))


def everything(rng, block):
    return heavy_tails(rng, block) * drift(rng, block) * process_offsets(rng, block)


NOISES = [heavy_tails, drift, process_offsets, everything]


def verdicts(noise, percents, trials=TRIALS, estimate=relative_change, stall=0.0):
    """`percents` has the true slowdown of each metric."""
    rng, found = np.random.default_rng(0), Counter()
    for _ in range(trials):
        blocks, decisions = [[] for _ in percents], set()
        for number in range(MAX_BLOCKS):
            for own, percent in zip(blocks, percents, strict=True):
                times = rng.uniform(1, 3, (CALLS, 1)) * [1, 1 + percent / 100] * noise(rng, number)
                times[:, 1] += stall * (rng.random(CALLS) < 0.1)
                own.append(times)
            if number + 1 >= MIN_BLOCKS:
                decisions = {estimate(own, len(blocks)).bounds.decide(MARGIN) for own in blocks}
                if "regression" in decisions or decisions == {"pass"}:
                    break
        found[min(decisions, key=["regression", "inconclusive", "pass"].index)] += 1
    return found


def test_the_looks_spend_the_error_rate_and_no_more():
    assert sum(error_at(k) for k in range(MIN_BLOCKS, 10_000)) == pytest.approx(ERROR_RATE, 1e-3)


@pytest.mark.parametrize("noise", NOISES)
def test_a_slowdown_right_at_the_margin_is_rarely_called_either_way(noise):
    found = verdicts(noise, [MARGIN])
    assert found["regression"] <= MOST_ERRORS
    assert found["pass"] <= MOST_ERRORS


def test_more_metrics_bring_no_more_false_alarms():
    assert verdicts(process_offsets, [MARGIN] * 5)["regression"] <= MOST_ERRORS


@pytest.mark.parametrize("noise", NOISES)
def test_identical_code_is_never_a_regression_and_mostly_passes(noise):
    found = verdicts(noise, [0])
    assert found["regression"] == 0
    assert found["pass"] >= 0.75 * TRIALS


@pytest.mark.parametrize("noise", NOISES)
def test_a_slowdown_in_one_metric_of_three_is_caught(noise):
    found = verdicts(noise, [0, 15, 0], trials=50)
    assert found["pass"] == 0
    assert found["regression"] >= 45


def test_a_stall_on_one_call_in_ten_is_caught_though_the_median_is_unmoved():
    found = verdicts(quiet, [0], stall=10)
    assert found["pass"] == 0
    assert found["regression"] >= 0.95 * TRIALS


def test_one_hiccup_does_not_spoil_a_run():
    rng = np.random.default_rng(1)
    for side in (0, 1):
        blocks = [quiet(rng, number) for number in range(3)]
        blocks[1][5, side] = 200
        for estimate in (relative_change(blocks, 1), absolute_change(blocks, 1)):
            assert estimate.bounds.decide(MARGIN) == "pass"
            assert (estimate.baseline, estimate.candidate) == pytest.approx((1, 1), rel=0.02)


def test_two_blocks_decide_nothing():
    bounds = relative_change([[(1, 2)], [(1, 2)]], 1).bounds
    assert bounds.value == pytest.approx(100)
    assert bounds.decide(MARGIN) == "inconclusive"


def test_an_error_rate_is_exact_once_every_clip_is_heard_and_repeats_agree():
    assert rate_bounds([[0, 0], [2], [-1], [0]], [10] * 4, 0, 3, 4) == pytest.approx((2.5,) * 3)
    for extra, unheard in ([[0, 1], [2], [-1], [0]], 0), ([[0, 0], [2], [-1], [0]], 50):
        bounds = rate_bounds(extra, [10] * 4, unheard, 3, 4)
        assert bounds.low < 0 < 5 < bounds.high


def test_a_sampled_error_rate_is_covered_at_every_look():
    rng, wrong = np.random.default_rng(0), Counter()
    words = rng.integers(5, 40, 1000)
    extra = rng.poisson(words * 0.06) - rng.poisson(words * 0.05)
    truth = 100 * extra.sum() / words.sum()
    for _ in range(TRIALS):
        order = rng.permutation(1000)
        looks = [
            rate_bounds([[e] for e in extra[heard]], words[heard], 1000 - len(heard), k, 1)
            for k in range(MIN_BLOCKS, 9)
            for heard in [order[: 10 * k]]
        ]
        wrong.update({bounds.decide(truth) for bounds in looks})
    assert wrong["regression"] <= MOST_ERRORS
    assert wrong["pass"] <= MOST_ERRORS
