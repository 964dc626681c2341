"""Blocks as Markdown."""

import re
from collections.abc import Iterable

from asrbench.report.blocks import Alert, Section, Table, printable
from asrbench.report.portability import in_a_line, overview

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
    """A table, then its notes and the six fields of its rows."""
    columns = block.columns
    rows = [row + [""] * (len(columns) - len(row)) for row in block.rows]
    lines = [
        [escape(column.header) for column in columns],
        ["--:" if column.numeric else ":--" for column in columns],
        *([escape(cell) for cell in row] for row in rows),
    ]
    return joined(
        block.title and f"### {escape(block.title)}",
        "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else "",
        bullets(filter(None, [*block.notes, in_a_line(overview(block.sources))])),
    )


def section(block: Section, level: str = "##") -> str:
    return joined(
        f"{level} {escape(block.title)}",
        bullets([*block.findings, *block.caveats]),
        *map(table, block.tables),
    )


def joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
