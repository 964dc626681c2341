"""Figures against a setting that was swept: batch size and chunk size."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from matplotlib.axes import Axes

from asrbench.report.charts import canvas
from asrbench.report.charts.canvas import Chart, Looks, Panel
from asrbench.report.numbers import capital
from asrbench.report.sections.batch import MEMORY
from asrbench.report.sections.build import grouped
from asrbench.report.sections.capacity import TRAFFIC
from asrbench.results.report import Report

Getter = Callable[[Any], float | None]


def sweep(
    rows: Sequence[Any], looks: Looks, x: tuple[str, str], y_label: str, y: Getter
) -> Axes | None:
    """A line for each system. `x` is the axis's label and the rows' field."""
    rows, setting = [row for row in rows if y(row) is not None], attrgetter(x[1])
    if not rows:
        return None
    plot = canvas.axes(x[0], y_label)
    for system, own in grouped(rows, lambda row: row.system).items():
        canvas.line(plot, looks[system], [(setting(row), y(row)) for row in own])
    canvas.steps(plot, map(setting, rows))
    canvas.fit(plot.yaxis, [*map(y, rows), 0 if y_label.endswith("%") else None])
    return plot


def batch(report: Report, looks: Looks) -> Chart:
    size = ("Batch size", "batch_size")
    panels = []
    speed = attrgetter("audio_s_per_s")
    if plot := sweep(report.batch, looks, size, "Audio s per wall s", speed):
        _mark_knees_and_ceilings(plot, report, looks)
        panels.append(canvas.panel(plot, "Throughput"))
    for metric in (m for m in MEMORY if report.batch_curves and m.name.startswith("peak")):
        if plot := sweep(report.batch, looks, size, "MiB", _in_mib(metric.name)):
            panels.append(canvas.panel(plot, capital(metric.title)))
    return Chart(panels, canvas.only(looks, filter(speed, report.batch)))


def _in_mib(name: str) -> Getter:
    return lambda row: getattr(row, name) and getattr(row, name) / 2**20


def _mark_knees_and_ceilings(plot: Axes, report: Report, looks: Looks) -> None:
    sizes = [row.batch_size for row in report.batch if row.audio_s_per_s or row.out_of_memory]
    for curve in report.batch_curves:
        colour = looks[curve.system].color
        rows = [row for row in report.batch if row.system == curve.system]
        speeds = {row.batch_size: row.audio_s_per_s for row in rows if row.audio_s_per_s}
        if not speeds:
            continue
        if curve.knee in speeds:
            plot.plot(curve.knee, speeds[curve.knee], "o", ms=14, mfc="none", mec=colour, mew=1.3)
        if full := [row.batch_size for row in rows if row.out_of_memory]:
            last = speeds[max(speeds)]
            plot.plot([max(speeds), min(full)], [last, last], ":", color=colour, lw=1)
            plot.plot(min(full), last, "x", ms=9, mew=2, color=colour)
        if curve.largest_fitting:
            sizes.append(curve.largest_fitting)
            plot.axvline(curve.largest_fitting, color=colour, ls=":", lw=1.4)
    canvas.steps(plot, sizes)


def streaming(report: Report, looks: Looks) -> Chart:
    normal = [row for row in report.streaming if row.keeps_up is not False]
    panels: list[Panel] = []
    drawn = []
    for dataset, rows in list(grouped(normal, lambda r: r.dataset).items())[: canvas.MOST_DATASETS]:
        metric = min(row.leading_metric for row in rows)
        for caption, y_label, name in (
            ("lasting word delay", "p95, ms", "word_delay_ms.p95"),
            ("first-token delay", "Median, ms", "first_token_ms.median"),
            (f"streamed {metric.upper()}", f"{metric.upper()}, %", metric),
        ):
            if plot := sweep(rows, looks, ("Chunk, ms", "chunk_ms"), y_label, attrgetter(name)):
                panels.append(canvas.panel(plot, f"{dataset}, {caption}"))
                drawn += [row for row in rows if attrgetter(name)(row) is not None]
    return Chart(panels, canvas.only(looks, drawn))


def load(report: Report, looks: Looks) -> Chart:
    panels, p95 = [], attrgetter("delay_ms.p95")
    for traffic, rows in grouped(report.load, lambda row: row.traffic).items():
        plot = sweep(rows, looks, (TRAFFIC[traffic], "level"), "p95 delay, ms", p95)
        if not plot:
            continue
        budgets = {row.p95_budget_ms for row in report.load_limits if row.traffic == traffic}
        for budget in budgets:
            plot.axhline(budget, color="#444444", ls="--", lw=1)
        canvas.fit(plot.yaxis, [*map(p95, rows), *budgets])
        canvas.steps(plot, (row.level for row in rows if row.calls))
        for row in rows:
            # A level where every call failed has no delay, and is marked at the top.
            spot = row.level, plot.get_ylim()[1] if p95(row) is None else p95(row)
            marks: dict[str, Any] = {"ms": 13, "color": looks[row.system].color, "clip_on": False}
            if row.errors:
                plot.plot(*spot, "x", mew=2, **marks)
            if row.client_limited:
                plot.plot(*spot, "o", mfc="none", **marks)
        panels.append(
            canvas.panel(plot, "Live streams" if traffic == "streams" else "File requests")
        )
    return Chart(panels, canvas.only(looks, (row for row in report.load if row.calls)))
