"""The verdict on one level of load: it holds, it is missed, or it is undecided."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asrbench.analysis import queueing
from asrbench.analysis.backlog import answer_lags, backlog
from asrbench.analysis.queueing import Bounds
from asrbench.results.capacity import DelayOf
from asrbench.results.capacity_records import Level, Visit
from asrbench.results.stats import spread_ms
from asrbench.suite.capacity import LONGEST_S, SHORTEST_S, LoadSpec

#: The client is the bottleneck if it uses this share of the one core that Python's threads get,
CLIENT_CPU = 0.85
#: or if it wakes this late (p95) and its late sending is this share of the p95 delay.
CLIENT_LAG_S = 0.005
LATENESS_SHARE = 0.1
#: A trial fails if its answers fall behind by more than this for each second of it.
TRIAL_GROWTH = 0.02


class Verdict(NamedTuple):
    meets: bool | None
    #: Why it is missed or undecided.
    cause: str = ""
    stable: bool | None = None
    #: In seconds.
    p95: Bounds | None = None
    #: Playing it for longer may decide it.
    needs_longer: bool = False


def doubt_of(spec: LoadSpec) -> float:
    """The chance of a wrong verdict. Without `duration_s`, two playings share it."""
    return 0.05 if spec.duration_s else 0.025


def duration_of(level: Level, spec: LoadSpec) -> float:
    return level.duration_s or spec.duration_s or SHORTEST_S


def delays_of(level: Level) -> tuple[DelayOf, list[tuple[Visit, list[float]]]]:
    """What was timed, and each call that has such delays, with them."""
    answered = [call for call in level.visits if call.error is None]
    if any(call.answers for call in answered):
        return "answer", [(call, call.answers) for call in answered if call.answers]
    finals = [(call, [call.final_s]) for call in answered if call.final_s is not None]
    if level.traffic == "requests":
        return "request", finals
    return "turn" if level.silence_ms else "final text", finals


def client_limited(level: Level) -> bool:
    if not level.client_lag:
        return False
    lateness = spread_ms([call.late for call in level.visits if call.error is None])
    delay = spread_ms([own for _, own in delays_of(level)[1]])
    starved = bool(np.percentile(level.client_lag, 95) > CLIENT_LAG_S)
    matters = (lateness.p95 or 0) > LATENESS_SHARE * (delay.p95 or 0)
    return (level.client_cpu or 0) > CLIENT_CPU or (starved and matters)


def seems_to_hold(level: Level, spec: LoadSpec) -> bool:
    """The best guess from a level that may be too short for a verdict."""
    if (verdict := judge(level, spec)).meets is False:
        return False
    if verdict.p95 and verdict.p95.likely is not None:
        return 1000 * verdict.p95.likely <= spec.p95_ms
    p95_ms = spread_ms([own for _, own in delays_of(level)[1]]).p95 or 0
    if p95_ms > spec.p95_ms or level.played_s is not None:
        return False
    lags = [
        (call.began_s + answer.heard_s, answer.at - answer.heard_s)
        for call in level.visits
        for answer in call.course[:-1]
        if call.began_s is not None and answer.heard_s is not None
    ]
    # Its first part has the streams that were joining, and its last those that were leaving.
    parts = np.array_split(np.array(sorted(lags)), 8)
    if len(lags) < 16:
        return True
    span_s, rise_s = np.median(parts[6], axis=0) - np.median(parts[2], axis=0)
    return bool(rise_s <= TRIAL_GROWTH * span_s)


def has_too_few_calls(level: Level, spec: LoadSpec) -> bool:
    return len(delays_of(level)[1]) < queueing.calls_needed(doubt_of(spec))


def judge(level: Level, spec: LoadSpec) -> Verdict:
    if level.out_of_memory:
        return Verdict(False, level.out_of_memory)
    verdict = _of_delays(level, spec)
    if errors := sum(call.error is not None for call in level.visits):
        cause = f"{errors} of {len(level.visits)} calls failed"
        verdict = verdict._replace(meets=False, cause=cause, needs_longer=False)
    if not verdict.meets and client_limited(level):
        return Verdict(None, "the client was the bottleneck")
    return verdict


def _of_delays(level: Level, spec: LoadSpec) -> Verdict:
    timed, doubt, budget_s = delays_of(level)[1], doubt_of(spec), spec.p95_ms / 1000
    if not timed:
        return Verdict(None, "no utterance ended within `duration_s`")
    calls, delays = [call for call, _ in timed], [own for _, own in timed]
    stable, bounds, growing = _queue(level, calls, delays, doubt)
    # A server that makes callers wait to connect would otherwise look fast for those it lets in.
    setups = [[call.setup_s] for call in calls if call.setup_s is not None]
    setup = queueing.p95_bounds(setups, doubt) if setups else Bounds(0, 0)
    seen_ms = spread_ms(delays).p95 or 0
    if stable is False:
        return Verdict(False, growing, False, bounds._replace(high=None))
    if bounds.low > budget_s:
        cause = f"the p95 was {seen_ms:.0f} ms"
        if seen_ms < 1000 * bounds.low:
            cause += f", and will pass {1000 * bounds.low:.0f} ms as its queue comes and goes"
        return Verdict(False, cause, stable, bounds)
    if setup.low > budget_s:
        return Verdict(
            False, f"connecting took {spread_ms(setups).p95:.0f} ms (p95)", stable, bounds
        )
    needed, more = queueing.calls_needed(doubt), 4.0
    if level.played_s is not None:
        cause = f"it was given up after {level.played_s:.0f} s, since many calls were late"
        stable, bounds = None, bounds._replace(high=None)
    elif bounds.high is None and len(calls) < needed:
        cause, more = (
            f"it takes {needed} calls to bound a p95, not {len(calls)}",
            needed / len(calls),
        )
    elif not stable:
        cause = "its queue may still be growing"
    elif bounds.high is None or bounds.high > budget_s:
        cause = f"the p95 was {seen_ms:.0f} ms, and may lie either side of the budget"
    elif setup.high is None or setup.high > budget_s:
        cause = "the p95 of connecting may lie either side of the budget"
    else:
        return Verdict(True, "", True, bounds)
    advice = f"try `duration_s: {10 * math.ceil(duration_of(level, spec) * more / 10)}`"
    return Verdict(None, f"{cause}; {advice}", stable, bounds, needs_longer=True)


def _queue(
    level: Level, calls: Sequence[Visit], delays: Sequence[list[float]], doubt: float
) -> tuple[bool | None, Bounds, str]:
    """Whether it is stable, the bounds on its p95, and what to say if it grows."""
    began = [
        call.ended_s - own[0] if call.began_s is None else call.began_s
        for call, own in zip(calls, delays, strict=True)
    ]
    if level.traffic == "requests" and level.client_cpu is None:
        return _local_queue(level.amount, began, [call.ended_s for call in calls], doubt)
    if level.whole_turns and level.serving == "workers":
        return _local_turns(level, calls, delays, doubt)
    bounds = queueing.p95_bounds(delays, doubt, max(began) - min(began))
    means = [float(np.mean(own)) for own in delays]
    stable = queueing.stable(began, means)
    if level.traffic == "requests" or level.whole_turns:
        rate = len(calls) / (level.duration_s or 1) if level.whole_turns else level.amount
        stable = None if stable and not queueing.has_room(began, means, rate) else stable
    elif not level.silence_ms:
        lags = [answer_lags(c.course, c.audio_s) for c in calls if c.course and c.audio_s]
        grows, growth = backlog(lags)
        if grows:
            return (
                False,
                bounds,
                f"answers fell {100 * (growth or 0):.0f}% further behind as a call went on",
            )
        # What a call's missing end would have shown is known only if its lag was level.
        cut = not lags or any(own.audio_s >= LONGEST_S for own in lags)
        stable = None if stable and cut and grows is None else stable
    return stable, bounds, "its queue kept growing"


def _local_queue(
    rate: float, began: Sequence[float], ended: Sequence[float], doubt: float
) -> tuple[bool | None, Bounds, str]:
    service = (np.array(ended) - np.maximum(began, [0, *ended[:-1]])).tolist()
    stable, replayed = queueing.one_worker(tuple(service), rate, doubt)
    delays = [[end - start] for start, end in zip(began, ended, strict=True)]
    most = len(service) / max(sum(service), 1e-9)
    growing = f"its queue grows without end: it can serve {most:.3g} a second"
    return stable, _local_bounds(delays, service, replayed, doubt), growing


def _local_turns(
    level: Level, calls: Sequence[Visit], delays: Sequence[list[float]], doubt: float
) -> tuple[bool | None, Bounds, str]:
    assert level.sent_share and level.workers
    service = tuple(call.service_s or 0 for call in calls)
    lasted = tuple((call.audio_s or 0) / level.sent_share for call in calls)
    stable, replayed = queueing.callers(service, lasted, int(level.amount), level.workers, doubt)
    return stable, _local_bounds(delays, service, replayed, doubt), "its queue grows without end"


def _local_bounds(
    delays: Sequence[list[float]], service: Sequence[float], replayed: Bounds | None, doubt: float
) -> Bounds:
    if not replayed:
        return queueing.p95_bounds(delays, doubt)
    # The replay knows only the service times that were seen. This allows for rare slow ones.
    rare = queueing.p95_bounds([[seconds] for seconds in service], doubt).high
    high = None if rare is None or replayed.high is None else max(rare, replayed.high)
    return replayed._replace(high=high)
