"""The order of a report's sections, and `report.md`."""

from dataclasses import replace

from asrbench.report import markdown
from asrbench.report.blocks import Alert, Section, Table
from asrbench.report.sections import (
    accuracy,
    batch,
    budgets,
    capacity,
    effects,
    run,
    speed,
    streaming,
    turns,
    versus,
)
from asrbench.report.sections.answer import Answer, answers
from asrbench.report.sections.quotes import quotes
from asrbench.results.report import Report

#: A longer table is cut here. Its CSV file is whole.
MOST_ROWS = 300
MOST_MARKDOWN_ROWS = 30


def details(report: Report, most_rows: int = MOST_ROWS) -> list[Section]:
    """The sections after the answer. One may have no table, and wait for its chart."""
    sections = [
        run.failures(report),
        budgets.section(report),
        effects.section(report),
        versus.section(report),
        speed.rtf(report),
        speed.stages(report),
        batch.batch(report),
        turns.turns(report),
        streaming.streaming(report),
        accuracy.beam(report),
        capacity.load(report),
        capacity.throughput(report),
        speed.iterations(report),
        streaming.timeline(),
        accuracy.accuracy(report),
        accuracy.along(),
        run.setup(report),
    ]
    return [
        replace(s, tables=[_cut(table, most_rows) for table in s.tables if table.rows])
        for s in sections
    ]


def _cut(table: Table, most: int) -> Table:
    if len(table.rows) <= most:
        return table
    note = f"These are the first {most} of {len(table.rows):,} rows. The CSV files have all."
    return replace(
        table,
        rows=table.rows[:most],
        sources=table.sources[:most],
        datasets=table.datasets[:most],
        notes=[note, *table.notes],
    )


def as_markdown(report: Report) -> str:
    """The answer, then the main tables in a fold, so that it fits a pull request."""
    unmet = [
        f"- {markdown.paragraph(Alert(own.text))} {markdown.escape(own.next_step)} "
        f"[Details](#{own.section})"
        for own in budgets.unmet(report)
    ]
    sections = {s.key: _brief(s) for s in details(report, MOST_MARKDOWN_ROWS)}
    linked = [sections.pop(key) for key in ("effects", "failures", "budgets", "load")]
    lines = [line for own in quotes(report, brief=True).values() for line in own]
    text = markdown.joined(
        f"# {markdown.escape(report.name)}",
        markdown.paragraph(f"{run.byline(report)}. report.html has the charts and every table."),
        *map(markdown.paragraph, run.alerts(report)),
        "\n".join(unmet),
        markdown.bullets(run.notes(report)),
        *map(_answer, answers(report)),
        _listing("Warnings", [run.warning(caution) for caution in report.warnings]),
        *linked,
        "<details><summary>Each measurement, and lines to quote</summary>",
        *sections.values(),
        _listing("Lines to quote", lines),
        "</details>",
    )
    return text + "\n"


def _answer(answer: Answer) -> str:
    rankings = (markdown.section(section, "###") for section in answer.rankings)
    return markdown.joined(
        f"## {markdown.escape(answer.title)}", markdown.bullets(answer.versus), *rankings
    )


def _brief(section: Section) -> str:
    tables = [table for table in section.tables if not table.folded]
    return markdown.section(replace(section, tables=tables)) if tables or section.findings else ""


def _listing(title: str, lines: list[str]) -> str:
    return f"## {title}\n\n{markdown.bullets(lines)}" if lines else ""
