"""The live headline: each system at each chunk size, on the same clips and the same clock."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from asrbench.analysis import ranking
from asrbench.analysis.delays import delays
from asrbench.analysis.ranking import Pool
from asrbench.results import stats
from asrbench.results.conditions import conditions
from asrbench.results.headline import LiveChoice
from asrbench.results.records import Clock, Stream
from asrbench.results.rows import StreamingRow
from asrbench.results.samples import Samples

#: Word times are no finer than this, so a smaller gap between two delays decides nothing.
RESOLUTION_MS = 10


def rows(samples: Samples, streaming: Sequence[StreamingRow]) -> Iterator[LiveChoice]:
    for pool in ranking.pools(samples):
        entrants = defaultdict(list)
        for row in streaming:
            engine = samples.engines.get(row.system)
            if row.dataset in pool.datasets and (not engine or engine.abilities.streams):
                entrants[row.system, row.chunk_ms].append(row)
        yield from sorted(
            _contest(samples, pool, entrants),
            key=lambda r: (not r.clips, r.word_delay_p95_ms is None, r.word_delay_p95_ms),
        )


def _contest(
    samples: Samples, pool: Pool, entrants: dict[tuple[str, int], list[StreamingRow]]
) -> list[LiveChoice]:
    able = {k: own for k, own in entrants.items() if all(r.keeps_up is not False for r in own)}
    clocks = {row.clock for own in able.values() for row in own}
    clock: Clock = "paced" if "paced" in clocks else "replay"
    streams: dict[tuple[str, int], dict[str, Stream]] = {key: {} for key in able}
    for stream in samples.streams:
        key, clip = (stream.system, stream.chunk_ms), stream.clips[0]
        alike = (stream.measure, stream.clock, stream.silence_s) == ("streaming", clock, 0)
        if alike and key in able and samples.references[clip].dataset in pool.datasets:
            streams[key].setdefault(clip, stream)
    shared, left_out, unranked = ranking.in_common({k: set(own) for k, own in streams.items()})
    found, ranked, transcripts = [], [], []
    for key, own in entrants.items():
        (name, chunk_ms), system = key, samples.suite.system(key[0])
        clips = shared if key in able and key not in unranked else []
        row = LiveChoice(
            system=name,
            configuration=f"{name}, {chunk_ms} ms chunks",
            datasets=pool.datasets,
            metric=pool.metric,
            chunk_ms=chunk_ms,
            lookahead_ms=own[0].lookahead_ms,
            keeps_up=key in able,
            conditions=conditions(samples, system, clips, chunk_ms=chunk_ms),
        )
        found.append(row)
        if key not in able:
            row.reasons["row"] = "not ranked: it cannot keep up with real time"
        elif key in unranked:
            row.reasons["row"] = (not streams[key] and own[0].reasons.get("row")) or unranked[key]
        else:
            texts = samples.transcripts_of(name, "streaming", system.beam_size)
            texts = texts[(texts["chunk_ms"] == chunk_ms) & (texts["clock"] == clock)]
            transcripts.append(texts.set_index("clip").loc[shared])
            row.clock, row.clips_left_out = clock, left_out
            ranking.score(row, transcripts[-1])
            _delay(row, samples, [streams[key][clip] for clip in shared])
            ranked.append(row)

    def quicker(a: int, b: int) -> bool:
        first, second = ranked[a].word_delay_p95_interval, ranked[b].word_delay_p95_interval
        return bool(first and second and first[1] + RESOLUTION_MS < second[0])

    ranking.rank(ranked, transcripts, [row.word_delay_p95_ms for row in ranked], quicker)
    return found


def _delay(row: LiveChoice, samples: Samples, streams: list[Stream]) -> None:
    spoken = [samples.references[stream.clips[0]].words for stream in streams]
    if not any(spoken):
        row.reasons["word_delay_p95_ms"] = (
            "these clips have no word times; `asrbench align` adds them"
        )
        return
    per_clip = [delays(s, words).word_lasting for s, words in zip(streams, spoken, strict=True)]
    spread = stats.spread_ms(per_clip)
    row.timed_words, row.p95_rough = spread.n, spread.p95_rough
    row.word_delay_median_ms, row.word_delay_p95_ms = spread.median, spread.p95
    if not spread.n:
        row.reasons["word_delay_p95_ms"] = "no word matches the reference"
        return
    clips = np.repeat(np.arange(len(per_clip)), [len(clip) for clip in per_clip])
    values = 1000 * np.concatenate(per_clip)
    if intervals := stats.quantile_intervals(values, clips, [0.95], samples.suite.seed):
        row.word_delay_p95_interval = intervals[0]
    else:
        reason = f"no interval from fewer than {stats.INTERVAL_CLIPS} clips"
        row.reasons["word_delay_p95_interval"] = reason
