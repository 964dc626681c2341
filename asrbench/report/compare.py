"""A comparison of stored runs, for the terminal or as JSON."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from rich.console import Group, RenderableType

from asrbench.analysis.compare import Line, RunComparison
from asrbench.report import terminal
from asrbench.report.blocks import Alert, Column, Table
from asrbench.report.numbers import MISSING, counted, listed
from asrbench.report.portability import durations
from asrbench.results.report import Report
from asrbench.suite.quantities import show_amount

ADVISORY = (
    "Times and memory from separate runs are advisory: identical code often differs by over 5% "
    "from one run to the next. For a verdict, use `asrbench gate`."
)
_COLUMNS = [
    Column("Metric", numeric=False),
    *map(Column, "AB"),
    Column("B against A", numeric=False),
]


def as_json(comparisons: Sequence[RunComparison]) -> str:
    worded = [each.model_dump() | {"differences": _differences(each)} for each in comparisons]
    return json.dumps(worded, indent=2)


def for_terminal(
    runs: Sequence[tuple[Path, Report]], comparisons: Sequence[RunComparison]
) -> RenderableType:
    parts: list[RenderableType] = []
    for index, (letter, (folder, report)) in enumerate(zip("AB", runs, strict=True)):
        parts.append(terminal.text(f"{letter}: {folder} ({report.started}, {report.status})"))
        compared = {(comparison.a, comparison.b)[index] for comparison in comparisons}
        if others := [system.name for system in report.systems if system.name not in compared]:
            parts.append(terminal.text(f"   Not compared: {listed(others, 9)}.", "dim"))
    for comparison in comparisons:
        parts += ["", *_system(comparison)]
    if any(line.verdict == "advisory" for each in comparisons for line in each.lines):
        parts += ["", terminal.text(ADVISORY, "dim")]
    return Group(*parts)


def show_change(change: float, unit: str) -> str:
    """A change in `%`, `ms` or `points`."""
    return f"{change:+z,.1f}" + {"%": "%", "ms": " ms"}.get(unit, " pt")


def _differences(comparison: RunComparison) -> dict[str, list[str]]:
    return {
        name: [value if isinstance(value, str) else durations(value) for value in values]
        for name, values in comparison.differences.items()
    }


def _system(comparison: RunComparison) -> Iterator[RenderableType]:
    yield terminal.text(" against ".join(dict.fromkeys([comparison.b, comparison.a])), "bold")
    for name, (a, b) in _differences(comparison).items():
        yield terminal.text(Alert(f"Different {name}. A: {a}. B: {b}."))
    rows, notes = [], []
    for where, group in groupby(comparison.lines, key=lambda line: line.where):
        lines = list(group)
        rows.append([f"{where}:", "", "", ""])
        for letter, failed in zip("AB", lines[0].failed, strict=True):
            notes += [f"{where}: {letter} failed on {counted(failed, 'clip')}."] if failed else []
        for line in lines:
            values = (MISSING if v is None else show_amount(v, line.unit) for v in (line.a, line.b))
            rows.append([f"  {line.metric}", *values, _outcome(line)])
    yield terminal.table(Table(_COLUMNS, rows)) if rows else terminal.text("Nothing was measured.")
    yield from (terminal.text(Alert(note)) for note in dict.fromkeys(notes))


def _outcome(line: Line) -> str:
    if line.obstacles:
        return f"not ranked: {', '.join(line.obstacles)}"
    verdict = f"{line.verdict} is better" if line.verdict in ("A", "B") else line.verdict
    if line.change is None or line.verdict == "equal":
        return verdict
    change = show_change(line.change, line.change_unit)
    if line.clips is None:
        return f"{change}, {verdict}"
    interval = " ({:+z.1f} to {:+z.1f})".format(*line.interval) if line.interval else ""
    whose = f" of these {counted(line.speakers, 'speaker')}" if line.speakers else ""
    advice = f"; {line.to_settle}" if line.to_settle else ""
    return f"{change}{interval}, {verdict}, on {counted(line.clips, 'clip')}{whose}{advice}"
