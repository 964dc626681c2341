"""The summary that a run ends with."""

from rich.console import Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from asrbench.report.blocks import Alert, Table, printable
from asrbench.results.report import Report


def summary(report: Report) -> RenderableType:
    return Text(f"{report.name}: {report.status}")


def text(content: str, style: str = "") -> Text:
    """Text that Rich reads no markup or emoji codes in."""
    return Text(printable(content), style="bold red" if isinstance(content, Alert) else style)


def table(block: Table) -> RenderableType:
    """A table without its detail columns. A row with no figures becomes a line below it."""
    kept = [index for index, column in enumerate(block.columns) if not column.detail]
    full = [row for row in block.rows if len(row) == len(block.columns)]
    grid = Grid(box=None, pad_edge=False, header_style="dim")
    for index in kept:
        column = block.columns[index]
        grid.add_column(
            text(column.header),
            justify="right" if column.numeric else "left",
            overflow="fold",
            no_wrap=column.numeric,
        )
    for row in full:
        grid.add_row(*(text(row[index]) for index in kept))
    short = [
        Text.assemble(text(" ".join(labels)), ": ", text(why))
        for *labels, why in block.rows
        if len(labels) + 1 < len(block.columns)
    ]
    title = [text(block.title, "bold")] if block.title else []
    notes = [text(note, "dim") for note in block.notes]
    return Group(*title, *([grid] if full else []), *short, *notes)
