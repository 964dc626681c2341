"""The live ranking where `turns` is measured: every system at every wait, on the same clips."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from asrbench.analysis import figures, ranking
from asrbench.analysis.budgets import place
from asrbench.analysis.evidence import Turned, comparable
from asrbench.analysis.turns import summary, turn_conditions
from asrbench.results import stats
from asrbench.results.headline import LiveChoice
from asrbench.results.rows import NOT_APPLICABLE
from asrbench.results.samples import Samples
from asrbench.results.turns import TurnRow


def entries(
    samples: Samples, dataset: str, clips: pd.DataFrame, turns: Sequence[TurnRow]
) -> list[tuple[LiveChoice, Turned]]:
    """Each configuration's row and evidence, quickest first."""
    found = []
    for own in turns:
        why = own.reasons.get("row", "")
        if own.dataset != dataset or why.startswith(NOT_APPLICABLE):
            continue
        system = samples.suite.system(own.system)
        row = LiveChoice(
            system=own.system,
            configuration=f"{own.system}, {place({'silence_ms': own.silence_ms})}",
            datasets=[dataset],
            metric=clips["leading_metric"].iloc[0],
            chunk_ms=own.chunk_ms,
            silence_ms=own.silence_ms,
            keeps_up=own.keeps_up,
            failed=own.failed,
            reasons={"row": why} if why else {},
            conditions=turn_conditions(samples, system, (), own.chunk_ms),
        )
        found.append((row, Turned(samples, system, clips, system.beam_size, own.silence_ms)))
    if measured := [entry for entry in found if not entry[0].reasons]:
        _rank(measured)
    return sorted(found, key=lambda entry: figures.nulls_last(entry[0].final_ms.median))


def _rank(entries: list[tuple[LiveChoice, Turned]]) -> None:
    shared, left_out, unranked = ranking.in_common(comparable([own for _, own in entries]))
    for row, own in entries:
        if own in unranked:
            row.reasons["row"] = unranked[own]
            continue
        keys = own.clips.index[shared]
        row.conditions = turn_conditions(own.samples, own.system, keys, row.chunk_ms)
        row.clock, row.clips_left_out = "paced", left_out
        ranking.score(row, own, shared)
        _delay(row, own, shared)
    ranking.rank_by(entries, "final_ms.median", "turn_wer", lambda row: row.final_ms.median)


def _delay(row: LiveChoice, own: Turned, shared: np.ndarray) -> None:
    spoken = [n for n in shared.tolist() if n in own.outcomes]
    if not spoken:
        row.reasons["final_ms"] = "no speech was found in these clips"
        return
    for name, value in summary(own.samples, [own.streams[n] for n in spoken], own.wait).items():
        if name in LiveChoice.model_fields:
            setattr(row, name, value)
    values = [1000 * own.outcomes[n].final_s for n in spoken]
    weights = own.clips["weight"].to_numpy()[spoken]
    if found := stats.quantile_intervals(values, spoken, [0.5], own.samples.suite.seed, weights):
        row.final_interval = found[0]
