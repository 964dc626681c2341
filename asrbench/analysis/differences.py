"""Each pair of systems, on the clips that both finished."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from asrbench.analysis import rtf
from asrbench.results.report import Difference
from asrbench.results.rows import Interval
from asrbench.results.samples import Samples
from asrbench.results.stats import ratio_across_workers
from asrbench.scoring.intervals import paired_difference
from asrbench.scoring.normalize import leading_metric


def rows(samples: Samples) -> Iterator[Difference]:
    systems = samples.suite.systems
    if len(systems) < 2:
        return
    for dataset, clips in samples.clips.groupby("dataset", sort=False, observed=True):
        known = clips[clips["ref"].notna()]
        metric = leading_metric(known["ref"])
        errors, times, places = {}, {}, samples.places(known.index)
        for system in systems:
            own = samples.transcripts_of(system.name, "offline", system.beam_size)
            column = "errors" if metric == "wer" else "char_errors"
            errors[system.name] = (
                own[[column, "words", "chars"]]
                .set_axis(samples.places(own["clip"]))
                .reindex(places)
            )
            times[system.name] = log_times(rtf.calls(samples, system), clips.index)
        for a, b in combinations(errors, 2):
            yield from _error_rate(
                a, b, str(dataset), metric, errors[a], errors[b], known["speaker"].set_axis(places)
            )
            for index, band in enumerate(samples.bands):
                within = (clips["band"] == index).to_numpy()
                if found := speed_ratio(times[a][within], times[b][within]):
                    shared, workers, ratio, interval = found
                    yield Difference(
                        metric="rtf",
                        a=a,
                        b=b,
                        dataset=str(dataset),
                        band_s=band,
                        clips=shared,
                        workers=workers,
                        value=ratio,
                        interval=interval,
                        better=better(a, b, interval, even=1),
                    )


def log_times(calls: pd.DataFrame, clips: pd.Index) -> np.ndarray:
    """Log seconds, with a row for each of these clips and a column for each pass; NaN if absent."""
    table = np.full((len(clips), int(calls["repeat"].max()) + 1 if len(calls) else 0), np.nan)
    rows = clips.get_indexer(pd.Index(calls["clip"]))
    wanted = calls[rows >= 0]
    table[rows[rows >= 0], wanted["repeat"]] = np.log(wanted["seconds"].clip(lower=1e-9))
    return table


def speed_ratio(a: np.ndarray, b: np.ndarray) -> tuple[int, int, float, Interval | None] | None:
    """From two `log_times`: clips in common, passes, b's time over a's, and its interval."""
    passes = min(a.shape[1], b.shape[1])
    ratios = b[:, :passes] - a[:, :passes]
    both = ~np.isnan(ratios)
    medians = [np.median(ratios[both[:, k], k]) for k in range(passes) if both[:, k].any()]
    if not medians:
        return None
    return int(both.any(axis=1).sum()), len(medians), *ratio_across_workers(medians)


def better(a: str, b: str, interval: Interval | None, even: float) -> str | None:
    """The system with the lower figure, if the interval of b against a leaves out `even`."""
    if interval is None or interval[0] <= even <= interval[1]:
        return None
    return a if interval[0] > even else b


def _error_rate(
    a: str,
    b: str,
    dataset: str,
    metric: Literal["wer", "cer"],
    first: pd.DataFrame,
    second: pd.DataFrame,
    speakers: pd.Series,
) -> Iterator[Difference]:
    both = first["words"].notna() & second["words"].notna()
    totals = first["words" if metric == "wer" else "chars"][both]
    if not totals.sum():
        return
    value, low, high = paired_difference(
        first.iloc[:, 0][both], second.iloc[:, 0][both], totals, speakers[both]
    )
    interval = None if low is None or high is None else (low, high)
    yield Difference(
        metric=metric,
        a=a,
        b=b,
        dataset=dataset,
        clips=int(both.sum()),
        value=value,
        interval=interval,
        better=better(a, b, interval, even=0),
    )
