"""Long recordings: the error rate of each stretch, from start to end."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from asrbench.atomic import write_atomically
from asrbench.errors import InputError
from asrbench.report.charts import canvas
from asrbench.report.charts.canvas import Chart, Looks
from asrbench.results.samples import Samples
from asrbench.scoring import stretches

#: Each system's scored transcripts, one for each `clip`.
Systems = Mapping[str, pd.DataFrame]


def errors_along(samples: Samples, looks: Looks) -> Chart:
    """The long clips with most errors. Transcripts are offline, or streamed if there are none."""
    long = samples.transcripts[samples.transcripts["stretches"].notna()]
    systems = {}
    for system in samples.suite.systems:
        own = long[(long["system"] == system.name) & (long["beam_size"] == system.beam_size)]
        own = pd.concat([own[own["measure"] == name] for name in ("offline", "streaming")])
        if len(own):
            systems[system.name] = own.drop_duplicates("clip")
    panels = []
    for clip in _worst(systems):
        metric = str(samples.clips.at[clip, "leading_metric"])
        plot = canvas.axes(*_labels(metric))
        _draw(plot, systems, clip, metric, looks)
        panels.append(canvas.panel(plot, clip))
    return Chart(panels, {name: looks[name] for name in systems})


def save(path: Path, systems: Systems, metric: str) -> None:
    """The same as a picture of its own, in the format of its suffix."""
    clips, looks = list(_worst(systems)), canvas.looks_of(systems)
    if not clips:
        raise InputError(f"nothing to plot: no reference has {stretches.LONG} words or more")
    picture = io.BytesIO()
    with canvas.drawing():
        figure = Figure(figsize=(9, 2.8 * len(clips)), layout="constrained")
        for plot, clip in zip(figure.subplots(len(clips), squeeze=False)[:, 0], clips, strict=True):
            x_label, y_label = _labels(metric)
            plot.set(title=canvas.short(clip, 70), xlabel=x_label, ylabel=y_label)
            _draw(plot, systems, clip, metric, looks)
        figure.axes[0].legend(frameon=False)
        figure.savefig(picture, format=path.suffix[1:].lower(), dpi=110)
    write_atomically(path, picture.getvalue())


def _worst(systems: Systems) -> Iterator[str]:
    if systems:
        rows = pd.concat(stretches.worst(own, "cer") for own in systems.values())
        clips = rows.sort_values("char_errors", ascending=False)["clip"].drop_duplicates()
        yield from clips.head(canvas.MOST_DATASETS)


def _labels(metric: str) -> tuple[str, str]:
    return f"{'Words' if metric == 'wer' else 'Characters'} from the start", f"{metric.upper()} (%)"


def _draw(plot: Axes, systems: Systems, clip: str, metric: str, looks: Looks) -> None:
    for name, own in systems.items():
        for cuts in own.loc[own["clip"] == clip, "stretches"]:
            edges, rates = stretches.rates(cuts, metric)
            color, _, line = looks[name]
            label = canvas.short(name, 40).lstrip("_")
            plot.stairs(rates, edges, baseline=None, color=color, ls=line, lw=1.4, label=label)
    plot.set_ylim(bottom=0)
    plot.margins(x=0)
