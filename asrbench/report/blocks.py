"""What a report is made of, before it is a terminal's, a Markdown file's or a page's.

Every string here is plain text. Each format escapes it in one place.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from asrbench.results.rows import Row

#: Control codes, and the marks that reorder the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Text on one line, with nothing in it that a terminal or a parser would act on."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def split_interval(cell: str) -> tuple[str, str]:
    """`12 (9-15)` as its two parts, so that a column's values can line up."""
    value, found, rest = cell.partition(" (")
    return value, f"({rest}" if found else ""


class Alert(str):
    """A cell or sentence that must not pass for a normal result."""


@dataclass(frozen=True)
class Column:
    header: str
    numeric: bool = True
    #: It is left out where space is short.
    detail: bool = False


@dataclass
class Table:
    """The last cell of a short row says why the row has no figures, and spans the rest."""

    columns: Sequence[Column]
    rows: list[list[str]]
    title: str = ""
    notes: list[str] = field(default_factory=list)
    #: The report's row behind each of `rows`, if they have conditions.
    sources: list[Row] = field(default_factory=list)
    #: A page shows it on request, and Markdown leaves it out.
    folded: bool = False
    #: The dataset of each of `rows`, where it has one.
    datasets: list[str | None] = field(default_factory=list)

    def interval_widths(self) -> list[int]:
        """For each numeric column, the length of the longest `(low-high)` after a value."""
        full = [row for row in self.rows if len(row) == len(self.columns)]
        return [
            max((len(split_interval(row[n])[1]) for row in full if column.numeric), default=0)
            for n, column in enumerate(self.columns)
        ]


@dataclass
class Section:
    #: The page's anchor, and the name of the section's charts.
    key: str
    title: str
    #: How to read it.
    guide: str
    tables: list[Table]
    findings: list[str] = field(default_factory=list)
    #: What limits the findings.
    caveats: list[str] = field(default_factory=list)
