"""What each key of a matrix changes: a panel for each metric, with a row for each step."""

from matplotlib.ticker import MaxNLocator

from asrbench.report.charts import canvas
from asrbench.report.charts.canvas import Chart, Panel
from asrbench.report.sections.effects import Matrix, header, matrices
from asrbench.results.headline import Effect
from asrbench.results.report import Report

_COLOURS = {"better": canvas.COLOURS[0], "worse": canvas.COLOURS[1]}
_LABEL = 38


def steps(report: Report) -> Chart:
    shown = matrices(report, brief=True)[: canvas.MOST_DATASETS]
    return Chart([_panel(matrix, like) for matrix in shown for like in matrix.told], {})


def _panel(matrix: Matrix, like: Effect) -> Panel:
    labels = [
        canvas.short(f"{step.change} with {step.held}" if step.held else step.change, _LABEL)
        for step in matrix.steps
    ]
    left = 12 + 5.4 * max(map(len, labels))
    plot = canvas.axes(header(like), "", height=56 + 20 * len(labels), left=left)
    none, scale = (1, 0.01) if like.change_unit == "%" else (0, 1)
    ends = [none - 0.05, none + 0.05] if none else [-1.0, 1.0]
    for place, step in enumerate(matrix.steps):
        if row := step.effects.get(like.metric):
            middle, *interval = (none + scale * x for x in (row.change, *(row.interval or ())))
            colour = _COLOURS.get(row.verdict, "#666666")
            plot.plot(interval, [place] * len(interval), c=colour)
            plot.plot(middle, place, "o", c=colour, mfc="white" if row.to_settle else colour)
            ends += [middle, *interval]
    room = 0.08 * (max(ends) - min(ends))
    plot.axvline(none, c="#999999", lw=1, zorder=1)
    plot.set(xlim=(min(ends) - room, max(ends) + room), ylim=(len(labels) - 0.5, -0.5))
    plot.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    plot.set_yticks(range(len(labels)), labels, fontsize=9)
    return canvas.panel(plot, f"{header(like)}: {matrix.title}")
