"""CSV and TSV files as spreadsheets and scripts write them."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from asrbench.data.columns import plain_name
from asrbench.data.text import MAX_LINE_CHARS, Complain, raw_lines

_DELIMITERS = "\t,;|"
_TITLE_LINES = 20
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


@dataclass(frozen=True)
class Table:
    path: Path
    delimiter: str
    header: list[str]
    header_line: int

    def records(
        self, complain: Complain, *, quoted: bool = True
    ) -> Iterator[tuple[int, dict[str, str]]]:
        """The rows below the header that are not blank, each with its first line's number."""
        header = self.header
        width = max(index for index, name in enumerate(header, 1) if name)
        names = [plain_name(name) for name in header if plain_name(name)]
        for name in sorted({name for name in names if names.count(name) > 1}):
            complain(f"{self.path}:{self.header_line}: two columns are called {name!r}")
        for line, cells in self._cells(complain, quoted):
            if not any(cells) or cells == header:
                continue
            if any(cells[len(header) :]) or len(cells) < width:
                hint = f". Put quotes around a cell that holds {self.delimiter!r}"
                complain(
                    f"{self.path}:{line}: {len(cells)} cells where the header has {width}"
                    + (hint if len(cells) > width and self.delimiter in ",;" else "")
                )
            else:
                yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}

    def _cells(self, complain: Complain, quoted: bool) -> Iterator[tuple[int, list[str]]]:
        body = islice(raw_lines(self.path), self.header_line, None)
        line = self.header_line + 1
        if self.delimiter in "\t|":
            # Scripts write these with bare quotes, so one must not swallow the rows below it.
            for number, text in enumerate(body, line):
                cells = [cell.strip() for cell in text.split(self.delimiter)]
                yield number, [unquoted(cell) for cell in cells] if quoted else cells
            return
        csv.field_size_limit(MAX_LINE_CHARS)
        reader = csv.reader(body, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        while True:
            try:
                yield line, [cell.strip() for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error:
                complain(f'{self.path}:{line}: unbalanced quotes. In a quoted cell, write " as ""')
            line = self.header_line + reader.line_num + 1


def unquoted(cell: str) -> str:
    """A cell without the quoting that a spreadsheet gave it. Other quotes stay."""
    if cell[:1] == '"' and (match := _QUOTED.fullmatch(cell)):
        return match[1].replace('""', '"')
    return cell


def find_table(path: Path, score: Callable[[list[str]], int]) -> Table | None:
    """The table under the header that `score` likes best among the first lines, if any."""
    best, best_score = None, 0
    for line, text in enumerate(islice(raw_lines(path), _TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            header = [unquoted(cell.strip()).strip() for cell in text.split(delimiter)]
            if len(header) == 1 and delimiter != ",":
                continue
            if (points := score(header)) > best_score:
                if '"' in text:
                    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
                    header = [cell.strip() for cell in cells]
                best, best_score = Table(path, delimiter, header, line), points
    return best
