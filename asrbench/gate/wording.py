"""A gate's result as plain sentences and a table, which every format shares."""

import math
from collections.abc import Iterator, Sequence

from asrbench.gate.sequential import MIN_BLOCKS
from asrbench.gate.verdict import LOAD_TIME, Check, GateResult, Scale, Sides
from asrbench.report.blocks import Alert, Column, Table
from asrbench.report.numbers import MISSING, counted, listed
from asrbench.suite.quantities import show_amount

_ORDER = ("regression", "missing", "inconclusive", "pass", "skipped")


def headline(result: GateResult) -> str:
    took = f"{counted(result.blocks, 'block')}, {result.seconds:.0f} s"
    return f"{result.name}: {result.verdict} ({took})"


def findings(result: GateResult) -> list[str]:
    """Why the verdict is not a pass, the gravest cause first."""
    kinds = _ORDER[:3] if result.verdict == "inconclusive" else _ORDER[:2]
    found = [*result.failures]
    alike: dict[tuple[str, str], list[str]] = {}
    for check in sorted(result.checks, key=lambda check: _ORDER.index(check.status)):
        if check.status in kinds:
            alike.setdefault((check.system, explain(check)), []).append(check.label)
    for (system, what), (label, *others) in alike.items():
        likewise = f" Likewise {listed(others)}." if others else ""
        found.append(f"{system}: {label} {what}{likewise}")
    if result.verdict == "inconclusive":
        found.append(_next_step(result))
    return found


def _next_step(result: GateResult) -> str:
    if result.more_s is None:
        return "A change is too close to its margin for more time to settle it. Widen the margin."
    more, limit = (_duration(s) for s in (result.more_s, 1.25 * (result.seconds + result.more_s)))
    again = f"run it with --time-limit {limit.replace(' ', '')}"
    if untried := sum(c.status == "inconclusive" and not c.blocks for c in result.checks):
        return (
            f"It needs at least {more} more, as it did not reach {counted(untried, 'figure')}: "
            f"{again}, or gate less. `measure`, `gate.chunk_ms` and `gate.batch_size` narrow it."
        )
    return f"It needs about {more} more: {again}."


def _duration(seconds: float) -> str:
    return f"{math.ceil(seconds / 60)} min" if seconds > 90 else f"{math.ceil(seconds)} s"


def explain(check: Check) -> str:
    """The rest of a sentence that begins with the metric's name."""
    if check.change is None:
        verb = "regressed" if check.status == "regression" else f"is {check.status}"
        return f"{verb}: {check.reason}."
    change = f"{_change(check)}, against {_amount(check.allowed, check.scale)} allowed."
    if check.status == "pass":
        return f"changed by {change}"
    if check.status == "regression":
        stage = "time under no stage mark" if check.stage == "unmarked" else f"{check.stage} stage"
        blame = f" The {stage} grew most, by {check.stage_ms:.3g} ms a call." if check.stage else ""
        slow = f" It stalls on {listed(check.slow_clips)}." if check.slow_clips else ""
        return f"is worse by {change}{slow}{blame}"
    if check.resolvable is None:
        why = check.reason or f"a verdict needs at least {MIN_BLOCKS} blocks"
        return f"is undecided: {why}."
    if check.reason:
        return f"is undecided, as {check.reason}: so far {change}"
    least = _amount(check.resolvable, check.scale)
    return f"is undecided: {change} The smallest regression this run could resolve is {least}."


def table(result: GateResult) -> Table:
    named = len(result.sides) > 1
    columns = [Column("System", numeric=False)] * named + [Column("Metric", numeric=False)]
    columns += map(Column, ("Baseline", "Candidate", "Worse by"))
    columns.append(Column("Allowed", detail=True))
    rows = [
        [check.system] * named
        + [check.label.replace("_ms (", " (")]
        + [
            MISSING if value is None else show_amount(value, check.unit)
            for value in (check.baseline, check.candidate)
        ]
        + [_change(check), _amount(check.allowed, check.scale), _status(check)]
        for check in (*result.checks, *(c for c in result.not_gated if c.metric == LOAD_TIME))
        if check.status != "skipped"
    ]
    measured = {check.metric for check in result.checks if check.status != "skipped"}
    skipped: dict[str, list[str]] = {}
    for check in result.checks:
        if check.status == "skipped":
            everywhere = check.metric not in measured
            name = check.metric if everywhere else check.label
            skipped.setdefault(str(check.reason), []).append(name)
    notes = [f"Skipped {listed([*dict.fromkeys(k)], 9)}: {why}." for why, k in skipped.items()]
    notes += [*_heard(result.checks), *_not_gated(result.not_gated, named), *result.notes]
    return Table([*columns, Column("Result", numeric=False)], rows, notes=notes)


def _heard(checks: Sequence[Check]) -> Iterator[str]:
    """The passes that rest on a sample, for lack of time."""
    samples: dict[tuple[int | None, int | None], list[str]] = {}
    for check in checks:
        if check.status == "pass" and check.heard != check.clips:
            samples.setdefault((check.heard, check.clips), []).append(check.label)
    for (heard, clips), labels in samples.items():
        yield f"There was time for {heard:,} of {clips:,} clips for {listed(labels)}."


def _not_gated(checks: Sequence[Check], named: bool) -> Iterator[str]:
    """Each metric that is not gated, with its worst change in any place."""
    worst: dict[str, dict[str, Check]] = {}
    for check in checks:
        if check.metric != LOAD_TIME:
            own = worst.setdefault(check.system, {})
            own[check.metric] = max(
                own.get(check.metric, check), check, key=lambda c: c.change or 0
            )
    for system, own in worst.items():
        changes = ", ".join(f"{metric} {_change(check)}" for metric, check in own.items())
        yield f"Not gated{f' for {system}' * named}, each where it got worse by most: {changes}."


def describe(sides: Sides) -> list[str]:
    lines = [f"Baseline {sides.baseline}, candidate {sides.candidate}."]
    lines += [f"Different {what}: {how}." for what, how in sides.different.items()]
    if sides.shared:
        lines.append(f"Same {listed(sides.shared, 9)}.")
    if not sides.different:
        lines.append(Alert("The two sides are identical: this compares a system with itself."))
    return lines


def conditions(result: GateResult) -> str:
    return "; ".join(f"{name}: {value}" for name, value in result.conditions.items()) + "."


def _status(check: Check) -> str:
    word = "undecided" if check.status == "inconclusive" else check.status
    return Alert(word) if word in ("regression", "missing") else word


def _number(value: float) -> str:
    return f"{value:+z.{0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2}f}"


def _suffix(scale: Scale) -> str:
    return {"%": "%", "": "", "points": " pt"}.get(scale, f" {scale}")


def _amount(value: float | None, scale: Scale) -> str:
    return MISSING if value is None else _number(value).lstrip("+") + _suffix(scale)


def _change(check: Check) -> str:
    if check.change is None:
        return MISSING
    change = _number(check.change) + _suffix(check.scale)
    if check.low is None or check.high is None or _number(check.low) == _number(check.high):
        return change
    return f"{change} ({_number(check.low)} to {_number(check.high)})"
