"""Blocks as Rich renderables, and the summary that a run ends with."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from rich.console import Console, Group, JustifyMethod, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from asrbench.report.blocks import Alert, Column, Section, Table, printable, split_interval
from asrbench.report.numbers import counted
from asrbench.report.portability import in_a_line, overview
from asrbench.report.sections import brief, budgets, capacity, effects, run, versus
from asrbench.report.sections.answer import Answer, answers
from asrbench.report.sections.build import FAILED
from asrbench.results.report import Report

#: Of failures, notes and warnings, the summary shows this many each.
MOST = 3
MOST_BUDGETS = 10
#: From a ranking longer than this, it shows only those on the front.
LONG = 12
WIDTH = 80
#: A longer name wraps before any figure gives way.
NAME_WIDTH = 16
#: The lines that follow the summary: the report's path, and the prompt.
BELOW = 2
BLANK = Text()


def summary(report: Report, console: Console) -> RenderableType:
    """The answer and a glance at each measurement, for 80 columns. The page has the rest.

    So that the answer stays on a terminal's screen, glances give way, and then blank lines.
    """
    found, glances = answers(report), [block for block in brief.glances(report) if block.rows]
    ranked = any(answer.rankings for answer in found)
    for count in range(len(glances), -1 if ranked else 0, -1):
        whole = Group(*_lines(report, found, glances[:count]))
        if not console.is_terminal or len(console.render_lines(whole)) <= console.height - BELOW:
            return whole
    fewest = _lines(report, found, [] if ranked else glances[:1])
    return Group(*(line for line in fewest if line is not BLANK or not console.is_terminal))


def _lines(report: Report, found: list[Answer], glances: list[Table]) -> list[RenderableType]:
    lines: list[RenderableType] = [text(f"{report.name}: {run.byline(report)}", "bold")]
    lines += map(text, run.alerts(report))
    unmet = [
        Alert(f"{own.text} {own.next_step} See report.html#{own.section}.")
        for own in budgets.unmet(report)
    ]
    lines += map(text, _few(unmet, MOST_BUDGETS))
    for answer in found:
        lines += [BLANK, text(answer.title, "bold underline"), *_changes(report, answer)]
        for section in answer.rankings:
            lines += [BLANK, table(_shortened(section))]
            lines += [text(line, "cyan") for line in section.findings]
            lines += map(text, section.caveats)
    glances = [block for block in brief.essentials(report) if block.rows] + glances
    for block in glances:
        lines += [BLANK, table(replace(block, notes=[]))]
    if limits := capacity.limits(report):
        lines += [BLANK, text("Load", "bold"), *map(text, limits)]
    loads = capacity.load(report).tables
    rankings = [section.tables[0] for answer in found for section in answer.rankings]
    notes = dict.fromkeys(note for block in rankings for note in block.notes)
    lines += [BLANK, text(" ".join([*notes, _fields(rankings or [*glances, *loads])]), "dim")]
    for kind, own, style in (
        ("Note", run.notes(report), ""),
        ("Failed", brief.failures(report), "red"),
        ("Warning", [run.warning(caution) for caution in report.warnings], "yellow"),
    ):
        lines += [Text.assemble((f"{kind}: ", style), text(line)) for line in _few(own, MOST)]
    checks = Counter(row.status for row in report.budgets)
    if checks["met"]:
        skipped = f", and {checks['skipped']:,} skipped" if checks["skipped"] else ""
        lines.append(text(f"{counted(checks['met'], 'budget check')} met{skipped}."))
    return lines


def _changes(report: Report, answer: Answer) -> list[Text]:
    """Each system against the baseline and each key of a matrix, with no pair told of twice."""
    own = [m for m in effects.matrices(report, brief=True) if m.steps[0].dataset == answer.dataset]
    rows = (row for matrix in own for step in matrix.steps for row in step.effects.values())
    told = tuple({versus.opening(row.system, row.baseline) for row in rows})
    lines = [text(line) for line in answer.versus if not line.startswith(told)]
    for matrix in own:
        lines += [BLANK] * bool(lines)
        lines.append(text(f"What each key changes: {matrix.title}", "bold"))
        lines += map(text, effects.sentences(report, matrix))
    return lines


def _shortened(section: Section) -> Table:
    (block,) = section.tables
    rows = block.rows
    if len(rows) > LONG:
        fronts = (getattr(source, "pareto", None) for source in block.sources)
        rows = [row for row, on in zip(rows, fronts, strict=True) if on in ("yes", None)]
    hidden = len(block.rows) - len(rows)
    notes = [f"{hidden} more, which are not on the Pareto front, are in the report."]
    return replace(block, rows=rows, title=section.title, notes=notes if hidden else [])


def _fields(blocks: list[Table]) -> str:
    """The six fields of the first table, and the boundary of any other that has its own."""
    found = [fields for block in blocks if (fields := overview(block.sources))]
    if not found:
        return ""
    boundaries = ", then ".join(dict.fromkeys(fields["Boundary"] for fields in found))
    durations = found[0]["Durations"] + (" in the first table" if len(found) > 1 else "")
    return in_a_line(found[0] | {"Boundary": boundaries, "Durations": durations})


def _few(lines: Sequence[str], most: int) -> Sequence[str]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"{len(lines) - most:,} more are in the report."]


def text(content: str, style: str = "") -> Text:
    """Text that Rich reads no markup or emoji codes in."""
    return Text(printable(content), style="bold red" if isinstance(content, Alert) else style)


def _narrowed(block: Table) -> Table:
    """Without its detail columns and, until the names have room, intervals and last figures."""
    full = [row for row in block.rows if len(row) == len(block.columns)]
    columns, rows = list(block.columns), [list(row) for row in full]
    kept = [n for n, column in enumerate(columns) if not column.detail]

    def fits() -> bool:
        widths = Table(columns, rows).interval_widths()
        needs = [
            _width(
                columns[n],
                max(
                    (
                        len(split_interval(row[n])[0] if columns[n].numeric else row[n])
                        for row in rows
                    ),
                    default=0,
                )
                + widths[n]
                + bool(widths[n]),
            )
            for n in kept
        ]
        names = (
            need if columns[n].numeric else min(need, NAME_WIDTH)
            for n, need in zip(kept, needs, strict=True)
        )
        return sum(need + 2 for need in names) - 2 <= WIDTH

    for n in (n for n in kept if columns[n].header.endswith(" (95%)")):
        if not fits():
            columns[n] = replace(columns[n], header=columns[n].header.removesuffix(" (95%)"))
            for row in rows:
                row[n] = split_interval(row[n])[0]
    while not fits() and len(kept) > 3:
        kept.pop(-2 if columns[kept[-1]].header == FAILED.header else -1)
    return Table([columns[n] for n in kept], [[row[n] for n in kept] for row in rows])


def _width(column: Column, cells: int) -> int:
    """A column's width where space is short, in which a long header takes two lines."""
    header = len(column.header)
    return max(cells, header // 2 + 3 if header > 12 else header)


def table(whole: Table) -> RenderableType:
    """A table for 80 columns. A row with no figures becomes a line below it."""
    block = _narrowed(whole)
    kept, full, widths = range(len(block.columns)), block.rows, block.interval_widths()

    def aligned(content: str, width: int) -> Text:
        if not width:
            return text(content)
        value, interval = split_interval(content)
        return Text.assemble(text(value), " ", text(interval.rjust(width), "dim"))

    needs = {n: max((aligned(row[n], widths[n]).cell_len for row in full), default=0) for n in kept}
    crowded = sum(max(needs[n], len(block.columns[n].header)) + 2 for n in kept) - 2 > WIDTH
    grid = Grid(box=None, pad_edge=False, padding=(0, 2, 0, 0), header_style="dim")
    for index in kept:
        column = block.columns[index]
        side: JustifyMethod = "right" if column.numeric else "left"
        need = needs[index]
        # Where space is short, a long header wraps first and then a name. A figure never does.
        fixed = crowded and (index > 0 and (column.numeric or need < 12))
        width = _width(column, need) if fixed else None
        grid.add_column(text(column.header), justify=side, overflow="fold", width=width)
    for row in full:
        grid.add_row(*(aligned(row[index], widths[index]) for index in kept))
    short = [
        Text.assemble(text(" ".join(labels)), ": ", text(why))
        for *labels, why in whole.rows
        if len(labels) + 1 < len(whole.columns)
    ]
    title = [text(whole.title, "bold")] if whole.title else []
    notes = [text(note, "dim") for note in whole.notes]
    return Group(*title, *([grid] if full else []), *short, *notes)
