"""Writing a run folder's reports."""

import json
from pathlib import Path

from asrbench.atomic import write_atomically
from asrbench.data.spec import check_normalizer
from asrbench.report.document import as_markdown
from asrbench.report.tables import as_csv, tables
from asrbench.results.report import Report
from asrbench.results.samples import Samples


def write_reports(report: Report, samples: Samples, folder: Path) -> None:
    """`report.json` comes first and the page last, in case the disk fills or the user stops it."""
    write_atomically(folder / "report.json", report.model_dump_json(indent=2) + "\n")
    for name, table in tables(report).items():
        path = folder / f"{name}.csv"
        if len(table) or path.exists():
            write_atomically(path, as_csv(table))
    write_atomically(folder / "report.md", as_markdown(report))

    from asrbench.report.page import as_html  # matplotlib is slow to import

    write_atomically(folder / "report.html", as_html(report, samples))


def normalizer_in_use(folder: Path) -> str | None:
    """The normaliser that a folder's reports were last scored with, if it has any."""
    try:
        return check_normalizer(json.loads((folder / "report.json").read_bytes())["normalizer"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
