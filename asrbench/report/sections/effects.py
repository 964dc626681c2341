"""What each key of a `matrix` changes."""

from collections.abc import Sequence
from typing import NamedTuple

from asrbench.report import numbers
from asrbench.report.blocks import Section, Table
from asrbench.report.sections import versus
from asrbench.report.sections.build import Field, build, grouped, label
from asrbench.results.headline import Effect
from asrbench.results.report import Report

UNDECIDED = "?"
#: Of more steps than this, a summary has only those with the other keys at their first values.
MOST_STEPS = 12


class Step(NamedTuple):
    """One key at another value, with its effect on each metric."""

    dataset: str
    change: str
    held: str
    effects: dict[str, Effect]


class Matrix(NamedTuple):
    """One matrix on one dataset."""

    title: str
    steps: list[Step]
    #: How many more it has.
    hidden: int

    @property
    def told(self) -> list[Effect]:
        """An effect for each of the metrics that a summary tells of."""
        known = {name: row for step in self.steps for name, row in step.effects.items()}
        return versus.told(known)


def matrices(report: Report, brief: bool) -> list[Matrix]:
    several = len({row.dataset for row in report.accuracy}) > 1
    found = []
    for (name, dataset), rows in grouped(report.effects, lambda r: (r.matrix, r.dataset)).items():
        firsts = {row.key: row.baseline_setting for row in rows}
        pairs = [*grouped(rows, lambda row: (row.baseline, row.system)).values()]
        kept = pairs
        if brief and len(pairs) > MOST_STEPS:
            kept = [p for p in pairs if all(firsts.get(k, v) == v for k, v in p[0].held.items())]
            kept = (kept or pairs)[: 2 * MOST_STEPS]
        title = f"{name}{f' on {dataset}' * several}, from {_settings(firsts)}"
        found.append(Matrix(title, [*map(_step, kept)], len(pairs) - len(kept)))
    return found


def _step(rows: Sequence[Effect]) -> Step:
    row = rows[0]
    change = _settings({row.key: row.setting})
    return Step(row.dataset, change, _settings(row.held), {own.metric: own for own in rows})


def _settings(labels: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in labels.items())


def header(row: Effect) -> str:
    name = "Time" if row.metric == "rtf" else numbers.capital(row.title)
    return f"{name} ratio" if row.change_unit == "%" else f"{name}, {row.change_unit}"


def _column(like: Effect) -> Field:
    def cell(step: Step) -> str:
        if not (row := step.effects.get(like.metric)):
            return numbers.MISSING
        value, _, interval = versus.figure(row).partition(" ")
        return f"{value}{UNDECIDED * (row.verdict == 'undecided')} {interval}".strip()

    return Field(f"{header(like)} (95%)", cell)


def _table(matrix: Matrix) -> Table:
    names = [label("Change", lambda step: step.change)]
    names += [label("With", lambda step: step.held)] * bool(matrix.steps[0].held)
    table = build(matrix.steps, names, [*map(_column, matrix.told)], title=matrix.title)
    if any(UNDECIDED in cell for row in table.rows for cell in row[len(names) :]):
        table.notes.append(f"A change with a {UNDECIDED} is undecided.")
    return table


def sentences(report: Report, matrix: Matrix) -> list[str]:
    """One for each step. A terminal has no room for a table of their intervals."""
    lines = []
    for step in matrix.steps:
        rows, held = [*step.effects.values()], f", with {step.held}" * bool(step.held)
        said = versus.said(report, rows[0].system, step.dataset, rows)
        lines.append(f"{step.change}{held}: {said}")
    return lines + [f"{matrix.hidden:,} more are in the report."] * bool(matrix.hidden)


def section(report: Report) -> Section:
    names = [
        label("Matrix", lambda row: row.matrix),
        *[label("Dataset", lambda row: row.dataset)] * (len(report.datasets) > 1),
        label("Key", lambda row: f"{row.key} from {row.baseline_setting} to {row.setting}"),
        label("With", lambda row: _settings(row.held)),
        label("Metric", lambda row: row.title),
    ]
    every = build(report.effects, names, versus.FIELDS, title="Every metric", folded=True)
    return Section(
        "effects",
        "What each key changes",
        "Each row sets one key of a matrix against its first value, on the same clips and with the "
        "other keys held still. Where a key's rows disagree, its effect depends on those others. "
        "In the chart blue is better, orange worse, grey the same, and a hollow mark undecided.",
        [*(_table(own) for own in matrices(report, brief=False) if own.told), every],
    )
