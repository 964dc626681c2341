"""The live ranking of each dataset: every system at every chunk size, on the same clock."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from asrbench.analysis import figures, ranking
from asrbench.analysis.evidence import Streamed, comparable
from asrbench.data.languages import primary_language
from asrbench.results import stats
from asrbench.results.conditions import conditions
from asrbench.results.headline import LiveChoice
from asrbench.results.records import Clock, Reference
from asrbench.results.rows import Spread, StreamingRow
from asrbench.results.samples import Samples


def why_no_word_times(references: Iterable[Reference]) -> str:
    if any(own.text and primary_language(own.language) == "en" for own in references):
        return "these clips have no word times: the run ended before aligning them, or could not"
    return "these clips have no word times, and only transcribed English speech is aligned"


def entries(
    samples: Samples, dataset: str, clips: pd.DataFrame, streaming: Sequence[StreamingRow]
) -> list[tuple[LiveChoice, Streamed]]:
    """Each configuration's row and evidence, quickest first."""
    entrants = [
        row
        for row in streaming
        if row.dataset == dataset
        and (row.system not in samples.engines or samples.engines[row.system].abilities.streams)
    ]
    able = [row for row in entrants if row.keeps_up is not False]
    clock: Clock = "paced" if any(row.clock == "paced" for row in able) else "replay"
    found = []
    for own in entrants:
        system = samples.suite.system(own.system)
        row = LiveChoice(
            system=own.system,
            configuration=f"{own.system}, {own.chunk_ms} ms chunks",
            datasets=[dataset],
            metric=clips["leading_metric"].iloc[0],
            chunk_ms=own.chunk_ms,
            lookahead_ms=own.lookahead_ms,
            keeps_up=own.keeps_up,
            failed=own.failed,
            conditions=conditions(samples, system, (), chunk_ms=own.chunk_ms),
        )
        if own.keeps_up is False:
            row.reasons["row"] = "not ranked: it cannot keep up with real time"
        elif "row" in own.reasons:
            row.reasons["row"] = own.reasons["row"]
        elif own.keeps_up is None:
            row.reasons["keeps_up"] = own.reasons.get("keeps_up", "not measured")
        found.append((row, Streamed(samples, system, clips, system.beam_size, own.chunk_ms, clock)))
    if measured := [entry for entry in found if "row" not in entry[0].reasons]:
        _rank(measured)
    return sorted(
        found, key=lambda e: figures.nulls_last(e[0].word_delay_p95_ms, 0 if e[0].clips else None)
    )


def _rank(entries: list[tuple[LiveChoice, Streamed]]) -> None:
    shared, left_out, unranked = ranking.in_common(comparable([own for _, own in entries]))
    for row, own in entries:
        if own in unranked:
            row.reasons["row"] = unranked[own]
            continue
        keys = own.clips.index[shared]
        row.conditions = conditions(own.samples, own.system, keys, chunk_ms=own.chunk_ms)
        row.clock, row.clips_left_out = own.clock, left_out
        ranking.score(row, own, shared)
        _delay(row, own, shared)
    ranking.rank_by(entries, "word_delay_ms.p95", "streamed_wer", lambda r: r.word_delay_p95_ms)


def _delay(row: LiveChoice, evidence: Streamed, shared: np.ndarray) -> None:
    def of(source: str) -> tuple[Spread, np.ndarray, np.ndarray, np.ndarray]:
        every = evidence.values(source)
        values = np.array([value for n in shared for value in every[n]])
        clips = np.repeat(shared, [len(every[n]) for n in shared])
        weights = evidence.weights(shared)[clips]
        spread = stats.spread(values, len(set(clips)), weights) if len(values) else Spread()
        return spread, values, clips, weights

    row.final_delay_ms = of("final")[0]
    references = [evidence.samples.references[key] for key in evidence.clips.index[shared]]
    if not any(reference.words for reference in references):
        row.reasons["word_delay_p95_ms"] = why_no_word_times(references)
        return
    row.machine_aligned = row.datasets[0] in evidence.samples.machine_aligned
    spread, values, clips, weights = of("word_lasting")
    row.timed_words, row.p95_rough = spread.n, not stats.bounds_p95(clips, weights)
    row.word_delay_median_ms, row.word_delay_p95_ms = spread.median, spread.p95
    if not spread.n:
        row.reasons["word_delay_p95_ms"] = "no word matches the reference"
    elif row.p95_rough:
        reason = f"fewer than {stats.P95_CLIPS} distinct clips cannot bound a p95"
        row.reasons["word_delay_p95_interval"] = reason
    elif found := stats.quantile_intervals(
        values, clips, [0.95], evidence.samples.suite.seed, weights
    ):
        row.word_delay_p95_interval = found[0]
