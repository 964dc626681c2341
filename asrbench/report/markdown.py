"""Blocks as Markdown."""

import re
from collections.abc import Iterable

from asrbench.report.blocks import Alert, Column, Section, Table, printable
from asrbench.report.portability import LABELS, six

#: Inline syntax, and what GitHub turns into mathematics, links, mentions or emoji.
_INLINE = re.compile(r"[\\`*\[\]<|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:)|(?<=www)\.")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=>]))")


def escape(text: str) -> str:
    """Text that stays text inside a line or a table's cell."""
    escaped = _INLINE.sub(r"\\\g<0>", printable(text).strip())
    return f"**{escaped}**" if isinstance(text, Alert) else escaped


def paragraph(text: str) -> str:
    """Text that stays text at the start of a line."""
    return _BLOCK_START.sub(r"\1\\", escape(text), count=1)


def bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {paragraph(text)}" for text in texts)


def table(block: Table) -> str:
    """A table, with the six portability fields on each row that has conditions."""
    columns = list(block.columns)
    rows = [row + [""] * (len(columns) - len(row)) for row in block.rows]
    if block.sources:
        columns += [Column(label, numeric=False) for label in LABELS.values()]
        rows = [
            [*row, *six(source.conditions).values()]
            for row, source in zip(rows, block.sources, strict=True)
        ]
    lines = [
        [escape(column.header) for column in columns],
        ["--:" if column.numeric else ":--" for column in columns],
        *([escape(cell) for cell in row] for row in rows),
    ]
    return joined(
        block.title and f"### {escape(block.title)}",
        "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else "",
        bullets(block.notes),
    )


def section(block: Section) -> str:
    return joined(
        f"## {escape(block.title)}",
        bullets([*block.findings, *block.caveats]),
        paragraph(block.guide),
        *map(table, block.tables),
    )


def joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
