"""The offline ranking of each dataset: every system, at every beam size that it was timed at."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from asrbench.analysis import figures, paired, ranking
from asrbench.analysis.evidence import Offline, comparable
from asrbench.results import stats
from asrbench.results.conditions import conditions
from asrbench.results.headline import OfflineChoice
from asrbench.results.rows import EMPTY_BAND
from asrbench.results.samples import Samples
from asrbench.suite.model import System


def entries(
    samples: Samples, dataset: str, clips: pd.DataFrame
) -> list[tuple[OfflineChoice, Offline]]:
    """Each configuration's row and evidence, fastest first."""
    band = samples.suite.production_band or (0, None)
    seconds, metric = clips["duration_s"], clips["leading_metric"].iloc[0]
    clips = clips[(seconds > band[0]) & (seconds <= (band[1] or np.inf))]
    entrants = [
        Offline(samples, system, clips, beam_size)
        for system in samples.suite.systems
        if dataset in samples.datasets_of(system)
        for beam_size in _beam_sizes(samples, system)
    ]
    if not entrants:
        return []
    shared, left_out, unranked = ranking.in_common(comparable(entrants))
    found = []
    for own in entrants:
        system = own.system
        alone = sum(other.system is system for other in entrants) == 1
        keys = () if own in unranked else clips.index[shared]
        row = OfflineChoice(
            system=system.name,
            configuration=system.name if alone else f"{system.name}, beam {own.beam_size}",
            datasets=[dataset],
            metric=metric,
            band_s=band,
            failed=figures.failed(samples, system, clips.index, beam_size=own.beam_size),
            conditions=conditions(
                samples, system, keys, beam_size=own.beam_size, untimed=not own.seconds.size
            ),
        )
        if clips.empty:
            row.reasons["row"] = EMPTY_BAND
        elif not own.finished.any():
            row.reasons["row"] = figures.no_offline(samples, system, "offline")
        elif own in unranked:
            row.reasons["row"] = unranked[own]
        else:
            row.clips_left_out = left_out
            ranking.score(row, own, shared)
            _time(row, own, shared)
        found.append((row, own))
    ranking.rank_by(found, "rtf", "wer", lambda row: row.total_rtf)
    return sorted(
        found, key=lambda entry: figures.nulls_last(entry[0].total_rtf, entry[0].error_rate)
    )


def _beam_sizes(samples: Samples, system: System) -> Iterator[int]:
    wanted, engine = samples.suite.measures(system), samples.engines.get(system.name)
    if engine and not engine.abilities.offline:
        return
    sizes = {system.beam_size} if wanted.rtf or wanted.accuracy else set()
    if engine and engine.abilities.beams and wanted.beam:
        sizes |= set(wanted.beam.sizes)
    yield from sorted(sizes)


def _time(row: OfflineChoice, evidence: Offline, shared: np.ndarray) -> None:
    seconds, clips = evidence.seconds[shared], evidence.clips.iloc[shared]
    audio_s, weights = clips["duration_s"].to_numpy(), evidence.weights(shared)[shared]
    clip, worker = np.nonzero(~np.isnan(seconds))
    if not len(clip):
        row.reasons["total_rtf"] = "not measured: `measure` does not name rtf"
        return
    later = evidence.samples.sittings.slowdown(row.system, "offline", evidence.beam_size)
    if later.anchor:
        row.slowdown, row.anchor = later.factor, later.anchor
    calls = seconds[clip, worker]
    rtf = calls / audio_s[clip]
    made = evidence.calls["clip"].isin(clips.index)
    row.n, row.workers = int(made.sum()), len(set(worker.tolist()))
    row.total_rtf, row.total_rtf_interval = paired.total(seconds, audio_s, weights)
    row.rtf, row.rtf_p95 = stats.quantiles(rtf, [0.5, 0.95], weights[clip])
    row.p95_rough = not stats.bounds_p95(clip, weights[clip])
    row.call_ms = stats.spread(1000 * calls, 0, weights[clip])
    row.call_ms.p95_rough = row.p95_rough
    calls_of = pd.DataFrame({"clip": clip, "repeat": worker, "rtf": rtf, "weight": weights[clip]})
    row.rtf_interval = figures.median_interval(calls_of, evidence.samples.suite.seed)
    if row.rtf_interval is None:
        row.reasons["rtf_interval"] = f"no interval from fewer than {stats.INTERVAL_CLIPS} clips"
