"""The offline headline: each system at each beam size, in the production band."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from asrbench.analysis import figures, ranking
from asrbench.analysis.differences import log_times, speed_ratio
from asrbench.analysis.ranking import Pool
from asrbench.results import stats
from asrbench.results.conditions import conditions
from asrbench.results.headline import OfflineChoice
from asrbench.results.rows import BandEdges
from asrbench.results.samples import Samples
from asrbench.suite.model import System

#: A system's name and a beam size.
Key = tuple[str, int]


def rows(samples: Samples, band: BandEdges) -> Iterator[OfflineChoice]:
    for pool in ranking.pools(samples):
        own_band = band
        if _within(pool, band).empty and not samples.suite.production_band:
            audio = np.bincount(pool.clips["band"], pool.clips["duration_s"])
            own_band = samples.bands[audio.argmax()]
        yield from sorted(_contest(samples, pool, own_band), key=lambda r: (r.rtf is None, r.rtf))


def _within(pool: Pool, band: BandEdges) -> pd.Index:
    seconds = pool.clips["duration_s"]
    return pool.clips.index[(seconds > band[0]) & (seconds <= (band[1] or np.inf))]


def _timed(samples: Samples, system: System) -> dict[Key, pd.DataFrame]:
    """The calls at each beam size that took part in every pass, so that drift touched all alike."""
    wanted, engine = samples.suite.measures(system), samples.engines.get(system.name)
    if engine and not engine.abilities.offline:
        return {}
    passes = wanted.rtf.repeats if wanted.rtf else 0
    sizes = {system.beam_size} if wanted.rtf else set()
    if engine and engine.abilities.beams and wanted.beam and wanted.beam.repeats >= passes:
        sizes |= set(wanted.beam.sizes)
    calls = {n: samples.calls_of(system.name, "offline", n) for n in sorted(sizes)}
    return {(system.name, n): c[c["repeat"] < passes] if passes else c for n, c in calls.items()}


def _contest(samples: Samples, pool: Pool, band: BandEdges) -> list[OfflineChoice]:
    wanted = _within(pool, band)
    calls = {
        key: own[own["clip"].isin(wanted)]
        for system in pool.systems
        for key, own in _timed(samples, system).items()
    }
    shared, left_out, unranked = ranking.in_common({k: set(c["clip"]) for k, c in calls.items()})
    found, transcripts, times = {}, {}, {}
    for key, own in calls.items():
        (name, beam), system = key, samples.suite.system(key[0])
        alone = sum(other == name for other, _ in calls) == 1
        row = found[key] = OfflineChoice(
            system=name,
            configuration=name if alone else f"{name}, beam {beam}",
            datasets=pool.datasets,
            metric=pool.metric,
            band_s=band,
            conditions=conditions(
                samples, system, () if key in unranked else shared, beam_size=beam
            ),
        )
        if wanted.empty:
            row.reasons["row"] = "no clips in this band"
        elif own.empty:
            row.reasons["row"] = figures.no_offline(samples, system, "offline")
        elif key in unranked:
            row.reasons["row"] = unranked[key]
        else:
            texts = samples.transcripts_of(name, "offline", beam)
            transcripts[key] = texts.set_index("clip").loc[shared]
            times[key] = log_times(own, pd.Index(shared))
            row.clips_left_out = left_out
            ranking.score(row, transcripts[key])
            _time(row, own[own["clip"].isin(shared)] if left_out else own, samples.suite.seed)
    ranked = [found[key] for key in times]
    for row in ranked:
        row.workers = max(own.shape[1] for (name, _), own in times.items() if name == row.system)
    ranking.rank(ranked, [*transcripts.values()], [row.rtf for row in ranked], _faster(times))
    return list(found.values())


def _time(row: OfflineChoice, calls: pd.DataFrame, seed: int) -> None:
    row.n, row.p95_rough = len(calls), row.clips < stats.P95_CLIPS
    row.rtf, row.rtf_p95 = calls["rtf"].quantile([0.5, 0.95]).tolist()
    if intervals := stats.quantile_intervals(calls["rtf"], calls["clip"], [0.5], seed):
        row.rtf_interval = intervals[0]
    else:
        row.reasons["rtf_interval"] = f"no interval from fewer than {stats.INTERVAL_CLIPS} clips"


def _faster(times: dict[Key, np.ndarray]) -> ranking.Beats:
    """Two systems are compared across fresh workers.

    One system's beam sizes share its workers, so they are compared across clips.
    """
    keys = list(times)

    @cache
    def faster(first: int, second: int) -> bool:
        a, b = times[keys[first]], times[keys[second]]
        if keys[first][0] == keys[second][0]:
            ratios = b[:, 0] - a[:, 0]
            ratios = ratios[~np.isnan(ratios)]
            interval = stats.ratio_across_workers(ratios)[1] if len(ratios) else None
        else:
            interval = found[3] if (found := speed_ratio(a, b)) else None
        return interval is not None and interval[0] > 1

    return faster
