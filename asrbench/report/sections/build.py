"""A table from a report's rows."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from asrbench.report import numbers
from asrbench.report.blocks import Alert, Column, Table
from asrbench.results.report import Report
from asrbench.results.rows import Row

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

ROUGH_NOTE = f"{numbers.ROUGH} Rough: under 59 distinct clips cannot bound a p95."
NO_INTERVAL_NOTE = "A figure without an interval rests on too few clips for one."


@dataclass(frozen=True)
class Field:
    """A column, and how to fill it from a row."""

    header: str
    cell: Callable[[Any], str]
    numeric: bool = True
    detail: bool = False
    #: The row's fields that it shows. Their reasons for being null become the table's notes.
    about: Sequence[str] = ()
    #: It is left out if no row has a figure for it.
    optional: bool = False


def label(header: str, cell: Callable[[Any], object], detail: bool = False) -> Field:
    return Field(header, lambda row: str(cell(row)), numeric=False, detail=detail)


def figure(header: str, name: str, show: Callable[[Any], str], **options: bool) -> Field:
    """The column for one field of a row."""
    return Field(header, lambda row: show(getattr(row, name)), about=[name], **options)


SYSTEM = label("System", lambda row: row.system)
DATASET = label("Dataset", lambda row: row.dataset)
CLIPS = figure("Clips", "clips", numbers.fixed)
WORDS = Field(
    "Words", lambda r: numbers.fixed(r.units) + " chars" * (r.leading_metric == "cer"), detail=True
)
FAILED = Field("Failed", lambda r: Alert(f"{r.failed:,}") if r.failed else "0", about=["failed"])


def error_rates(rows: Sequence[Any], kind: str = "") -> list[Field]:
    """The error rate that leads each row's clips, with its interval."""
    names = sorted({row.leading_metric.upper() for row in rows if row.error_rate is not None})
    intervals = " (95%)" if any(row.error_rate_interval for row in rows) else ""

    def column(name: str) -> Field:
        def cell(row: Any) -> str:
            if row.leading_metric.upper() != name:
                return numbers.MISSING
            return numbers.rate(row.error_rate, row.units, row.error_rate_interval)

        return Field(f"{kind}{name} %{intervals}", cell, about=["wer"], optional=True)

    return [column(name) for name in names[::-1] or ["WER"]]


def whose(report: Report) -> list[Field]:
    """The system, and the dataset if there are several."""
    return [SYSTEM, DATASET] if len({row.dataset for row in report.accuracy}) > 1 else [SYSTEM]


def why_empty(row: Any) -> str | None:
    return getattr(row, "reasons", {}).get("row")


def build(
    rows: Sequence[Any],
    labels: Sequence[Field],
    figures: Sequence[Field],
    *,
    title: str = "",
    instead: Callable[[Any], str | None] = why_empty,
    folded: bool = False,
) -> Table:
    """`labels` say which row it is. Where `instead` gives a sentence, it replaces the figures."""
    measured = [row for row in rows if not instead(row)]
    notes = _reasons(measured, figures)
    filled = [
        field
        for field in figures
        if not field.optional or any(field.cell(row) != numbers.MISSING for row in measured)
    ]
    # A row with a sentence is known by being short, so it takes two columns.
    figures = filled if len(filled) > 1 or len(measured) == len(rows) else figures
    failing = any(getattr(row, "failed", 0) for row in measured)
    if failing and not any("failed" in field.about and not field.detail for field in figures):
        figures = [*(field for field in figures if "failed" not in field.about), FAILED]
    cells = [
        [field.cell(row) for field in labels]
        + ([why] if (why := instead(row)) else [field.cell(row) for field in figures])
        for row in rows
    ]
    fields = [*labels, *figures]
    shown = [(f.header, c) for row in cells for f, c in zip(fields, row, strict=False) if f.numeric]
    shown = [(header, cell) for header, cell in shown if cell[:1].isdigit() or cell[:1] in "+-"]
    if any(h.endswith("(95%)") and "(" not in c and numbers.ROUGH not in c for h, c in shown):
        notes.insert(0, NO_INTERVAL_NOTE)
    if any(numbers.ROUGH in cell for _, cell in shown):
        notes.insert(0, ROUGH_NOTE)
    return Table(
        [Column(field.header, field.numeric, field.detail) for field in fields],
        cells,
        title,
        notes,
        [row for row in rows if isinstance(row, Row)],
        folded,
        [getattr(row, "dataset", None) or getattr(row, "datasets", [None])[0] for row in rows],
    )


def _reasons(rows: Sequence[Any], figures: Sequence[Field]) -> list[str]:
    found: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for row in rows:
        reasons = getattr(row, "reasons", {})
        for field in figures:
            for name in reasons.keys() & field.about:
                headers, systems = found.setdefault(reasons[name], ({}, {}))
                headers[re.split(r",| %| \(", field.header)[0]] = systems[row.system] = None
    everyone = len(grouped(rows, lambda row: getattr(row, "system", None)))
    return [
        numbers.listed(list(headers))
        + (f" for {numbers.listed(list(systems))}" if len(systems) < everyone else "")
        + f": {reason.rstrip('.')}."
        for reason, (headers, systems) in sorted(found.items())
    ]


def grouped(rows: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def without_repeats(rows: Sequence[T]) -> list[T]:
    """The rows, with only the first of a system's that are all empty for one reason."""
    kept: list[T] = []
    for own in grouped(rows, lambda row: getattr(row, "system")).values():  # noqa: B009
        reasons = {why_empty(row) for row in own}
        kept += own[:1] if len(reasons) == 1 and None not in reasons else own
    return kept
