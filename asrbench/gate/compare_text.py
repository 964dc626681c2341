"""A comparison of stored runs, for the terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType

from asrbench.api import Results
from asrbench.gate.compare import Comparison, Line
from asrbench.report import terminal
from asrbench.report.blocks import Alert, Column, Table
from asrbench.report.numbers import MISSING, counted, listed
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


def for_terminal(runs: Sequence[Results], comparisons: Sequence[Comparison]) -> RenderableType:
    parts: list[RenderableType] = []
    for index, (letter, run) in enumerate(zip("AB", runs, strict=True)):
        report = run.report
        parts.append(terminal.text(f"{letter}: {run.folder} ({report.started}, {report.status})"))
        compared = {(comparison.a, comparison.b)[index] for comparison in comparisons}
        if others := [system.name for system in report.systems if system.name not in compared]:
            parts.append(terminal.text(f"   Not compared: {listed(others, 9)}.", "dim"))
    for comparison in comparisons:
        parts += ["", *_system(comparison)]
    if any(line.verdict == "advisory" for each in comparisons for line in each.lines):
        parts += ["", terminal.text(ADVISORY, "dim")]
    return Group(*parts)


def _system(comparison: Comparison) -> Iterator[RenderableType]:
    yield terminal.text(" against ".join(dict.fromkeys([comparison.b, comparison.a])), "bold")
    for name, (a, b) in comparison.differences.items():
        yield terminal.text(Alert(f"Different {name}. A: {a}. B: {b}."))
    rows = []
    for where, lines in groupby(comparison.lines, key=lambda line: line.where):
        rows.append([f"{where}:", "", "", ""])
        for line in lines:
            values = (MISSING if v is None else show_amount(v, line.unit) for v in (line.a, line.b))
            rows.append([f"  {line.metric}", *values, _outcome(line)])
    yield terminal.table(Table(_COLUMNS, rows)) if rows else terminal.text("Nothing was measured.")


def _outcome(line: Line) -> str:
    if line.obstacles:
        return f"not ranked: {', '.join(line.obstacles)}"
    verdict = f"{line.verdict} is better" if line.verdict in ("A", "B") else line.verdict
    if line.change is None or line.verdict == "equal":
        return verdict
    if line.clips is None:
        return f"{line.change:+z.1f}{' ms' if line.unit == 'ms' else '%'}, {verdict}"
    interval = " ({:+z.1f} to {:+z.1f})".format(*line.interval) if line.interval else ""
    return f"{line.change:+z.1f} pt{interval}, {verdict}, on {counted(line.clips, 'clip')}"
