"""Simulated queues and lagging engines, whose truth is known, against the verdicts on them."""

import heapq
from collections import Counter

import numpy as np
import pytest

from asrbench.analysis.backlog import answer_lags, backlog
from asrbench.analysis.load import judge
from asrbench.analysis.queueing import callers
from asrbench.results.capacity_records import Answer, Level, Visit
from asrbench.suite.capacity import LoadSpec

#: Service times with a mean of 1.
SERVICES = {
    "fixed": lambda rng, n: rng.normal(1, 0.01, n),
    "skewed": lambda rng, n: rng.lognormal(-0.32, 0.8, n),
    "spiky": lambda rng, n: np.where(rng.random(n) < 0.06, 6, 0.64 / 0.94),
}


def served(rng, service, workers, rate, count):
    """The arrivals and ends of calls that take 0.2 s each on average, in order of arrival."""
    arrivals = np.sort(rng.uniform(0, count / rate, count))
    free, ends = [0.0] * workers, []
    for at, work in zip(arrivals.tolist(), 0.2 * SERVICES[service](rng, count), strict=True):
        ends.append(max(at, free[0]) + work)
        heapq.heapreplace(free, ends[-1])
    return arrivals, np.array(ends)


def true_p95(service, workers, rate):
    arrivals, ends = served(np.random.default_rng(0), service, workers, rate, 60_000)
    return np.quantile(ends - arrivals, 0.95)


def verdicts(service, workers, utilisation, count, budget_s, local=False, tries=12):
    rate = utilisation * workers / 0.2
    spec = LoadSpec(requests_per_s=rate, duration_s=count / rate, p95_ms=1000 * budget_s)
    found = Counter()
    for seed in range(tries):
        rng = np.random.default_rng([seed, workers, count, int(100 * utilisation)])
        times = zip(*served(rng, service, workers, rate, count), strict=True)
        level = Level(
            system="s",
            traffic="requests",
            amount=rate,
            clips=[],
            visits=[Visit(began_s=at, ended_s=end, final_s=end - at) for at, end in times],
            client_lag=[],
            client_cpu=None if local else 0.1,
        )
        found[judge(level, spec).meets] += 1
    return found


@pytest.mark.parametrize(("workers", "local"), [(1, False), (4, False), (1, True)])
def test_a_budget_near_the_true_p95_is_seldom_judged_wrongly(workers, local):
    under, over, tries = Counter(), Counter(), 2 if local else 10
    for service in SERVICES:
        for utilisation in 0.2, 0.6, 0.9:
            p95 = true_p95(service, workers, utilisation * workers / 0.2)
            for count in 70, 400:
                under += verdicts(service, workers, utilisation, count, 0.95 * p95, local, tries)
                over += verdicts(service, workers, utilisation, count, 1.05 * p95, local, tries)
    assert under[True] <= 0.05 * under.total()
    assert over[False] <= 0.05 * over.total()


@pytest.mark.parametrize(("workers", "local"), [(1, False), (4, False), (1, True)])
def test_a_queue_past_its_capacity_seldom_holds_whatever_the_budget(workers, local):
    found = Counter()
    for service in SERVICES:
        for utilisation in 1.05, 1.3:
            for count in 70, 400:
                found += verdicts(
                    service, workers, utilisation, count, 1000, local, 3 if local else 12
                )
    assert found[True] <= 0.05 * found.total()


@pytest.mark.parametrize(("workers", "local"), [(4, False), (16, False), (64, False), (1, True)])
def test_a_short_level_just_over_capacity_seldom_holds(workers, local):
    """Its queue has had no time to form, and rare slow calls hide what there is of it."""
    tries = 10 if local else 60
    assert verdicts("spiky", workers, 1.03, 72, 1000, local, tries)[True] <= 0.05 * tries


def test_a_wide_server_with_room_holds_once_the_level_is_long_enough():
    assert verdicts("skewed", 64, 0.5, 40 * 160, 1, tries=6)[True] >= 5


@pytest.mark.parametrize("service", SERVICES)
def test_plain_cases_are_decided(service):
    p95 = true_p95(service, 4, 8)
    assert verdicts(service, 4, 0.4, 450, 3 * p95)[True] >= 11
    assert verdicts(service, 4, 0.4, 450, 0.12)[False] == 12
    assert verdicts(service, 4, 1.5, 450, 3 * p95)[False] >= 11


def test_a_local_verdict_does_not_depend_on_the_arrivals():
    assert verdicts("fixed", 1, 0.81, 72, 0.75, local=True, tries=8) == {False: 8}
    assert verdicts("fixed", 1, 0.81, 72, 2.5, local=True, tries=8) == {True: 8}


def lagging(rng, cost, lag_s, length_s, positions):
    """One stream of uneven speech, to an engine with jitter and the odd stall."""
    heard = np.sort(rng.uniform(0.3, length_s - 0.2, max(round(2.5 * length_s), 2)))
    done, last, answers = 0.0, 0.0, []
    for n, position in enumerate([*heard, length_s], 1):
        stall = rng.exponential(0.5) * (rng.random() < 0.02)
        done, last = max(done + cost * (position - last), position) + stall, position
        at = max(done + lag_s + rng.exponential(0.08), answers[-1].at if answers else 0)
        answers.append(Answer(at, position if positions else None, 5 * min(n, len(heard))))
    return answer_lags(answers, length_s)


def backlogs(costs, lengths, positions, tries=80):
    found = Counter()
    for seed in range(tries):
        rng = np.random.default_rng(seed)
        cost, lag_s, mean_s = rng.uniform(*costs), rng.exponential(2), rng.uniform(*lengths)
        lengths_s = mean_s * rng.uniform(0.7, 1.3, max(round(60 / mean_s), 1))
        streams = [lagging(rng, cost, lag_s, length, positions) for length in lengths_s]
        found[backlog(streams).grows] += 1
    return found


@pytest.mark.parametrize("positions", [True, False])
def test_backlog_verdicts_are_seldom_wrong_and_plain_ones_are_given(positions):
    level = backlogs((0.1, 0.8), (3, 60), positions)
    assert level[True] <= 2 and level[False] >= (72 if positions else 40)
    assert backlogs((1.06, 1.2), (15, 60), positions)[False] <= 2
    assert backlogs((2, 4), (3, 60), positions) == {True: 80}


def test_replayed_callers_bound_the_p95_of_a_long_call():
    """Turns of 2 to 12 s from 30 callers, on two workers that take a 25th of their length."""
    rng = np.random.default_rng(0)
    lasted = rng.uniform(2, 12, (30, 1500))
    at = lasted.cumsum(axis=1)
    free, delays = [0.0, 0.0], []
    for n, (sent, work) in enumerate(sorted(zip(at.ravel(), lasted.ravel() / 25, strict=True))):
        free[n % 2] = max(free[n % 2], sent) + work
        delays.append(free[n % 2] - sent)
    seen = lasted[0, :300]
    stable, bounds = callers(tuple(seen / 25), tuple(seen), 30, 2, 0.05)
    assert stable and bounds.low < np.quantile(delays, 0.95) < bounds.high < 1.2 * bounds.low
    assert callers(tuple(seen / 25), tuple(seen), 51, 2, 0.05) == (False, None)
