"""The rows of the load sweep, and the most load that meets its budget."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from asrbench.analysis.figures import unmeasured
from asrbench.analysis.load import client_limited, delays_of, duration_of, judge
from asrbench.measure.load import is_searched, obstacle, recorded, reported
from asrbench.measure.load_plan import Load
from asrbench.measure.throughput_rows import cost
from asrbench.results.capacity import LoadLimitRow, LoadRow
from asrbench.results.capacity_records import Level
from asrbench.results.conditions import conditions, durations
from asrbench.results.rows import NOT_APPLICABLE
from asrbench.results.samples import Samples
from asrbench.results.stats import spread_ms
from asrbench.stages import ADAPTER_STAGES
from asrbench.suite.capacity import LoadSpec
from asrbench.suite.model import Price, System

#: A request's audio is already decoded, and its wait and its connection count.
REQUEST_BOUNDARY = "arrival-to-text"
#: A turn is timed from the end of the wait after its speech.
TURN_BOUNDARY = "turn-end-to-text"

#: A speaker who waits for a transcript is not playing. Below this share, a verdict says so.
FULL_SHARE = 0.9
#: A mean number of playing streams counts as the next whole number from this far below it.
FULL_SLACK = 0.25


def rows(samples: Samples, system: System) -> Iterator[LoadRow]:
    spec = samples.suite.measures(system).load
    if not spec:
        return
    engine = samples.engines.get(system.name)
    for level in reported(samples.log, system.name, spec):
        sample = recorded(samples.log, system.name, level)
        whole = level.traffic == "requests" or (sample and sample.whole_turns)
        chunk_ms, clips = None if whole else spec.chunk_ms, sample.clips if sample else ()
        at = conditions(samples, system, clips, chunk_ms=chunk_ms)
        if whole:
            at.boundary, at.stages = REQUEST_BOUNDARY, list(ADAPTER_STAGES)
        if sample and sample.silence_ms:
            at.boundary = TURN_BOUNDARY
        row = LoadRow(
            system=system.name,
            conditions=at,
            traffic=level.traffic,
            level=level.amount,
            chunk_ms=chunk_ms,
            searched=is_searched(spec, level.traffic),
        )
        if sample:
            row.silence_ms, row.serving = sample.silence_ms, sample.serving
        if sample and sample.out_of_memory:
            row.out_of_memory, row.meets_budget = True, False
            row.reasons["row"] = row.reasons["meets_budget"] = sample.out_of_memory
        elif sample:
            _fill(row, sample, spec)
            played = _played_s(samples, sample, spec)
            row.conditions.durations = durations(played, samples.band_edges, at.durations.sampled)
        elif why := engine and obstacle(level.traffic, engine.abilities, spec):
            row.reasons["row"] = f"{NOT_APPLICABLE}: {why}"
        else:
            row.reasons["row"] = unmeasured(samples, system, "load")
        yield row


def _played_s(samples: Samples, level: Level, spec: LoadSpec) -> np.ndarray:
    """The length of each distinct clip or turn that was timed, as far as it was played."""
    if level.duration_s:
        played = {(call.clip, call.audio_s) for call in level.visits if call.audio_s}
        return np.array([audio_s for _, audio_s in played])
    lengths = np.array([samples.references[key].duration_s for key in level.clips])
    return lengths.clip(max=duration_of(level, spec) / 2) if level.traffic == "streams" else lengths


def _fill(row: LoadRow, level: Level, spec: LoadSpec) -> None:
    calls, duration_s = level.visits, level.played_s or duration_of(level, spec)
    row.workers = level.workers
    row.peak_rss_bytes, row.peak_gpu_bytes = level.peak_rss_bytes, level.peak_gpu_bytes
    answered = [call for call in calls if call.error is None]
    row.calls, row.errors, row.duration_s = len(calls), len(calls) - len(answered), duration_s
    row.rate_limited = sum(call.limited for call in calls)
    row.error_messages = dict(Counter(c.error for c in calls if c.error is not None).most_common(5))
    row.delay_of, timed = delays_of(level)
    row.delay_ms = spread_ms([delays for _, delays in timed])
    row.setup_ms = spread_ms([[call.setup_s] for call in calls if call.setup_s is not None])
    row.send_lateness_ms = spread_ms([call.late for call in answered])
    if level.traffic == "requests":
        row.achieved = len(answered) / max([duration_s, *(c.ended_s for c in answered)])
    elif not level.silence_ms and level.played_s is None:
        row.achieved = sum(call.playing_s for call in answered) / duration_s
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
    price = system.price or Price()
    own = [row for row in load if row.system == system.name]
    for traffic in dict.fromkeys(row.traffic for row in own):
        assert spec
        sweep = [row for row in own if row.traffic == traffic]
        unmissed = takewhile(lambda row: _may_hold(row, spec.p95_ms), sweep)
        held = max((n + 1 for n, row in enumerate(unmissed) if row.meets_budget), default=0)
        best = sweep[held - 1] if held else None
        verdict = _verdict(best, sweep[held:], spec.p95_ms)
        calls = _calls(best) if best and (best.serving or price.per_machine_hour) else None
        sample = best and recorded(samples.log, system.name, Load(traffic, best.level))
        paid = _for_a_call(price, sample) if sample and traffic == "streams" else Price()
        call_hour, reasons = cost(paid, calls), {} if best else {"most": verdict}
        if best and traffic == "streams":
            if not calls:
                reasons["calls_per_machine"] = "a server needs a `per_machine_hour` price for this"
            if call_hour is None:
                reasons["cost_per_call_hour"] = "the system has no `price`"
        yield LoadLimitRow(
            system=system.name,
            conditions=(best or sweep[0]).conditions,
            reasons=reasons,
            traffic=traffic,
            p95_budget_ms=spec.p95_ms,
            most=best.level if best else None,
            missed_at=next((row.level for row in sweep if row.meets_budget is False), None),
            searched=is_searched(spec, traffic),
            calls_per_machine=calls,
            cost_per_call_hour=call_hour,
            verdict=verdict,
        )


def _for_a_call(price: Price, level: Level) -> Price:
    """Only the turns of a call are sent, where it is cut into them."""
    if not (price.per_audio_hour and level.sent_share):
        return price
    return price.model_copy(update={"per_audio_hour": price.per_audio_hour * level.sent_share})


def _calls(row: LoadRow) -> int | None:
    """The live calls that it carried. A server's callers pause for their final texts."""
    if row.traffic != "streams":
        return None
    return math.floor((row.achieved or row.level) + FULL_SLACK) or None


def _may_hold(row: LoadRow, budget_ms: float) -> bool:
    """A light level with too few calls, and nothing against it, is settled by a heavier one."""
    seen = row.delay_ms.p95
    within = seen is not None and seen <= budget_ms and not row.errors
    return within if row.meets_budget is None else row.meets_budget


def _verdict(best: LoadRow | None, heavier: Sequence[LoadRow], budget_ms: float) -> str:
    held = f"meets a p95 of {budget_ms:g} ms up to {_amount(best)}" if best else ""
    if best and best.traffic == "streams" and 0 < (best.achieved or 0) < FULL_SHARE * best.level:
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
    noun = "request" if row.traffic == "requests" else "call" if row.silence_ms else "stream"
    per = "" if row.traffic == "streams" else " a second"
    return f"{row.level:g} {noun}{'s' * (row.level != 1)}{per}"
