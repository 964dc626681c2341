"""`report.html`: one file with no script, which asks the network for nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from asrbench.report import numbers, portability
from asrbench.report.blocks import Alert, printable, split_interval
from asrbench.report.charts import canvas, speed, sweeps, timeline, tradeoff
from asrbench.report.charts.canvas import Chart
from asrbench.report.document import details
from asrbench.report.sections import run
from asrbench.report.sections.answer import answer
from asrbench.report.sections.quotes import quotes
from asrbench.report.worst import worst_clips
from asrbench.results.report import Report
from asrbench.results.samples import Samples


def as_html(report: Report, samples: Samples) -> str:
    charts = _charts(report, samples)
    environment = Environment(
        loader=PackageLoader("asrbench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.tests["alert"] = lambda text: isinstance(text, Alert)
    environment.filters.update(
        six=portability.six, overview=portability.overview, counted=numbers.counted
    )
    environment.globals.update(
        split_interval=split_interval,
        split_figures=_split_figures,
        labels=list(portability.LABELS.values()),
    )
    return environment.get_template("report.html").render(
        name=report.name,
        byline=run.byline(report),
        alerts=run.alerts(report),
        suite_notes=report.notes,
        notes=run.adapter_notes(report),
        warnings=report.warnings,
        answers=answer(report),
        sections=[s for s in details(report) if s.tables or s.key in charts],
        charts=charts,
        worst=worst_clips(samples),
        quotes=quotes(report),
    )


def _split_figures(verdict: str) -> tuple[str, str]:
    """A verdict's claim, and the figures in brackets at its end."""
    claim, _, figures = verdict.rpartition(" (")
    return (claim, f"({figures[:-1]}") if claim and verdict.endswith(").") else (verdict, "")


def _charts(report: Report, samples: Samples) -> dict[str, Chart]:
    """The chart of each section that has something to draw, by the section's key."""
    looks = canvas.looks_of(system.name for system in report.systems)
    with canvas.drawing():
        charts = {
            **tradeoff.answers(report, looks),
            "rtf": speed.rtf(report, looks),
            "stages": speed.stages(report),
            "batch": sweeps.batch(report, looks),
            "streaming": sweeps.streaming(report, looks),
            "load": sweeps.load(report, looks),
            "iterations": speed.iterations(report, samples, looks),
            "timeline": timeline.one_stream(report, samples, looks),
        }
    return {key: chart for key, chart in charts.items() if chart.panels}
