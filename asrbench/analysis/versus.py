"""Each system against a baseline, on each dataset, in every metric that both have."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from asrbench.analysis import paired
from asrbench.analysis.budgets import place, row_place
from asrbench.analysis.evidence import Offline, Streamed, Turned, by_dataset
from asrbench.analysis.judgement import Judgement, judge
from asrbench.analysis.unpaired import Timed
from asrbench.metrics import METRICS, SELECTORS, Metric
from asrbench.results.headline import Versus
from asrbench.results.records import Clock
from asrbench.results.report import Report
from asrbench.results.rows import StreamingRow
from asrbench.results.samples import Samples
from asrbench.suite.model import System

#: A comparison, and the settings that it was made at.
Placed = tuple[Judgement, str]


def rows(
    samples: Samples,
    report: Report,
    baselines: Sequence[str],
    metrics: Iterable[Metric] = METRICS.values(),
) -> Iterator[Versus]:
    """On a dataset that no baseline is given, its first system stands in."""

    def pairs(given: list[str]) -> Iterable[tuple[str, str]]:
        chosen = [name for name in given if name in baselines] or given[:1]
        return ((a, b) for a in chosen for b in given if b != a)

    return between(samples, report, pairs, metrics)


def between(
    samples: Samples,
    report: Report,
    pairs: Callable[[list[str]], Iterable[tuple[str, str]]],
    metrics: Iterable[Metric] = METRICS.values(),
) -> Iterator[Versus]:
    """`pairs` chooses baselines and systems from the names of those that are given a dataset."""
    for dataset, clips in by_dataset(samples).items():
        given = [s for s in samples.suite.systems if dataset in samples.datasets_of(s)]
        sides = {system.name: _Side(samples, report, system, dataset, clips) for system in given}
        for baseline, side in ((sides[a], sides[b]) for a, b in pairs([*sides])):
            for metric in metrics:
                if placed := _compare(metric, baseline, side):
                    title = metric.title_for(clips["leading_metric"].iloc[0])
                    if metric.from_word_times and dataset in samples.machine_aligned:
                        title = f"machine-aligned {title}"
                    yield _row(metric, title, baseline, side, *placed)


class _Side:
    """One system's evidence and rows for one dataset."""

    def __init__(
        self, samples: Samples, report: Report, system: System, dataset: str, clips: pd.DataFrame
    ) -> None:
        self.name, self.dataset, self._report = system.name, dataset, report
        self.offline = Offline(samples, system, clips, system.beam_size)
        self._streamed: dict[tuple[int, Clock], Streamed] = {}

    def rows(self, table: str) -> list[Any]:
        own = (row for row in getattr(self._report, table) if row.system == self.name)
        return [row for row in own if getattr(row, "dataset", self.dataset) == self.dataset]

    def streamed(self, chunk_ms: int, clock: Clock) -> Streamed:
        own = self.offline
        new = Streamed(own.samples, own.system, own.clips, own.beam_size, chunk_ms, clock)
        return self._streamed.setdefault((chunk_ms, clock), new)


def _compare(metric: Metric, a: _Side, b: _Side) -> Placed | None:
    table = metric.tables[0]
    if table == "streaming":
        return _live(metric, a, b)
    if table == "turns":
        return _turns(metric, a, b)
    if table == "rtf" or metric.counts:
        found = judge(metric, a.offline, b.offline)
        return (found, "") if found else None
    placed = _by_rows(metric, (a, b), *_chosen(metric, a.rows(table), b.rows(table)))
    if not placed and metric.name == "cost_per_audio_hour":
        found = judge(metric, a.offline, b.offline)
        return (found, "one clip at a time") if found else None
    return placed


def _live(metric: Metric, a: _Side, b: _Side) -> Placed | None:
    """At the smallest chunk size that both keep up at or, failing that, at each one's own."""
    ours, theirs = (_keeping_up(side.rows("streaming")) for side in (a, b))
    if not ours or not theirs:
        return None
    alike = ((x, y) for x in ours for y in theirs if x.chunk_ms == y.chunk_ms)
    first, second = next(alike, (ours[0], theirs[0]))
    if not (metric.counts or metric.source or metric.kind == "time"):
        return _by_rows(metric, (a, b), first, second)
    clock: Clock = "replay" if first.clock == second.clock == "replay" else "paced"
    found = judge(metric, a.streamed(first.chunk_ms, clock), b.streamed(second.chunk_ms, clock))
    return (
        (found, _against(*(place({"chunk_ms": r.chunk_ms}) for r in (first, second))))
        if found
        else None
    )


def _turns(metric: Metric, a: _Side, b: _Side) -> Placed | None:
    """At the shortest wait that both were measured at."""
    ours, theirs = ([row for row in side.rows("turns") if row.clips] for side in (a, b))
    alike = [(x, y) for x in ours for y in theirs if x.silence_ms == y.silence_ms]
    if not alike:
        return None
    if metric.name.endswith(".p99"):  # resampling sees too little of so far a tail
        return _by_rows(metric, (a, b), *alike[0])
    wait, sides = alike[0][0].silence_ms, (a.offline, b.offline)
    found = judge(metric, *(Turned(s.samples, s.system, s.clips, s.beam_size, wait) for s in sides))
    return (found, place({"silence_ms": wait})) if found else None


def _keeping_up(rows: list[StreamingRow]) -> list[StreamingRow]:
    return [row for row in rows if row.clock and row.keeps_up is not False]


def _chosen(metric: Metric, ours: list[Any], theirs: list[Any]) -> tuple[Any, Any]:
    """Memory at batch 1, a delay at the heaviest load that both took, and else each one's best."""
    ours, theirs = ([row for row in own if metric.of(row) is not None] for own in (ours, theirs))
    if not ours or not theirs:
        return None, None
    if metric.kind in ("memory", "delay"):
        table = metric.tables[0]
        alike = [(x, y) for x in ours for y in theirs if _what(x, table) == _what(y, table)]
        return alike[0 if metric.kind == "memory" else -1] if alike else (None, None)
    best = max if metric.better == "higher" else min
    first, second = (best(own, key=lambda row: metric.of(row) or 0) for own in (ours, theirs))
    same_audio = first.conditions.durations == second.conditions.durations
    return (first, second) if same_audio else (None, None)


def _what(row: Any, table: str) -> tuple:
    """A row's settings and, under load, what its delay is of: a turn's is not a stream's."""
    return row_place(row, table), getattr(row, "delay_of", None), getattr(row, "silence_ms", None)


def _by_rows(metric: Metric, sides: tuple[_Side, _Side], a: Any, b: Any) -> Placed | None:
    """Compare a figure that has no finer evidence than its row."""
    first, second = (row and metric.of(row) for row in (a, b))
    if first is None or second is None:
        return None
    workers: list[Any] = [getattr(row, "by_worker", {}).get(metric.field) for row in (a, b)]
    found = paired.readings(metric, *(workers if all(workers) else ([first], [second])))
    when = [Timed(own.offline.samples, own.offline.system, metric.tables[0]) for own in sides]
    result = Judgement.across_sittings(metric, found, when[0], when[1])
    if failing := [row.system for row in (a, b) if row.failed and metric.kind != "memory"]:
        result = Judgement.spoilt_by(result.found, failing[0])
    keys = [key for key in SELECTORS[metric.tables[0]] if key != "dataset"]
    return result, _against(*(place({key: getattr(row, key) for key in keys}) for row in (a, b)))


def _against(baseline: str, system: str) -> str:
    return system if system == baseline else f"{system} against {baseline}"


def _row(
    metric: Metric, title: str, baseline: _Side, side: _Side, result: Judgement, where: str
) -> Versus:
    found = result.found
    return Versus(
        system=side.name,
        baseline=baseline.name,
        dataset=side.dataset,
        metric=metric.name,
        title=title,
        where=where,
        value=found.b,
        baseline_value=found.a,
        change=found.change,
        change_unit=metric.change_unit,
        interval=found.interval,
        verdict=result.verdict,
        to_settle=result.to_settle,
        clips=found.clips or None,
        workers=found.workers,
        speakers=found.speakers,
    )
