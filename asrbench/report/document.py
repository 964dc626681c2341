"""The order of a report's sections, and `report.md`."""

from dataclasses import replace

from asrbench.report import markdown
from asrbench.report.blocks import Section, Table
from asrbench.report.sections import accuracy, batch, capacity, run, speed, streaming
from asrbench.report.sections.answer import answer
from asrbench.report.sections.quotes import quotes
from asrbench.results.report import Report

#: A longer table is cut here. Its CSV file is whole.
MOST_ROWS = 300


def details(report: Report) -> list[Section]:
    """The sections after the answer. One may have no table, and wait for its chart."""
    sections = [
        run.failures(report),
        run.budgets(report),
        speed.rtf(report),
        speed.stages(report),
        batch.batch(report),
        streaming.streaming(report),
        accuracy.beam(report),
        capacity.load(report),
        capacity.throughput(report),
        speed.iterations(report),
        streaming.timeline(),
        accuracy.accuracy(report),
        run.setup(report),
    ]
    return [replace(s, tables=[_cut(table) for table in s.tables if table.rows]) for s in sections]


def _cut(table: Table) -> Table:
    if len(table.rows) <= MOST_ROWS:
        return table
    note = f"These are the first {MOST_ROWS} of {len(table.rows):,} rows. The CSV files have all."
    return replace(
        table,
        rows=table.rows[:MOST_ROWS],
        sources=table.sources[:MOST_ROWS],
        notes=[note, *table.notes],
    )


def as_markdown(report: Report) -> str:
    def listing(title: str, lines: list[str], level: str = "##") -> str:
        return f"{level} {title}\n\n{markdown.bullets(lines)}" if lines else ""

    def tabled(section: Section) -> str:
        """A section's guide is about its chart where it has no table."""
        if section.tables or section.findings:
            return markdown.section(section if section.tables else replace(section, guide=""))
        return ""

    lines = [listing(title, lines, "###") for title, lines in quotes(report).items()]
    text = markdown.joined(
        f"# {markdown.escape(report.name)}",
        markdown.paragraph(f"{run.byline(report)}. The charts are in report.html."),
        *map(markdown.paragraph, run.alerts(report)),
        markdown.bullets(run.notes(report)),
        *map(tabled, answer(report)),
        listing("Warnings", [run.warning(caution) for caution in report.warnings]),
        *map(tabled, details(report)),
        *(["## Lines to quote", *lines] if lines else []),
    )
    return text + "\n"
