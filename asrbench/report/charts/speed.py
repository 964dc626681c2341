"""RTF by band, time per stage, and every call over the run."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.charts import canvas
from asrbench.report.charts.canvas import Chart, Look, Looks, Panel
from asrbench.report.sections.build import grouped
from asrbench.report.sections.speed import staged
from asrbench.results.report import Report
from asrbench.results.samples import Samples
from asrbench.stages import STAGES

_STAGE_COLOURS = dict(zip(STAGES, (canvas.COLOURS[i] for i in (5, 2, 4, 0, 1, 3)), strict=True))
_MOST_DOTS = 8000


def rtf(report: Report, looks: Looks) -> Chart:
    bands = sorted({row.band_s for row in report.rtf}, key=lambda band: band[0])
    measured = [row for row in report.rtf if row.median is not None]
    panels = []
    for dataset, rows in list(grouped(measured, lambda r: r.dataset).items())[
        : canvas.MOST_DATASETS
    ]:
        plot = canvas.axes("Clip duration", "Median RTF")
        systems = grouped(rows, lambda row: row.system)
        for n, (system, own) in enumerate(systems.items()):
            shift = 0.03 * (n - (len(systems) - 1) / 2)
            points = [(bands.index(row.band_s) + shift, row.median) for row in own]
            canvas.line(plot, looks[system], points)
            for (x, _), row in zip(points, own, strict=True):
                if row.median_interval:
                    plot.plot((x, x), row.median_interval, color=looks[system].color, lw=1)
        canvas.fit(plot.yaxis, [y for row in rows for y in row.median_interval or [row.median]])
        plot.set_xticks(range(len(bands)), map(band_label, bands))
        plot.set_xlim(-0.5, len(bands) - 0.5)
        panels.append(canvas.panel(plot, dataset))
    return Chart(panels, canvas.only(looks, measured))


def stages(report: Report) -> Chart:
    rows, names = staged(report)
    legend = {name: Look(_STAGE_COLOURS.get(name, "#aaaaaa"), "s") for name in names}
    panels = []
    groups = grouped(rows, lambda row: (row.dataset, row.band_s))
    for (dataset, band), own in list(groups.items())[: canvas.MOST_DATASETS]:
        plot = canvas.axes("Share of a call, %", "", height=56 + 22 * len(own), left=112)
        times = np.array([[row.stage_ms.get(name, 0) for name in names] for row in own])
        totals = times.sum(axis=1)
        shares = 100 * times / np.where(totals > 0, totals, 1)[:, None]
        for name, widths, ends in zip(names, shares.T, shares.cumsum(axis=1).T, strict=True):
            plot.barh(range(len(own)), widths, 0.7, ends - widths, color=legend[name].color)
            for y, (width, end) in enumerate(zip(widths, ends, strict=True)):
                if width > 3 * len(name):
                    ink = "white" if name in ("forward", "search") else "black"
                    plot.text(end - width / 2, y, name, ha="center", va="center", size=8, color=ink)
        for y, total in enumerate(totals):
            plot.text(102, y, f"{numbers.significant(total)} ms", va="center", size=9)
        plot.set_yticks(range(len(own)), [canvas.short(row.system, 19) for row in own], size=9)
        plot.set(xlim=(0, 120), ylim=(len(own) - 0.5, -0.5), xticks=[0, 25, 50, 75, 100])
        plot.grid(False)
        panels.append(canvas.panel(plot, f"{dataset}, {band_label(band)}"))
    return Chart(panels, legend)


def iterations(report: Report, samples: Samples, looks: Looks) -> Chart:
    calls = samples.calls
    calls = calls[(calls["measure"] == "offline") & (calls["seconds"] > 0)]
    systems = dict(list(calls.groupby("system", observed=True)))
    drifts = grouped(report.drift, lambda drift: drift.system)
    panels = [
        _calls(name, systems[name], look, drifts.get(name, []), _MOST_DOTS // len(systems))
        for name, look in looks.items()
        if name in systems
    ]
    return Chart(panels, {})


def _calls(system: str, calls: pd.DataFrame, look: Look, drifts: list, most: int) -> Panel:
    calls = calls.sort_values("at")
    logs = calls.assign(log=np.log(calls["seconds"]))
    same = logs.groupby(["clip", "beam_size"], observed=True)["log"]
    repeated = (same.transform("size") > 1).to_numpy()
    if repeated.any():
        y_label = "Time ÷ its clip's usual"
        values = np.exp((logs["log"] - same.transform("mean")).to_numpy())[repeated]
    else:
        y_label, values = "RTF", calls["rtf"].to_numpy()
    at, seconds = np.arange(1, len(values) + 1), np.ptp(calls["at"].to_numpy())
    span = f"{seconds / 60:,.0f} min" if seconds > 120 else f"{numbers.significant(seconds)} s"
    plot = canvas.axes(f"Calls in order, over {span}", y_label, height=170)
    shown, most = np.arange(len(at)), min(most, 1500)
    if len(at) > most:
        even = np.linspace(0, len(at) - 1, most - most // 10, dtype=int)
        shown = np.union1d(even, np.argsort(values)[::-1][: most // 10])
    plot.plot(
        at[shown],
        values[shown],
        ".",
        color=look.color,
        ms=7 if len(at) < 300 else 4,
        mew=0,
        alpha=0.5,
    )
    parts = np.array_split(np.arange(len(at)), min(max(len(at) // 10, 1), 60))
    plot.plot(*([np.median(v[part]) for part in parts] for v in (at, values)), color="#222222")
    if repeated.any():
        plot.set_ylim(min(0.8, 0.95 * values.min()), max(1.25, 1.05 * values.max()))
        plot.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    else:
        plot.set_ylim(0, 1.1 * values.max())
    if drifts:
        plot.axhspan(*plot.get_ylim(), color=canvas.COLOURS[1], alpha=0.08, lw=0)
        marks = ", ".join(f"+{drift.percent:.0f}% over the {drift.over}" for drift in drifts)
        plot.text(0.02, 0.96, f"Drift: {marks}", transform=plot.transAxes, va="top", weight="bold")
    some = f", {len(shown):,} drawn with the slowest" if len(shown) < len(at) else ""
    return canvas.panel(plot, f"{system}: {numbers.counted(len(at), 'call')}{some}")
