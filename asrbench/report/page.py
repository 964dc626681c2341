"""`report.html`: one file, which asks the network for nothing and reads well without script."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from asrbench.analysis.versus import rows as versus_rows
from asrbench.metrics import METRICS
from asrbench.report import numbers, portability
from asrbench.report.blocks import Alert, printable, split_interval
from asrbench.report.charts import along, canvas, effects, speed, sweeps, timeline, tradeoff
from asrbench.report.charts.canvas import Chart
from asrbench.report.document import details
from asrbench.report.sections import budgets, run, versus
from asrbench.report.sections.answer import Answer, answers
from asrbench.report.sections.quotes import quotes
from asrbench.report.worst import worst_clips
from asrbench.results.report import Report
from asrbench.results.samples import Samples

_RTL = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT = re.compile(f"[{_RTL}](?:[{_RTL} ]*[{_RTL}])?")


def as_html(report: Report, samples: Samples) -> str:
    found = answers(report)
    charts = _charts(report, samples, found)
    script = files("asrbench.report").joinpath("templates/report.js").read_text("utf-8")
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
        isolated=_isolated,
        labels=list(portability.LABELS.values()),
    )
    return environment.get_template("report.html").render(
        name=report.name,
        byline=run.byline(report),
        alerts=run.alerts(report),
        suite_notes=report.notes,
        notes=run.adapter_notes(report),
        warnings=report.warnings,
        unmet=budgets.unmet(report),
        answers=found,
        baseline=report.baseline,
        sentences=_sentences(report, samples, found),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        sections=[s for s in details(report) if s.tables or s.key in charts],
        charts=charts,
        worst=worst_clips(samples),
        quotes=quotes(report),
    )


def _isolated(text: str) -> Markup:
    """Text whose right-to-left names leave the figures beside them in their order."""
    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escape(printable(text)))))


def _sentences(
    report: Report, samples: Samples, found: list[Answer]
) -> dict[str, dict[str, list[str]]]:
    """By baseline, then dataset: the sentences for each system that the reader may pick."""
    others = [system.name for system in report.systems if system.name != report.baseline]
    told = [METRICS[name] for group in versus.TOLD for name in group]
    rows = [*report.versus, *versus_rows(samples, report, others, told)]
    return {
        system.name: {
            answer.dataset: versus.sentences(report, rows, answer.dataset, system.name)
            for answer in found
        }
        for system in report.systems
    }


def _charts(report: Report, samples: Samples, found: list[Answer]) -> dict[str, Chart]:
    """The chart of each section that has something to draw, by the section's key."""
    looks = canvas.looks_of(system.name for system in report.systems)
    with canvas.drawing():
        charts = {
            **tradeoff.rankings(found, looks),
            "effects": effects.steps(report),
            "rtf": speed.rtf(report, looks),
            "stages": speed.stages(report),
            "batch": sweeps.batch(report, looks),
            "streaming": sweeps.streaming(report, looks),
            "turns": tradeoff.turns(report, looks),
            "load": sweeps.load(report, looks),
            "iterations": speed.iterations(report, samples, looks),
            "along": along.errors_along(samples, looks),
            "timeline": timeline.one_stream(report, samples, looks),
        }
    return {key: chart for key, chart in charts.items() if chart.panels}
