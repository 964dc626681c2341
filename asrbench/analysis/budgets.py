"""Checking a suite's budgets against a report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

from asrbench.data.bands import band_label
from asrbench.errors import Exit
from asrbench.metrics import METRICS, SELECTORS
from asrbench.results.budget_row import BudgetRow, BudgetStatus
from asrbench.results.report import Report
from asrbench.results.rows import BatchRow, Row, StreamingRow
from asrbench.suite.budgets import Budget

_EXITS = {"unmatched": Exit.BAD_INPUT, "unmeasured": Exit.INCOMPLETE, "missed": Exit.REGRESSION}
_WORDING = {
    "chunk_ms": "{} ms chunks",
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
    return ", ".join(
        band_label(value) if key == "band_s" else _WORDING.get(key, "{}").format(value)
        for key, value in selection.items()
    )


def row_place(row: Row, table: str) -> str:
    return place({key: getattr(row, key) for key in SELECTORS[table]})


def _check(budget: Budget, report: Report) -> list[BudgetRow]:
    systems = [budget.system] if budget.system else [system.name for system in report.systems]
    rows = [row for system in systems for row in _check_system(budget, system, report)]
    if all(row.status == "skipped" for row in rows):
        return [row.model_copy(update={"status": "unmatched"}) for row in rows]
    return rows


def _check_system(budget: Budget, system: str, report: Report) -> Iterator[BudgetRow]:
    figure, table = METRICS[budget.metric], str(budget.table)

    def outcome(where: str, status: BudgetStatus, **found: Any) -> BudgetRow:
        limits = budget.model_dump(include={"metric", "max", "min"})
        return BudgetRow(
            system=system, where=where, unit=figure.unit, status=status, **limits, **found
        )

    own = [row for row in getattr(report, table) if row.system == system]
    selected = [
        row for row in own if all(getattr(row, k) == v for k, v in budget.selection.items())
    ]
    checked = False
    for row in selected:
        value, fault = attrgetter(figure.field)(row), _fault(row, figure.field)
        if value is not None or fault:
            checked = True
            met = not fault and _within(value, budget)
            where = row_place(row, table)
            yield outcome(where, "met" if met else "missed", value=value, reason=fault)
    if checked:
        return
    if system not in {info.name for info in report.systems}:
        yield outcome(place(budget.selection), "skipped", reason="the suite has no such system")
    elif _cut_short(report, system):
        yield outcome(place(budget.selection), "unmeasured", reason="the run is incomplete")
    else:
        reason = _why_absent(own, selected, table, figure.field)
        yield outcome(place(budget.selection), "skipped", reason=reason)


def _within(value: float, budget: Budget) -> bool:
    return (budget.max is None or value <= budget.max) and (
        budget.min is None or value >= budget.min
    )


def _fault(row: Row, field: str) -> str | None:
    """Why a row misses any budget on this field, whatever its figure says."""
    if isinstance(row, BatchRow) and row.out_of_memory:
        return "out of memory"
    if isinstance(row, StreamingRow):
        if row.keeps_up is False:
            return "cannot keep up with real time"
        if field.startswith("first_token") and 0 < row.paced_chunks == row.chunks_without_token:
            return "no chunk produced a token"
        if field.startswith("word_") and row.words_matched == 0:
            return "no spoken word was recognised"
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
