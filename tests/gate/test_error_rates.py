"""Seeded simulations of whole gates, each looking after every block and stopping when it can."""

from collections import Counter

import numpy as np
import pytest

from asrbench.gate.order import MISS_RATE, Order
from asrbench.gate.sequential import (
    ERROR_RATE,
    INTERIM_SHARE,
    LAST_ERROR,
    MIN_BLOCKS,
    Look,
    error_at,
)
from asrbench.gate.stalls import Stalls, Timing
from tests.gate.simulated import Engine, Machine, corpus, garbling, simulate

TRIALS, MAX_BLOCKS, CALLS, MARGIN = 100, 8, 24, 5.0


def most_errors(trials):
    """What this many trials exceed about once in 100, if the true rate is ERROR_RATE."""
    return trials * ERROR_RATE + 2.5 * np.sqrt(trials * ERROR_RATE)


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


def decide(timings, look):
    return Stalls(timings, True).change(lambda _: 1, lambda _: 1, look).bounds.decide(MARGIN)


def verdicts(noise, percents, trials=TRIALS):
    """`percents` has the true slowdown of each metric."""
    rng, found = np.random.default_rng(0), Counter()
    for _ in range(trials):
        metrics, decisions = [[] for _ in percents], set()
        for number in range(MAX_BLOCKS):
            for own, percent in zip(metrics, percents, strict=True):
                times = np.linspace(100, 300, CALLS)[:, None] * [1, 1 + percent / 100]
                pairs = (times * noise(rng, number)).tolist()
                own += [Timing(number, (k,), [a], [b]) for k, (a, b) in enumerate(pairs)]
            if number + 1 >= MIN_BLOCKS:
                look = Look(len(metrics), last=number + 1 == MAX_BLOCKS)
                decisions = {decide(own, look) for own in metrics}
                if "regression" in decisions or decisions == {"pass"}:
                    break
        found[min(decisions, key=["regression", "inconclusive", "pass"].index)] += 1
    return found


def test_the_looks_spend_the_error_rate_and_no_more():
    assert sum(error_at(k) for k in range(MIN_BLOCKS, 10_000)) == pytest.approx(ERROR_RATE, 1e-3)
    assert INTERIM_SHARE * ERROR_RATE + LAST_ERROR <= ERROR_RATE


@pytest.mark.parametrize("noise", [heavy_tails, drift, process_offsets, everything])
def test_a_slowdown_right_at_the_margin_is_rarely_called_either_way(noise):
    found = verdicts(noise, [MARGIN])
    assert max(found["regression"], found["pass"]) <= most_errors(TRIALS)


def test_more_metrics_bring_no_more_false_alarms():
    assert verdicts(process_offsets, [MARGIN] * 5, 60)["regression"] <= most_errors(60)


def test_a_slowdown_in_one_metric_of_three_is_caught():
    found = verdicts(everything, [0, 20, 0], trials=30)
    assert found["pass"] == 0
    assert found["regression"] >= 27


def test_two_blocks_decide_nothing():
    timings = [Timing(number, ("c",), [1], [2]) for number in range(2)]
    assert decide(timings, Look(last=True)) == "inconclusive"


@pytest.mark.parametrize("culprits", ["smallest", "largest"])
def test_clips_as_large_as_the_blind_spot_are_missed_at_the_stated_rate(culprits):
    sizes = dict(enumerate(np.sort(np.random.default_rng(0).lognormal(0, 1, 150))))
    ordered = sorted(sizes, reverse=culprits == "largest")
    wrong = ordered[: 1 + np.searchsorted(np.cumsum([sizes[k] for k in ordered]), 12)]
    share, missed = sum(sizes[k] for k in wrong) / sum(sizes.values()), 0
    for seed in range(1000):
        order = Order(sizes, seed, Counter())
        missed += not set(order.to_hear(share)) & set(wrong)
    assert missed / 1000 == pytest.approx(MISS_RATE, abs=0.016)


def world(rng):
    """A skewed corpus from few speakers, too long for the time limit, on a spiky machine."""
    count, speakers = int(rng.integers(30, 400)), int(rng.integers(1, 5))
    durations = np.clip(rng.lognormal(1, rng.uniform(0.2, 1), count), 0.5, 60).round(1)
    clips = corpus(durations, columns=lambda i: {"speaker": f"s{i % speakers}"})
    machine = Machine(rng.uniform(0, 0.01), rng.uniform(0, 0.04), rng.choice([0, 0.02]))
    limit_s = max(0.2 * durations.sum() * rng.uniform(0.5, 2), 40)
    return clips, {"machine": machine, "limit_s": limit_s, "measure": {"rtf": {"bands": [100]}}}


def costing(extra=lambda call: 0, **more):
    return Engine(cost=lambda call: 0.1 * call.d + extra(call), **more)


def some(rng, clips, size, share):
    """The numbers of a few clips, most often one speaker's, that hold over this share."""
    order = np.argsort(rng.random(len(clips)) + [c.columns["speaker"] != "s0" for c in clips])
    sizes = np.array([*map(size, clips)])[order]
    return set(order[: 1 + np.searchsorted(sizes.cumsum(), share * sizes.sum(), "right")])


def garbled(rng, clips):
    wrong = some(rng, clips, lambda clip: len(clip.text.split()), 0.005)
    return costing(text=garbling(lambda call: call.i in wrong))


def flaky(rng, clips):
    return costing(text=garbling(lambda call: call.rng.random() < 0.03))


def slow_clips(rng, clips):
    slow = some(rng, clips, lambda clip: clip.duration_s, 0.01)
    return costing(lambda call: 0.6 * call.d * (call.i in slow))


def spiky(rng, clips):
    mean_s = np.mean([clip.duration_s for clip in clips])
    return costing(lambda call: 0.2 * mean_s * (call.rng.random() < 0.05))


def failing(rng, clips):
    hard = some(rng, clips, lambda clip: clip.duration_s, 0.005)
    return costing(fails=lambda call: call.i in hard and "error")


def outcomes(candidate, trials, first=0):
    found = Counter()
    for seed in range(first, first + trials):
        rng = np.random.default_rng(seed)
        clips, settings = world(rng)
        found[simulate(clips, costing(), candidate(rng, clips), seed=seed, **settings).verdict] += 1
    return found


def test_a_candidate_just_past_its_margin_rarely_passes():
    faults = [garbled, flaky, slow_clips, spiky, failing]
    found = sum((outcomes(fault, 12, 100 * n) for n, fault in enumerate(faults)), Counter())
    assert found["pass"] <= most_errors(60)
    assert found["regression"] >= 12


def test_a_candidate_no_worse_than_its_baseline_raises_no_alarm_and_passes_given_time():
    found = outcomes(lambda *_: costing(), 30)
    assert found["regression"] == 0
    assert found["pass"] >= 12
