"""Writing a run folder's reports."""

from pathlib import Path
from typing import TYPE_CHECKING

from asrbench.report.tables import tables
from asrbench.results.atomic import write_atomically
from asrbench.results.report import Report

if TYPE_CHECKING:
    from asrbench.results.samples import Samples


def write_reports(report: Report, samples: "Samples", folder: Path) -> None:
    write_atomically(folder / "report.json", report.model_dump_json(indent=2) + "\n")
    for name, table in tables(report).items():
        write_atomically(folder / f"{name}.csv", table.to_csv(index=False))
