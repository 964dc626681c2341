"""Speed against error rate, with the Pareto front; and delay against cut-offs."""

from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from asrbench.report.charts import canvas
from asrbench.report.charts.canvas import Chart, Looks
from asrbench.report.sections.answer import Answer
from asrbench.report.sections.build import grouped
from asrbench.report.sections.turns import wait
from asrbench.results.headline import Choice, OfflineChoice
from asrbench.results.report import Report
from asrbench.results.rows import Interval

#: Among more points than this, only those on the front are named, and the rest recede.
CROWD = 9
_FONT = 8.5
_FINAL = "Median speech end to final text, ms"
#: Where a label may stand, as the side of its point that it is on.
_SIDES = ((1, 1), (1, -1), (-1, 1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1))


class Point(NamedTuple):
    row: Choice
    x: float
    y: float
    x_interval: Interval | None


def rankings(found: list[Answer], looks: Looks) -> dict[str, Chart]:
    """A chart for each ranking, by its key."""
    charts = {}
    for section in (section for answer in found for section in answer.rankings):
        rows: list[Any] = section.tables[0].sources
        if isinstance(rows[0], OfflineChoice):
            speeds = [(r, r.total_rtf, r.total_rtf_interval) for r in rows]
            charts[section.key] = _draw(speeds, "Total RTF", "", looks)
        elif rows[0].silence_ms:
            speeds = [(r, r.final_ms.median, r.final_interval) for r in rows]
            charts[section.key] = _draw(speeds, _FINAL, "", looks)
        else:
            speeds = [(r, r.word_delay_p95_ms, r.word_delay_p95_interval) for r in rows]
            charts[section.key] = _draw(speeds, "p95 lasting word delay, ms", "Streamed ", looks)
    return charts


def turns(report: Report, looks: Looks) -> Chart:
    """A line for each system through its waits, and a hollow mark for its own endpointing."""
    drawn: list[Any] = [row for row in report.turns if row.final_ms.n]
    panels = []
    for dataset, rows in list(grouped(drawn, lambda r: r.dataset).items())[: canvas.MOST_DATASETS]:
        plot = canvas.axes(_FINAL, "Utterances cut off, %")
        for system, own in grouped(rows, lambda row: row.system).items():
            look, waits = looks[system], [row for row in own if row.silence_ms != "own"]
            canvas.line(plot, look, [(row.final_ms.median, row.cut_off) for row in waits])
            for row in (row for row in own if row not in waits):
                plot.plot(row.final_ms.median, row.cut_off, look.marker, c=look.color, mfc="none")
        canvas.fit(plot.xaxis, [row.final_ms.median for row in rows], room=0.25)
        canvas.fit(plot.yaxis, [0, 10, *(row.cut_off for row in rows)], room=0.15)
        # Systems share a wait's cut-offs, so one label serves them all.
        alike = grouped(
            rows, lambda r: (r.silence_ms, r.cut_off, r.silence_ms == "own" and r.system)
        )
        for (silence_ms, cut_off, _), own in alike.items():
            spot = max(row.final_ms.median for row in own), cut_off
            plot.annotate(
                wait(silence_ms), spot, (6, 4), textcoords="offset points", fontsize=_FONT
            )
        panels.append(canvas.panel(plot, dataset))
    return Chart(panels, canvas.only(looks, drawn))


def _draw(speeds: list[tuple], x_label: str, kind: str, looks: Looks) -> Chart:
    points = [
        Point(row, x, row.error_rate, interval)
        for row, x, interval in speeds
        if x is not None and row.error_rate is not None
    ]
    if not points:
        return Chart([], {})
    plot = canvas.axes(x_label, f"{kind}{points[0].row.metric.upper()}, %", left=50, height=260)
    canvas.fit(plot.xaxis, [x for p in points for x in (p.x, *(p.x_interval or ()))], room=0.15)
    canvas.fit(plot.yaxis, [0, *(y for p in points for y in p.row.error_rate_interval or [p.y])])
    front = sorted((p.x, p.y) for p in points if p.row.pareto == "yes")
    if len(front) > 1:
        plot.step(*zip(*front, strict=True), where="post", color="#444444", ls="--", lw=1)
    crowded = len(points) > CROWD
    for row, x, y, across in points:
        look, behind = looks[row.system], crowded and row.pareto != "yes"
        bar = {"color": look.color, "lw": 1, "alpha": 0.15 if behind else 0.45}
        if across:
            plot.plot(across, (y, y), **bar)  # type: ignore[arg-type]
        if row.error_rate_interval:
            plot.plot((x, x), row.error_rate_interval, **bar)  # type: ignore[arg-type]
        size, layer = (6, 3) if behind else (8.5, 4)
        plot.plot(x, y, look.marker, c=look.color, ms=size, mec="white", mew=0.6, zorder=layer)
    _label(plot, points)
    return Chart([canvas.panel(plot, "")], canvas.only(looks, (point.row for point in points)))


def _label(plot: Axes, points: list[Point]) -> None:
    """Name the points, those on the front first, wherever the name covers nothing."""
    spots = plot.transData.transform([(point.x, point.y) for point in points])
    marks = [Bbox.from_bounds(x - 4, y - 4, 8, 8) for x, y in spots]
    taken: list[Bbox] = []
    named: set[str] = set()
    for point, (x, y) in sorted(
        zip(points, spots, strict=True), key=lambda pair: pair[0].row.pareto != "yes"
    ):
        if len(points) > CROWD and point.row.pareto != "yes":
            break
        system = point.row.system
        setting = point.row.configuration.removeprefix(system).removesuffix(" chunks")
        full = canvas.short(system, 18) + setting
        # A system is named once. Its marker says whose the other settings are.
        choices = [setting.lstrip(", ")] if system in named else [full, setting.lstrip(", ")]
        for text, (across, up) in ((t, side) for t in choices if t for side in _SIDES):
            width, height = 0.56 * _FONT * len(text), _FONT + 1
            middle = x + across * (width / 2 + 5), y + up * (height / 2 + (2 if across else 5))
            box = Bbox.from_bounds(middle[0] - width / 2, middle[1] - height / 2, width, height)
            inside = plot.bbox.x0 < box.x0 and box.x1 < canvas.WIDTH and plot.bbox.y0 < box.y0
            others = [mark for mark in marks if not mark.contains(x, y)]
            if (
                inside
                and not box.count_overlaps(taken)
                and not box.padded(2).count_overlaps(others)
            ):
                taken.append(box)
                named |= {system} if text == full else set()
                plot.annotate(
                    text,
                    (point.x, point.y),
                    (5 * across, middle[1] - y),
                    textcoords="offset points",
                    ha=("right", "center", "left")[across + 1],
                    va="center",
                    fontsize=_FONT,
                    bbox={"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.5},
                )
                break
