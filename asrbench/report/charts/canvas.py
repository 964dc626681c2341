"""What every chart shares: its size, colours, axes and the way it becomes SVG."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from asrbench.report.blocks import printable

#: Okabe and Ito's colours for colour-blind readers, without the yellow that white hides.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
#: Each marker, and its outline for a legend, in a 12 by 12 box. Shape never repeats with colour.
MARKERS = {
    "o": "M1 6a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
    "s": "M1 1h10v10H1z",
    "^": "M6 0l6 11H0z",
    "D": "M6 0l6 6-6 6-6-6z",
    "v": "M6 12l6-11H0z",
    "P": "M4 0h4v4h4v4H8v4H4V8H0V4h4z",
    "<": "M0 6l11-6v12z",
    "p": "M6 0l6 4.500-2.300 7H2.300L0 4.500z",
    ">": "M12 6L1 0v12z",
    "h": "M6 0l5 3v6l-5 3-5-3V3z",
}
#: Sizes are in points.
WIDTH, HEIGHT = 390, 240
#: A section draws no more datasets than this. Its table has them all.
MOST_DATASETS = 4

_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "asrbench",
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.unicode_minus": False,
    "grid.color": "#ebebeb",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.markersize": 6,
    "lines.linewidth": 1.4,
}


class Look(NamedTuple):
    color: str
    marker: str
    #: Dashed once the colours have started again.
    linestyle: str = "-"

    @property
    def outline(self) -> str:
        return MARKERS[self.marker]


Looks = dict[str, Look]


@dataclass
class Panel:
    caption: str
    svg: str


@dataclass
class Chart:
    panels: list[Panel]
    legend: Looks


def looks_of(systems: Iterable[str]) -> Looks:
    """A colour and a shape for each system, the same in every chart."""
    lines = cycle(["-"] * len(COLOURS) + ["--"] * len(COLOURS))
    return dict(zip(systems, map(Look, cycle(COLOURS), cycle(MARKERS), lines), strict=False))


def only(looks: Looks, rows: Iterable[Any]) -> Looks:
    drawn = {row.system for row in rows}
    return {system: look for system, look in looks.items() if system in drawn}


@contextmanager
def drawing() -> Iterator[None]:
    """Our settings in place of the user's. The browser, not matplotlib, finds the glyphs."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing|.*does not support .* natively")
        yield


def axes(x_label: str, y_label: str, *, height: float = HEIGHT, left: float = 58) -> Axes:
    """One plot in a figure of its own, with fixed margins: a layout engine doubles the time."""
    figure = Figure(figsize=(WIDTH / 72, height / 72), dpi=72)
    plot = figure.add_axes((left / WIDTH, 38 / height, 1 - (left + 14) / WIDTH, 1 - 46 / height))
    plot.set_xlabel(x_label)
    plot.set_ylabel(y_label)
    for axis in (plot.xaxis, plot.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(_TICK)
    return plot


_LOG = " (log scale)"
_TICK = FuncFormatter(lambda value, _: f"{value:z,.6f}".rstrip("0").rstrip("."))


def fit(axis: Axis, values: Iterable[float | None], room: float = 0.1) -> None:
    """Show `values` from zero, or on a log scale where they span over tenfold."""
    shown = np.array([value for value in values if value is not None] or [0.0])
    low, high, plot, name = shown.min(), shown.max(), axis.axes, axis.axis_name  # type: ignore[attr-defined]
    if low > 0 and high > 10 * low:
        pad = (high / low) ** room
        plot.set(**{f"{name}scale": "log", f"{name}lim": (low / pad, high * pad)})
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,)))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(_TICK)
        axis.set_label_text(axis.get_label_text().removesuffix(_LOG) + _LOG)
    else:
        low, high = min(low, 0), max(high, 0)
        span = (high - low) or 1
        plot.set(**{f"{name}lim": (low - 0.03 * span, low + (1 + room) * span)})


def steps(plot: Axes, values: Iterable[float]) -> None:
    """An x axis of settings that double, such as batch sizes, each with its tick."""
    ticks = sorted(set(values))
    plot.set_xscale("log")
    plot.set_xlim(ticks[0] / 1.25, ticks[-1] * 1.25)
    spaced, gap = ticks[:1], (ticks[-1] / ticks[0]) ** 0.09
    for tick in ticks[1:]:
        if tick >= spaced[-1] * gap:
            spaced.append(tick)
    plot.set_xticks(spaced, [f"{tick:g}" for tick in spaced])
    plot.xaxis.set_minor_locator(NullLocator())


def line(plot: Axes, look: Look, points: Sequence[tuple[float, float | None]]) -> None:
    known = [(x, y) for x, y in points if y is not None]
    if known:
        plot.plot(*zip(*known, strict=True), **look._asdict())


def short(name: str, most: int) -> str:
    """A name that fits a label. Both ends stay, since similar names differ at either."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 + most // 2 - most :]}"


def panel(plot: Axes, caption: str) -> Panel:
    out = io.StringIO()
    nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    plot.figure.savefig(out, format="svg", metadata=nothing, transparent=True)  # type: ignore[union-attr]
    svg = out.getvalue()
    return Panel(caption, svg[svg.index("<svg") :])
