"""Checking a suite's budgets against a report."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from asrbench.analysis.paired import WORKER_SPREAD
from asrbench.data.bands import band_label
from asrbench.errors import Exit
from asrbench.metrics import BUDGET_METRICS, SELECTORS, Metric
from asrbench.results.budget_row import BudgetRow, BudgetStatus
from asrbench.results.capacity import LoadLimitRow, LoadRow
from asrbench.results.report import Report
from asrbench.results.rows import OUT_OF_TIME, BatchRow, Interval, Row, StreamingRow
from asrbench.results.stats import MIN_WORKERS
from asrbench.results.turns import TurnRow
from asrbench.suite.budgets import Budget
from asrbench.suite.quantities import show_amount

_EXITS = {"unmatched": Exit.BAD_INPUT, "unmeasured": Exit.INCOMPLETE, "missed": Exit.REGRESSION}
#: The measurements that fill a table, besides that of its own name.
_STEPS = {
    **dict.fromkeys(["accuracy", "slices", "rtf", "beam"], ("accuracy",)),
    "batch": ("memory",),
    "streaming": ("word_times",),
    "load_limits": ("load",),
}
_WORDING = {
    "chunk_ms": "{} ms chunks",
    "silence_ms": "{} ms wait",
    "batch_size": "batch {}",
    "beam_size": "beam {}",
    "workers": "workers: {}",
    "level": "level {:g}",
}


def check_budgets(budgets: Sequence[Budget], report: Report) -> list[BudgetRow]:
    """One row for each figure that a budget limits, and one for each budget that limits none."""
    return [row for budget in budgets for row in _check(budget, report)]


def exit_code(rows: Iterable[BudgetRow]) -> Exit:
    statuses = {row.status for row in rows}
    return next((code for status, code in _EXITS.items() if status in statuses), Exit.OK)


def place(selection: Mapping[str, Any]) -> str:
    """A row's selectors in words, such as `calls, 0-3 s`."""
    return ", ".join(_in_words(key, value) for key, value in selection.items())


def _in_words(key: str, value: Any) -> str:
    if (key, value) == ("silence_ms", "own"):
        return "own endpointing"
    return band_label(value) if key == "band_s" else _WORDING.get(key, "{}").format(value)


def row_place(row: Row, table: str) -> str:
    return place({key: getattr(row, key) for key in SELECTORS[table]})


def _check(budget: Budget, report: Report) -> list[BudgetRow]:
    systems = [budget.system] if budget.system else [system.name for system in report.systems]
    rows = [row for system in systems for row in check_system(budget, system, report)]
    if all(row.status == "skipped" for row in rows):
        return [row.model_copy(update={"status": "unmatched"}) for row in rows]
    return rows


def check_system(budget: Budget, system: str, report: Report) -> Iterator[BudgetRow]:
    metric, table = BUDGET_METRICS[budget.metric], str(budget.table)

    def outcome(
        where: str, status: BudgetStatus, row: Row | None = None, **found: Any
    ) -> BudgetRow:
        return BudgetRow(
            system=system,
            metric=metric.name,
            title=metric.title_for(getattr(row, "leading_metric", "wer")),
            table=table,
            where=where,
            dataset=getattr(row, "dataset", None),
            unit=metric.unit,
            max=budget.max,
            min=budget.min,
            status=status,
            **found,
        )

    own = [row for row in getattr(report, table) if row.system == system]
    selected = [
        row for row in own if all(getattr(row, k) == v for k, v in budget.selection.items())
    ]
    if table == "load" and "level" not in budget.selection:
        selected = [row for row in selected if _was_found(row, report)]
    checked, name = False, metric.field.partition(".")[0]
    for row in selected:
        if isinstance(row, LoadLimitRow):
            if bounds := _bounds(row, metric, report):
                checked = True
                judged, why = _by_bounds(bounds, budget, row)
                yield outcome(row_place(row, table), judged, value=metric.of(row), reason=why)
            continue
        value, fault = metric.of(row), _fault(row, metric.field)
        unreached = value is None and OUT_OF_TIME in map(row.reasons.get, ("row", name))
        if value is not None or fault or row.failed or unreached:
            checked = True
            missed = fault or (value is not None and not _within(value, budget))
            interval, doubt = None, OUT_OF_TIME if unreached and not fault else None
            if value is not None and not fault and _is_estimate(row, budget, report):
                interval = _interval(row, metric)
                missed, doubt = _by_interval(interval, budget)
            doubt = None if missed else doubt or _doubt(row, budget, report)
            status: BudgetStatus = "missed" if missed else "unmeasured" if doubt else "met"
            where = row_place(row, table)
            if metric.from_word_times and getattr(row, "machine_aligned", False):
                where += ", machine-aligned"
            if sampled := row.conditions.durations.sampled:
                where += " (from {:,} of {:,} clips)".format(*sampled)
            yield outcome(where, status, row, value=value, interval=interval, reason=fault or doubt)
    if checked:
        return
    if system not in {info.name for info in report.systems}:
        yield outcome(place(budget.selection), "skipped", reason="the suite has no such system")
    elif _cut_short(report, system):
        yield outcome(place(budget.selection), "unmeasured", reason="the run is incomplete")
    elif _unfinished(report, system) & {table, *_STEPS.get(table, ())}:
        yield outcome(place(budget.selection), "unmeasured", reason=OUT_OF_TIME)
    else:
        reason = _why_absent(own, selected, table, metric.field.replace("error_rate", "wer"))
        yield outcome(place(budget.selection), "skipped", reason=reason)


def _within(value: float, budget: Budget) -> bool:
    return (budget.max is None or value <= budget.max) and (
        budget.min is None or value >= budget.min
    )


def _was_found(row: LoadRow, report: Report) -> bool:
    """A search for the most that a system holds misses heavier levels on purpose."""
    sweep = row.system, row.traffic
    own = (limit for limit in report.load_limits if (limit.system, limit.traffic) == sweep)
    if not row.searched or not (limit := next(own, None)):
        return True
    return row.level == limit.most or found_nothing(limit, report)


def found_nothing(search: LoadLimitRow, report: Report) -> bool:
    """Whether it ended with no level that holds, and not for want of time to try lighter ones."""
    cut = "load" in _unfinished(report, search.system) and search.missed_at != 1
    return not search.most and not cut


def _bounds(row: LoadLimitRow, metric: Metric, report: Report) -> Interval | None:
    """A machine holds as much as was met, and may hold all that is short of what was missed."""
    value, ceiling = metric.of(row), (row.missed_at or math.inf) - 1
    of_calls = metric.better == "higher"
    if row.most and value is not None:
        room = ceiling / row.most
        # Without a machine to share, a call costs the same however many there are.
        least = value / room if row.calls_per_machine else value
        return (value, value * room) if of_calls else (least, value)
    levels = (own for own in report.load if (own.system, own.traffic) == (row.system, "streams"))
    played = any(own.calls or own.out_of_memory for own in levels)
    if row.most or row.traffic != "streams" or not played:
        return None
    return (0, ceiling) if of_calls else (0 if ceiling else math.inf, math.inf)


def _by_bounds(
    bounds: Interval, budget: Budget, row: LoadLimitRow
) -> tuple[BudgetStatus, str | None]:
    if _is_outside(bounds, budget):
        return "missed", None if row.most else row.verdict
    if all(_within(end, budget) for end in bounds):
        return "met", None
    return "unmeasured", f"the levels that were played do not decide ({row.verdict})"


def _is_outside(interval: Interval, budget: Budget) -> bool:
    low, high = interval
    return (budget.max is not None and low > budget.max) or (
        budget.min is not None and high < budget.min
    )


def _unfinished(report: Report, system: str) -> set[str]:
    return {row.measurement for row in report.coverage if row.system in (None, system)}


def _is_estimate(row: Row, budget: Budget, report: Report) -> bool:
    """Whether the time limit left out samples that belong in this figure."""
    metric, steps = BUDGET_METRICS[budget.metric], _unfinished(report, row.system)
    if budget.table == "batch":
        own = any(
            left.measurement == "batch" and left.system == row.system for left in report.coverage
        )
        return own and metric.kind == "time"
    if budget.table == "throughput":
        return "throughput" in steps and row.conditions.durations.sampled is not None
    if metric.source in ("first_token", "endpoint"):  # which no replayed stream adds to
        return "paced" in steps or (metric.from_word_times and "word_times" in steps)
    if budget.table in ("streaming", "turns"):
        return budget.table in steps or (metric.from_word_times and "word_times" in steps)
    if "accuracy" not in _STEPS.get(str(budget.table), ()):
        return False
    in_part = bool({"accuracy", "beam"} & steps and row.conditions.durations.sampled)
    return in_part or (metric.kind == "time" and "rtf" in steps)


def _interval(row: Row, metric: Metric) -> Interval | None:
    found = metric.interval_of(row)
    if found and metric.kind == "time" and getattr(row, "passes", 1) < MIN_WORKERS:
        return found[0] / WORKER_SPREAD["time"], found[1] * WORKER_SPREAD["time"]
    return found


def _by_interval(interval: Interval | None, budget: Budget) -> tuple[bool, str | None]:
    """Whether an estimate misses its budget and, if it neither does that nor meets it, why."""
    if interval is None:
        return False, "the time limit left too few samples for an interval"
    if _is_outside(interval, budget):
        return True, None
    if all(_within(end, budget) for end in interval):
        return False, None
    ends = " to ".join(show_amount(end, BUDGET_METRICS[budget.metric].unit) for end in interval)
    return False, f"its interval at the time limit, {ends}, does not decide"


def _fault(row: Row, field: str) -> str | None:
    """Why a row misses any budget on this field, whatever its figure says."""
    if isinstance(row, BatchRow | LoadRow) and row.out_of_memory:
        return "out of memory"
    if isinstance(row, LoadRow) and row.errors:
        return f"{row.errors:,} of {row.calls:,} calls failed"
    if isinstance(row, LoadRow) and row.stable is False:
        return "its queue grows"
    if isinstance(row, StreamingRow | TurnRow) and row.keeps_up is False:
        return "cannot keep up with real time"
    if isinstance(row, StreamingRow):
        if field.startswith("first_token") and 0 < row.paced_chunks == row.chunks_without_token:
            return "no chunk produced a token"
        if field.startswith("word_") and row.words_matched == 0:
            return "no spoken word was recognised"
    return None


def _doubt(row: Row, budget: Budget, report: Report) -> str | None:
    """Why a figure within its limit does not show that the budget is met."""
    if row.failed:
        return f"it failed on {row.failed:,} of the clips"
    if report.stopped_early:
        return "the run stopped early"
    if isinstance(row, StreamingRow) and row.keeps_up is None and "keeps_up" in row.reasons:
        return row.reasons["keeps_up"] if BUDGET_METRICS[budget.metric].kind == "delay" else None
    if isinstance(row, TurnRow) and row.endpoints_missed and budget.metric.startswith("final"):
        return f"{row.endpoints_missed:,} utterances outlasted `turns.max_wait_s`; raise it"
    if isinstance(row, LoadRow):
        high = row.p95_bounds_ms and row.p95_bounds_ms[1]
        bounded = not budget.metric.endswith(".p95") or (high is not None and _within(high, budget))
        if not (row.stable and bounded):
            return "there were too few calls to tell; raise `load.duration_s`"
    return None


def _cut_short(report: Report, system: str) -> bool:
    failed = {failure.system for failure in report.failures}
    return report.status == "incomplete" and (system in failed or not failed)


def _why_absent(own: list[Row], selected: list[Row], table: str, field: str) -> str:
    if not own:
        return f"the suite's `measure` gives this system no {table} rows"
    if not selected:
        return f"no such row; there are {'; '.join(row_place(row, table) for row in own)}"
    reasons = selected[0].reasons
    return reasons.get(field.partition(".")[0]) or reasons.get("row") or "not measured"
