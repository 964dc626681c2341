"""The real-time factor in each duration band, and its drift over the run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from asrbench.analysis import figures, first_seen, paired
from asrbench.analysis.passes import completed
from asrbench.analysis.precision import precision_percent
from asrbench.results import stats
from asrbench.results.conditions import conditions
from asrbench.results.rows import EMPTY_BAND, Interval, RtfRow
from asrbench.results.samples import Samples
from asrbench.stages import UNMARKED
from asrbench.suite.model import System


def calls(samples: Samples, system: System) -> pd.DataFrame:
    """The calls behind a system's RTF."""
    spec = samples.suite.measures(system).rtf
    own = samples.calls_of(system.name, "offline", system.beam_size)
    return own[own["repeat"] < (spec.repeats if spec else 0)]


def rows(samples: Samples, system: System) -> Iterator[RtfRow]:
    if not samples.suite.measures(system).rtf:
        return
    own = calls(samples, system)
    texts = samples.transcripts_of(system.name, "offline", system.beam_size)
    new_shapes = first_seen.by_band(samples, system)
    members: dict[Any, Any] = samples.clips.groupby(["dataset", "band"], observed=True).indices
    for dataset in samples.datasets_of(system):
        in_dataset, texts_in_dataset = (f[f["dataset"] == dataset] for f in (own, texts))
        for index, band in enumerate(samples.bands):
            timed = in_dataset[in_dataset["band"] == index]
            transcripts = texts_in_dataset[texts_in_dataset["band"] == index]
            reasons: figures.Reasons = {}
            if (dataset, index) not in members:
                reasons["row"] = EMPTY_BAND
            elif timed.empty:
                reasons["row"] = figures.no_offline(samples, system, "offline")
            fields = figures.scored(transcripts, reasons)
            if len(timed):
                fields.update(_speed(samples, timed, reasons), **new_shapes.get(index, {}))
            yield RtfRow(
                system=system.name,
                dataset=dataset,
                band_s=band,
                conditions=conditions(samples, system, transcripts["clip"], of_all=True),
                failed=figures.failed(
                    samples, system, samples.clips.index[members.get((dataset, index), [])]
                ),
                reasons=reasons,
                **fields,
            )


def imprecise(samples: Samples, system: System) -> bool:
    """Whether any of a system's rows has yet to meet its precision target."""
    spec = samples.suite.measures(system).rtf
    found = (
        precision_percent(completed(own))
        for _, own in calls(samples, system).groupby(["dataset", "band"], observed=True)
    )
    return spec is not None and any(map(spec.missed_by, found))


def _total_interval(timed: pd.DataFrame, value: float) -> Interval | None:
    (rows, clips), (columns, passes) = pd.factorize(timed["clip"]), pd.factorize(timed["repeat"])
    seconds, audio_s = np.full((len(clips), len(passes)), np.nan), np.ones(len(clips))
    seconds[rows, columns], audio_s[rows] = timed["seconds"].clip(lower=1e-9), timed["audio_s"]
    own, interval = paired.total(seconds, audio_s, np.ones(len(clips)))
    return interval and (interval[0] * value / own, interval[1] * value / own)


def _speed(samples: Samples, timed: pd.DataFrame, reasons: figures.Reasons) -> dict[str, Any]:
    made, timed = len(timed), completed(timed)
    rtf, rough = timed["rtf"], timed["clip"].nunique() < stats.P95_CLIPS
    fields = {"n": made, "median": rtf.median(), "p95": rtf.quantile(0.95)}
    fields["total_rtf"] = figures.total_rtf(samples, timed)
    fields["total_rtf_interval"] = _total_interval(timed, fields["total_rtf"])
    intervals = stats.quantile_intervals(rtf, timed["clip"], [0.5, 0.95], samples.suite.seed)
    if intervals is None:
        reasons["median_interval"] = f"fewer than {stats.INTERVAL_CLIPS} distinct clips"
    fields.update(passes=timed["repeat"].nunique(), precision=precision_percent(timed))
    if fields["precision"] is None:
        reasons["precision"] = f"it takes {stats.MIN_WORKERS} passes over the same clips"
    if rough:
        reasons["p95_interval"] = f"fewer than {stats.P95_CLIPS} distinct clips cannot bound a p95"
    stages = samples.stage_s(timed)[[*samples.suite.stages, UNMARKED]]
    totals = stages.sum(min_count=1).dropna()
    return {
        **fields,
        "p95_rough": rough,
        "median_interval": intervals
        and figures.across_workers(fields["median"], intervals[0], timed),
        "p95_interval": figures.across_workers(fields["p95"], intervals[1], timed)
        if intervals and not rough
        else None,
        "stage_ms": {stage: 1000 * total / len(timed) for stage, total in totals.items()},
    }
