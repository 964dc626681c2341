"""The rows of the load sweep, and the most load that meets its budget."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from asrbench.analysis.figures import unmeasured
from asrbench.measure.load import levels, obstacle, recorded
from asrbench.results.capacity import LoadLimitRow, LoadRow
from asrbench.results.capacity_records import Level
from asrbench.results.conditions import conditions
from asrbench.results.rows import NOT_APPLICABLE, Spread
from asrbench.results.samples import Samples
from asrbench.results.stats import spread_ms
from asrbench.stages import ADAPTER_STAGES
from asrbench.suite.capacity import LoadSpec
from asrbench.suite.model import System

#: A request's audio is already decoded, and its wait and its connection count.
REQUEST_BOUNDARY = "arrival-to-text"

#: The client is the bottleneck if it uses this share of the one core that Python's threads get,
CLIENT_CPU = 0.85
#: or if it wakes this late (p95) and its late sending is this share of the p95 delay.
CLIENT_LAG_S = 0.005
LATENESS_SHARE = 0.1
#: A speaker who waits for a transcript is not playing. Below this share, a verdict says so.
FULL_SHARE = 0.9


def rows(samples: Samples, system: System) -> Iterator[LoadRow]:
    spec = samples.suite.measures(system).load
    if not spec:
        return
    engine = samples.engines.get(system.name)
    for level in levels(spec):
        sample = recorded(samples.log, system.name, level)
        chunk_ms = spec.chunk_ms if level.traffic == "streams" else None
        at = conditions(samples, system, sample.clips if sample else (), chunk_ms=chunk_ms)
        if chunk_ms is None:
            at.boundary, at.stages = REQUEST_BOUNDARY, list(ADAPTER_STAGES)
        row = LoadRow(
            system=system.name,
            conditions=at,
            traffic=level.traffic,
            level=level.amount,
            chunk_ms=chunk_ms,
        )
        if sample:
            _fill(row, sample, spec)
        elif why := engine and obstacle(level.traffic, engine.abilities):
            row.reasons["row"] = f"{NOT_APPLICABLE}: {why}"
        else:
            row.reasons["row"] = unmeasured(samples, system, "load")
        yield row


def _fill(row: LoadRow, level: Level, spec: LoadSpec) -> None:
    calls = level.visits
    answered = [call for call in calls if call.error is None]
    row.calls, row.errors = len(calls), len(calls) - len(answered)
    row.rate_limited = sum(call.limited for call in calls)
    row.error_messages = dict(Counter(c.error for c in calls if c.error is not None).most_common(5))
    delays = [call.answers for call in answered]
    row.delay_of = "answer"
    if not any(delays):
        delays = [[call.final_s] for call in answered if call.final_s is not None]
        row.delay_of = "final text" if level.traffic == "streams" else "request"
    row.delay_ms = spread_ms(delays)
    row.setup_ms = spread_ms([[call.setup_s] for call in calls if call.setup_s is not None])
    row.send_lateness_ms = spread_ms([call.late for call in answered])
    if level.traffic == "streams":
        row.achieved = sum(call.playing_s for call in answered) / spec.duration_s
    else:
        row.achieved = len(answered) / max([spec.duration_s, *(c.ended_s for c in answered)])
    row.client_limited = _client_limited(level, row.send_lateness_ms, row.delay_ms)
    if row.delay_ms.p95 is None:
        why = "every call failed" if not answered else "no utterance ended within `duration_s`"
        row.reasons["delay_ms"] = why
    # A server that makes callers wait to connect would otherwise look fast for those it lets in.
    slowest = max(row.delay_ms.p95 or 0, row.setup_ms.p95 or 0)
    if not row.errors and slowest <= spec.p95_ms:
        row.meets_budget = True if row.delay_ms.n else None
    elif row.client_limited:
        row.reasons["meets_budget"] = "the client was the bottleneck"
    else:
        row.meets_budget = False


def _client_limited(level: Level, lateness: Spread, delay: Spread) -> bool:
    if not level.client_lag:
        return False
    starved = bool(np.percentile(level.client_lag, 95) > CLIENT_LAG_S)
    matters = (lateness.p95 or 0) > LATENESS_SHARE * (delay.p95 or 0)
    return (level.client_cpu or 0) > CLIENT_CPU or (starved and matters)


def limits(samples: Samples, system: System, load: Sequence[LoadRow]) -> Iterator[LoadLimitRow]:
    spec = samples.suite.measures(system).load
    own = [row for row in load if row.system == system.name]
    for traffic in dict.fromkeys(row.traffic for row in own):
        assert spec
        sweep = [row for row in own if row.traffic == traffic]
        met = list(takewhile(lambda row: row.meets_budget, sweep))
        following = sweep[len(met)] if len(met) < len(sweep) else None
        verdict = _verdict(met[-1] if met else None, following, spec.p95_ms)
        yield LoadLimitRow(
            system=system.name,
            conditions=(met or sweep[:1])[-1].conditions,
            reasons={} if met else {"most": verdict},
            traffic=traffic,
            p95_budget_ms=spec.p95_ms,
            most=met[-1].level if met else None,
            verdict=verdict,
        )


def _verdict(best: LoadRow | None, following: LoadRow | None, budget_ms: float) -> str:
    held = f"meets a p95 of {budget_ms:g} ms up to {_amount(best)}" if best else ""
    if best and best.traffic == "streams" and (best.achieved or 0) < FULL_SHARE * best.level:
        held += f" ({best.achieved:.1f} playing on average)"
    if following is None:
        return f"{held}, the most that was tried"
    if not best and "row" in following.reasons:
        return following.reasons["row"]
    if following.meets_budget is None:
        what = next(iter(following.reasons.values()))
    elif following.errors:
        what = f"{following.errors} of {following.calls} calls failed"
    elif (following.delay_ms.p95 or 0) > budget_ms:
        what = f"the p95 was {following.delay_ms.p95:.0f} ms"
    else:
        what = f"connecting took {following.setup_ms.p95:.0f} ms (p95)"
    lead = held or f"no level is known to meet a p95 of {budget_ms:g} ms"
    return f"{lead}; at {_amount(following)}, {what}"


def _amount(row: LoadRow) -> str:
    noun = "stream" if row.traffic == "streams" else "request"
    per = "" if row.traffic == "streams" else " a second"
    return f"{row.level:g} {noun}{'s' * (row.level != 1)}{per}"
