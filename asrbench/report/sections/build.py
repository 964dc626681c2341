"""A table from a report's rows."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from asrbench.report import numbers
from asrbench.report.blocks import Column, Table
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
WORDS = figure("Words", "words", numbers.fixed)


def error_rates(report: Report, rows: Sequence[Any], kind: str = "") -> list[Field]:
    """WER with its interval, and CER too if the run has a script written without spaces."""
    intervals = any(getattr(row, "wer_interval", None) for row in rows)
    wer = Field(
        f"{kind}WER %{' (95%)' if intervals else ''}",
        lambda row: numbers.rate(row.wer, row.words, getattr(row, "wer_interval", None)),
        about=["wer"],
    )
    return [Field(f"{kind}CER %", cer), wer] if leads_with_cer(report) else [wer]


def cer(row: Any) -> str:
    interval = getattr(row, "cer_interval", None)
    return numbers.with_interval(row.cer, interval, lambda percent: numbers.fixed(percent, 1))


def whose(report: Report) -> list[Field]:
    """The system, and the dataset if there are several."""
    return [SYSTEM, DATASET] if len(report.datasets) > 1 else [SYSTEM]


def leads_with_cer(report: Report, dataset: str | None = None) -> bool:
    led = [row.dataset for row in report.accuracy if row.leading_metric == "cer"]
    led += [name for row in report.live_headline if row.metric == "cer" for name in row.datasets]
    return bool(led) if dataset is None else dataset in led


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
    figures = [
        field
        for field in figures
        if not field.optional or any(field.cell(row) != numbers.MISSING for row in measured)
    ]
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
