"""The budgets: those that were not met, for the top of a report, and the table of all."""

from collections.abc import Iterator
from typing import NamedTuple

from asrbench.analysis.budgets import found_nothing
from asrbench.metrics import BUDGET_METRICS
from asrbench.report.blocks import Alert, Section
from asrbench.report.numbers import listed
from asrbench.report.sections.build import Field, build, grouped, label
from asrbench.results.budget_row import BudgetRow
from asrbench.results.report import Report

_TO_MEET = {
    "errors": "Read its worst clips, then try a wider beam or a larger model.",
    "time": "See which stage takes the time, then try a smaller model, beam or dtype.",
    "delay": "Try smaller chunks, less look-ahead or faster hardware.",
    "memory": "Try a smaller batch, model or dtype.",
}
_TO_HOLD = "Plan for less load on each server, or add servers."


class Unmet(NamedTuple):
    """A budget that one system did not meet."""

    text: str
    next_step: str
    #: The key of the section that shows it.
    section: str


def unmet(report: Report) -> list[Unmet]:
    rows = (row for row in report.budgets if row.status not in ("met", "skipped"))
    groups = grouped(rows, lambda row: (row.system, row.metric, row.limit_text, row.status))
    return [*(_unmet(report, own) for own in groups.values()), *_load(report)]


def _unmet(report: Report, rows: list[BudgetRow]) -> Unmet:
    row = rows[0]
    found = [*map(_figure, rows)]
    return Unmet(
        f"Budget {row.status}: {row.system}, {row.title or row.metric} {row.limit_text}: "
        f"{'; '.join(found[:3])}{f'; and {len(found) - 3:,} more' if found[3:] else ''}.",
        _next_step(report, row),
        "budgets",
    )


def _figure(row: BudgetRow) -> str:
    if row.value is None or (row.reason and row.status == "missed"):
        return f"{row.reason} ({row.where})" if row.where else f"{row.reason}"
    return f"{row.value_text} on {row.where}" + (f", but {row.reason}" if row.reason else "")


def _next_step(report: Report, row: BudgetRow) -> str:
    if row.status == "unmatched":
        return "Correct the budget, or add what it needs to `measure`."
    if row.status == "unmeasured" and report.coverage and not report.failures:
        return "Give it more time, with `--resume`."
    if row.table == "load_limits" and row.status == "unmeasured":
        return "Use `streams: auto`, or list the level that the budget needs."
    if row.table in ("load", "load_limits"):
        return _TO_HOLD
    if row.status == "unmeasured":
        return "Fix the cause, then run with `--resume`."
    return _TO_MEET[BUDGET_METRICS[row.metric].kind]


def _load(report: Report) -> Iterator[Unmet]:
    for limit in report.load_limits:
        if limit.searched and not found_nothing(limit, report):  # it misses levels on purpose
            continue
        own = (
            row for row in report.load if (row.system, row.traffic) == (limit.system, limit.traffic)
        )
        if missed := [f"{row.level:g}" for row in own if row.meets_budget is False]:
            amount = "streams at once" if limit.traffic == "streams" else "requests a second"
            text = (
                f"Load budget missed: {limit.system}, p95 <= {limit.p95_budget_ms:,g} ms, at "
                f"{listed(missed)} {amount}."
            )
            yield Unmet(text, _TO_HOLD, "load")


def section(report: Report) -> Section:
    def status(row: BudgetRow) -> str:
        text = f"{row.status}: {row.reason}" if row.reason else row.status
        return text if row.status in ("met", "skipped") else Alert(text)

    fields = [
        label("System", lambda row: row.system or "any"),
        label("Metric", lambda row: row.title or row.metric),
        Field("Measured", lambda row: row.value_text),
        Field("Limit", lambda row: row.limit_text),
        Field("Status", status, numeric=False),
        label("Where", lambda row: row.where),
    ]
    rows = sorted(report.budgets, key=lambda row: row.status in ("met", "skipped"))
    guide = "The suite's limits, each checked on every row that it selects."
    return Section("budgets", "Budgets", guide, [build(rows, fields, [])])
