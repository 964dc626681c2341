"""The rows of the load sweep, and the most load that meets its budget."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from asrbench.analysis.figures import unmeasured
from asrbench.analysis.load import client_limited, delays_of, duration_of, judge
from asrbench.measure.load import levels, obstacle, recorded
from asrbench.results.capacity import LoadLimitRow, LoadRow
from asrbench.results.capacity_records import Level
from asrbench.results.conditions import conditions, durations
from asrbench.results.rows import NOT_APPLICABLE
from asrbench.results.samples import Samples
from asrbench.results.stats import spread_ms
from asrbench.stages import ADAPTER_STAGES
from asrbench.suite.capacity import LoadSpec
from asrbench.suite.model import System

#: A request's audio is already decoded, and its wait and its connection count.
REQUEST_BOUNDARY = "arrival-to-text"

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
            played = _played_s(samples, sample, spec)
            row.conditions.durations = durations(played, samples.band_edges, at.durations.sampled)
        elif why := engine and obstacle(level.traffic, engine.abilities):
            row.reasons["row"] = f"{NOT_APPLICABLE}: {why}"
        else:
            row.reasons["row"] = unmeasured(samples, system, "load")
        yield row


def _played_s(samples: Samples, level: Level, spec: LoadSpec) -> np.ndarray:
    """The length of each distinct clip that was timed, as far as it was played."""
    if level.duration_s:
        played = {call.clip: call.audio_s for call in level.visits if call.audio_s}
        return np.array(list(played.values()))
    lengths = np.array([samples.references[key].duration_s for key in level.clips])
    return lengths.clip(max=duration_of(level, spec) / 2) if level.traffic == "streams" else lengths


def _fill(row: LoadRow, level: Level, spec: LoadSpec) -> None:
    calls, duration_s = level.visits, duration_of(level, spec)
    answered = [call for call in calls if call.error is None]
    row.calls, row.errors, row.duration_s = len(calls), len(calls) - len(answered), duration_s
    row.rate_limited = sum(call.limited for call in calls)
    row.error_messages = dict(Counter(c.error for c in calls if c.error is not None).most_common(5))
    row.delay_of, timed = delays_of(level)
    row.delay_ms = spread_ms([delays for _, delays in timed])
    row.setup_ms = spread_ms([[call.setup_s] for call in calls if call.setup_s is not None])
    row.send_lateness_ms = spread_ms([call.late for call in answered])
    if level.traffic == "streams":
        row.achieved = sum(call.playing_s for call in answered) / duration_s
    else:
        row.achieved = len(answered) / max([duration_s, *(c.ended_s for c in answered)])
    row.client_limited = client_limited(level)
    verdict = judge(level, spec)
    row.meets_budget, row.stable = verdict.meets, verdict.stable
    if bounds := verdict.p95:
        row.p95_bounds_ms = 1000 * bounds.low, None if bounds.high is None else 1000 * bounds.high
    if not timed:
        row.reasons["delay_ms"] = verdict.cause if answered else "every call failed"
    if not verdict.meets:
        row.reasons["meets_budget"] = verdict.cause


def limits(samples: Samples, system: System, load: Sequence[LoadRow]) -> Iterator[LoadLimitRow]:
    spec = samples.suite.measures(system).load
    own = [row for row in load if row.system == system.name]
    for traffic in dict.fromkeys(row.traffic for row in own):
        assert spec
        sweep = [row for row in own if row.traffic == traffic]
        unmissed = takewhile(lambda row: _may_hold(row, spec.p95_ms), sweep)
        held = max((n + 1 for n, row in enumerate(unmissed) if row.meets_budget), default=0)
        best = sweep[held - 1] if held else None
        verdict = _verdict(best, sweep[held:], spec.p95_ms)
        yield LoadLimitRow(
            system=system.name,
            conditions=(best or sweep[0]).conditions,
            reasons={} if best else {"most": verdict},
            traffic=traffic,
            p95_budget_ms=spec.p95_ms,
            most=best.level if best else None,
            verdict=verdict,
        )


def _may_hold(row: LoadRow, budget_ms: float) -> bool:
    """A light level with too few calls, and nothing against it, is settled by a heavier one."""
    seen = row.delay_ms.p95
    within = seen is not None and seen <= budget_ms and not row.errors
    return within if row.meets_budget is None else row.meets_budget


def _verdict(best: LoadRow | None, heavier: Sequence[LoadRow], budget_ms: float) -> str:
    held = f"meets a p95 of {budget_ms:g} ms up to {_amount(best)}" if best else ""
    if best and best.traffic == "streams" and (best.achieved or 0) < FULL_SHARE * best.level:
        held += f" ({best.achieved:.1f} playing on average)"
    if not heavier:
        return f"{held}, the most that was tried"
    if not best and "row" in heavier[0].reasons:
        return heavier[0].reasons["row"]
    missed = next((row for row in heavier if row.meets_budget is False), heavier[0])
    parts = [held or f"no level is known to meet a p95 of {budget_ms:g} ms"]
    for row in [heavier[0]] if missed is heavier[0] else [heavier[0], missed]:
        cause = row.reasons.get("meets_budget") or row.reasons["row"]
        undecided = row.meets_budget is None
        parts.append(
            f"{_amount(row)} is undecided ({cause})" if undecided else f"at {_amount(row)}, {cause}"
        )
    return "; ".join(parts)


def _amount(row: LoadRow) -> str:
    noun = "stream" if row.traffic == "streams" else "request"
    per = "" if row.traffic == "streams" else " a second"
    return f"{row.level:g} {noun}{'s' * (row.level != 1)}{per}"
