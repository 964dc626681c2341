"""The summary that a run ends with."""

from rich.console import RenderableType
from rich.text import Text

from asrbench.results.report import Report


def summary(report: Report) -> RenderableType:
    return Text(f"{report.name}: {report.status}")
