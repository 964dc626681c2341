"""Blocks as Rich renderables, and the summary that a run ends with."""

from dataclasses import replace

from rich.console import Group, JustifyMethod, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from asrbench.report.blocks import Alert, Table, printable, split_interval
from asrbench.report.numbers import counted
from asrbench.report.portability import overview
from asrbench.report.sections import brief, capacity, run
from asrbench.report.sections.answer import answer
from asrbench.results.report import Report

#: Of failures, missed budgets and warnings, the summary shows this many each.
MOST = 3


def summary(report: Report) -> RenderableType:
    """The answer and a glance at each measurement, for 80 columns. The page has the rest."""
    answers = answer(report)
    blocks = [
        *((s.title, s.findings, s.tables[0]) for s in answers),
        *((block.title, [], block) for block in brief.glances(report) if block.rows),
    ]
    lines: list[RenderableType] = [text(f"{report.name}: {run.byline(report)}", "bold")]
    lines += map(text, run.alerts(report))
    for title, findings, block in blocks:
        lines += [Text(), table(replace(block, title=title, notes=[]))]
        lines += [text(line, "cyan") for line in findings if not isinstance(line, Alert)]
    if limits := capacity.limits(report):
        lines += [Text(), text("Load", "bold"), *map(text, limits)]
    notes = dict.fromkeys(note for section in answers for note in section.tables[0].notes)
    sources = next((block.sources for *_, block in blocks if block.sources), [])
    fields = " ".join(f"{label}: {value}." for label, value in overview(sources).items())
    lines += [Text(), *(text(note, "dim") for note in (*notes, fields) if note)]
    lines += _few("Note", run.notes(report), "")
    lines += _few("Failed", brief.failures(report), "red")
    lines += _few("Budget", brief.budgets(report), "red", most=10)
    lines += _few("Warning", [run.warning(caution) for caution in report.warnings], "yellow")
    if met := sum(row.status == "met" for row in report.budgets):
        lines.append(text(f"{counted(met, 'budget check')} met."))
    return Group(*lines)


def _few(kind: str, lines: list[str], style: str, most: int = MOST) -> list[Text]:
    if len(lines) > most + 1:
        lines = [*lines[:most], f"{len(lines) - most:,} more are in the report."]
    return [Text.assemble((f"{kind}: ", style), text(line)) for line in lines]


def text(content: str, style: str = "") -> Text:
    """Text that Rich reads no markup or emoji codes in."""
    return Text(printable(content), style="bold red" if isinstance(content, Alert) else style)


def table(block: Table) -> RenderableType:
    """A table without its detail columns. A row with no figures becomes a line below it."""
    kept = [index for index, column in enumerate(block.columns) if not column.detail]
    full = [row for row in block.rows if len(row) == len(block.columns)]
    widths = block.interval_widths()

    def aligned(content: str, width: int) -> Text:
        if not width:
            return text(content)
        value, interval = split_interval(content)
        return Text.assemble(text(value), " ", text(interval.rjust(width), "dim"))

    grid = Grid(box=None, pad_edge=False, padding=(0, 2, 0, 0), header_style="dim")
    for index in kept:
        column = block.columns[index]
        side: JustifyMethod = "right" if column.numeric else "left"
        need = max((len(aligned(row[index], widths[index])) for row in full), default=0)
        # Where space is short, a header or a name wraps. A figure never does.
        least = need if column.numeric or (index and need < 12) else None
        grid.add_column(text(column.header), justify=side, overflow="fold", min_width=least)
    for row in full:
        grid.add_row(*(aligned(row[index], widths[index]) for index in kept))
    short = [
        Text.assemble(text(" ".join(labels)), ": ", text(why))
        for *labels, why in block.rows
        if len(labels) + 1 < len(block.columns)
    ]
    title = [text(block.title, "bold")] if block.title else []
    notes = [text(note, "dim") for note in block.notes]
    return Group(*title, *([grid] if full else []), *short, *notes)
