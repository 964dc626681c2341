"""A trend over stored runs, for the terminal and as one offline page."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.ticker import MaxNLocator
from rich.console import Group, RenderableType

from asrbench.analysis.trend import Series, Trend, TrendRun
from asrbench.report import terminal
from asrbench.report.blocks import Alert, Column, Table, printable
from asrbench.report.charts import canvas
from asrbench.report.compare import show_change
from asrbench.report.numbers import MISSING, counted, listed
from asrbench.report.sections.build import grouped
from asrbench.suite.quantities import show_amount

UNPAIRED = (
    "Times marked † had nothing measured beside them, so the machine may have changed and not "
    "the system. A gate, or a second system in the suite, would tell."
)
BARS = "▁▂▃▄▅▆▇█"
#: The terminal draws this many of the latest runs, and lists this many changes at each.
LATEST, MOST = 16, 6


def for_terminal(trend: Trend) -> RenderableType:
    parts: list[RenderableType] = [terminal.text(_byline(trend), "bold")]
    parts += map(terminal.text, _marks(trend))
    for system, own in grouped(trend.series, lambda series: series.system).items():
        rows = []
        for (where, against), placed in grouped(own, lambda s: (s.where, s.against)).items():
            heading = ", ".join(filter(None, [where, against and f"against {against}"]))
            rows.append([f"{heading}:", "", "", ""])
            rows += [[f"  {s.metric}", _shown(s, 0), _bars(s), _shown(s, -1)] for s in placed]
        columns = [Column(system, False), Column("First"), Column("", False), Column("Last")]
        parts += ["", terminal.table(Table(columns, rows))]
    parts.append("")
    for heading, lines in _findings(trend):
        more = [f"{len(lines) - MOST} more are on the page."] if len(lines) > MOST + 1 else []
        parts.append(terminal.text(heading, "bold"))
        parts += [terminal.text(f"  {line}") for line in (lines[:MOST] + more if more else lines)]
    return Group(*parts, *(terminal.text(note, "dim") for note in _notes(trend)))


def as_html(trend: Trend) -> str:
    looks = canvas.looks_of(dict.fromkeys(series.system for series in trend.series))
    charts = grouped(trend.series, lambda s: (s.metric, s.where, s.against)).values()
    ordered = sorted(charts, key=lambda own: not any(series.shifts for series in own))
    with canvas.drawing():
        panels = [_panel(trend, own, looks) for own in ordered]
    environment = Environment(
        loader=PackageLoader("asrbench.report"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["printable"] = printable
    return environment.get_template("trend.html").render(
        byline=_byline(trend),
        findings=list(_findings(trend)),
        notes=_notes(trend),
        runs=[(run, _changed(run)) for run in trend.runs],
        looks=looks,
        panels=panels,
    )


def _byline(trend: Trend) -> str:
    kinds = [counted(len(own), kind) for kind, own in grouped(trend.runs, lambda r: r.kind).items()]
    days = dict.fromkeys(run.started[:10] for run in (trend.runs[0], trend.runs[-1]))
    return f"{listed(kinds)}, {' to '.join(days)}"


def _name(trend: Trend, number: int) -> str:
    folders = [Path(run.folder).name for run in trend.runs]
    distinct = folders[number] and len(set(folders)) == len(folders)
    return f"{folders[number] if distinct else trend.runs[number].folder} (no. {number + 1})"


def _changed(run: TrendRun) -> str:
    parts = [f"the {what} changed ({how})" for what, how in run.changed.items()]
    return "; ".join(parts + ["it is incomplete"] * (not run.complete))


def _marks(trend: Trend) -> list[str]:
    marked = ((number, _changed(run)) for number, run in enumerate(trend.runs))
    return [f"At {_name(trend, number)}, {text}." for number, text in marked if text]


def _findings(trend: Trend) -> Iterator[tuple[str, list[str]]]:
    """A heading for each run at which something lasting began, and what did."""
    shifts = [(shift, series) for series in trend.series for shift in series.shifts]
    for number, own in sorted(grouped(shifts, lambda pair: pair[0].run).items()):
        lines = [
            f"{s.system}, {s.metric}{f' ({s.where})' if s.where else ''}: "
            f"{show_change(shift.change, s.change_unit)}"
            f"{f' against {s.against}' if s.against else ''}, {shift.verdict}"
            + ("" if s.paired else " †")
            for shift, s in own
        ]
        also = "".join(f", where the {what} changed" for what in trend.runs[number].changed)
        heading = f"A lasting change began at {_name(trend, number)}{also}:"
        yield Alert(heading) if any(s.verdict == "worse" for s, _ in own) else heading, lines
    if not shifts:
        few = len(trend.runs) < 5
        yield "No lasting change" + (" yet: so few runs can seldom show one." if few else "."), []


def _notes(trend: Trend) -> list[str]:
    return [UNPAIRED] if any(series.shifts and not series.paired for series in trend.series) else []


def _heights(series: Series) -> list[float]:
    return [(point.change if series.against else point.value) or 0 for point in series.points]


def _shown(series: Series, place: int) -> str:
    point = series.points[place]
    if point.change is not None:
        return show_change(point.change, series.change_unit)
    return MISSING if point.value is None else show_amount(point.value, series.unit)


def _bars(series: Series) -> str:
    """On a scale of at least a quarter of the figure, so that noise looks small."""
    heights = _heights(series)[-LATEST:]
    usual = max(abs(point.value or 0) for point in series.points)
    relative = series.against and series.change_unit == "%"
    span = max(max(heights) - min(heights), (100 if relative else usual) / 4) or 1
    return "".join(BARS[round((height - min(heights)) / span * 7)] for height in heights)


def _panel(trend: Trend, own: Sequence[Series], looks: canvas.Looks) -> canvas.Panel:
    first = own[0]
    scale = 2**-20 if first.unit == "bytes" and not first.against else 1
    unit = f"change, {first.change_unit}" if first.against else first.unit.replace("bytes", "MiB")
    plot = canvas.axes("Run", unit or first.metric, height=190)
    shown = [0.0] if first.against else []
    for series in own:
        look, heights = looks[series.system], [scale * height for height in _heights(series)]
        at = {point.run: height for point, height in zip(series.points, heights, strict=True)}
        canvas.line(plot, look, [(run + 1, height) for run, height in at.items()])
        bars = [(point.run + 1, *point.interval) for point in series.points if point.interval]
        if bars:
            plot.vlines(*zip(*bars, strict=True), color=look.color, alpha=0.4)
        for shift in series.shifts:
            plot.plot(shift.run + 1, at[shift.run], "o", ms=15, mfc="none", color="#a33a00", mew=2)
        shown += heights + [end for _, *ends in bars for end in ends]
    canvas.fit(plot.yaxis, shown, room=0.25)
    for number, run in enumerate(trend.runs):
        if run.changed:
            plot.axvline(number + 0.5, color="#777777", ls=":", lw=1.2)
            words, top = ", ".join(run.changed), plot.get_xaxis_transform()
            plot.text(
                number + 0.5, 1, words, rotation=90, size=8, va="top", ha="right", transform=top
            )
    plot.set_xlim(0.5, len(trend.runs) + 0.5)
    plot.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
    against = f", against {first.against}" if first.against else ""
    where = f" ({first.where})" if first.where else ""
    return canvas.panel(plot, f"{first.metric}{where}{against}")
