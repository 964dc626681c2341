"""Two stored runs side by side, ranked only where that is fair."""

from collections import defaultdict
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from asrbench.analysis import paired
from asrbench.analysis.comparability import (
    AFFECTS,
    RunSystem,
    alike,
    measured,
    name_of,
    value_of,
    where_of,
)
from asrbench.errors import InputError
from asrbench.metrics import SELECTORS, ChangeUnit, Metric, Unit
from asrbench.results.capacity_records import fleet_measure
from asrbench.results.report import Report
from asrbench.results.rows import Durations, Interval, Model
from asrbench.results.turn_records import turn_measure

_SELECTOR_NAMES = {
    "dataset": "datasets",
    "band_s": "durations (band edges)",
    "chunk_ms": "chunk size",
    "silence_ms": "waits",
    "level": "levels",
}


class Line(Model):
    """One figure of runs A and B."""

    metric: str
    where: str
    unit: Unit
    a: float | None
    b: float | None
    change: float | None = None
    """B against A."""
    change_unit: ChangeUnit
    """Points for a rate, ms for a delay, and otherwise percent."""
    interval: Interval | None = None
    clips: int | None = None
    """The clips that both runs scored, which a rate here covers."""
    speakers: int | None = None
    """The number of speakers that the verdict holds for, where they are too few for others."""
    failed: tuple[int, int] = (0, 0)
    """The clips that each failed on."""
    verdict: Literal["A", "B", "equal", "same", "undecided", "advisory", "not ranked"]
    """The better run. Times and memory from separate runs are only advisory."""
    to_settle: str | None = None
    obstacles: list[str] = Field(default_factory=list)


class RunComparison(Model):
    """One system of run A and one of run B."""

    a: str
    b: str
    differences: dict[str, tuple[str | Durations, str | Durations]] = Field(default_factory=dict)
    lines: list[Line] = Field(default_factory=list)


def pair_systems(a: Report, b: Report, chosen: tuple[str, str] | None) -> list[tuple[str, str]]:
    first, second = ([system.name for system in report.systems] for report in (a, b))
    if chosen:
        for name, letter, known in zip(chosen, "AB", (first, second), strict=True):
            if name not in known:
                raise InputError(f"run {letter} has no system {name}, only {' and '.join(known)}")
        return [chosen]
    if len(first) == len(second) == 1:
        return [(first[0], second[0])]
    if shared := [(name, name) for name in first if name in second]:
        return shared
    raise InputError(
        f"the runs share no system: A has {', '.join(first)}, and B has {', '.join(second)}. "
        "Choose two with --systems NAME NAME."
    )


def compare(a: RunSystem, b: RunSystem) -> RunComparison:
    result, renamed = RunComparison(a=a.name, b=b.name), _renamed(a.report, b.report)
    tables: dict[str, list[Metric]] = defaultdict(list)
    for metric, table in measured([a, b]):
        tables[table].append(metric)
    for table, metrics in tables.items():
        first, second = _keyed(a, table, {}), _keyed(b, table, renamed)
        for key in first | second:
            rows, differing = (first.get(key), second.get(key)), {}
            if all(rows):
                ours, theirs = a.conditions(rows[0]), b.conditions(rows[1])
                differing = {k: (v, theirs[k]) for k, v in ours.items() if not alike(v, theirs[k])}
            for name, values in differing.items():
                result.differences.setdefault(name, values)
            for metric in metrics:
                unfair = [name for name in differing if metric.kind in AFFECTS[name]]
                if line := _line(metric, table, (a, b), rows, unfair):
                    result.lines.append(line)
        for index, selector in enumerate(SELECTORS[table] if first and second else ()):
            held = [sorted({key[index] for key in own}, key=str) for own in (first, second)]
            if selector == "band_s":
                held = [[f"{edge:g} s" for edge in side.samples.band_edges] for side in (a, b)]
            if held[0] != held[1]:
                name = _SELECTOR_NAMES.get(selector, selector.replace("_", " "))
                result.differences[name] = (
                    ", ".join(map(str, held[0])),
                    ", ".join(map(str, held[1])),
                )
    return result


def _renamed(a: Report, b: Report) -> dict[str, str]:
    """A's name for each of B's datasets."""
    ours, theirs = a.datasets, b.datasets
    if len(ours) == len(theirs) == 1:
        return dict(zip(theirs, ours, strict=True))
    spare = {digest: name for name, digest in ours.items() if name not in theirs}
    return {name: spare.get(digest, name) for name, digest in theirs.items() if name not in ours}


def _keyed(side: RunSystem, table: str, renamed: dict[str, str]) -> dict[tuple, Any]:
    found = {}
    for row in side.rows(table):
        key = {name: getattr(row, name) for name in SELECTORS[table]}
        if "dataset" in key:  # a degraded copy's name starts with its dataset's
            entry = side.samples.entries[row.dataset]
            key["dataset"] = row.dataset.replace(entry, renamed.get(entry, entry), 1)
        found[tuple(key.values())] = row
    return found


def _line(
    metric: Metric, table: str, sides: tuple[RunSystem, ...], rows: tuple, unfair: list[str]
) -> Line | None:
    a, b = (value_of(metric, row) for row in rows)
    if a is None and b is None:
        return None
    line = Line(
        metric=name_of(metric, rows[0] or rows[1]),
        where=where_of(metric, rows[0] or rows[1], table),
        unit=metric.unit,
        a=a,
        b=b,
        change_unit=metric.change_unit,
        failed=(rows[0].failed if rows[0] else 0, rows[1].failed if rows[1] else 0),
        verdict="not ranked",
    )
    if a is None or b is None:
        line.obstacles = [f"only in {'A' if b is None else 'B'}"]
        return line
    line.obstacles = unfair + _unsteady(metric, *rows)
    if line.obstacles:
        return line
    if columns := metric.columns(getattr(rows[0], "leading_metric", "wer")):
        _rank(line, metric, columns, *map(_transcripts, sides, rows))
    else:
        line.verdict = "advisory"
        line.change = b - a if line.change_unit != "%" else 100 * (b / a - 1) if a else None
    return line


def _unsteady(metric: Metric, a: Any, b: Any) -> list[str]:
    """What makes a figure depend on how long it was measured for, or on which clips."""
    if metric.kind != "delay":
        return []
    paced = [getattr(row, "paced_durations", None) or "" for row in (a, b)]
    found = {
        "cannot keep up": False in (getattr(a, "keeps_up", None), getattr(b, "keeps_up", None)),
        "the queue grows": False in (getattr(a, "stable", None), getattr(b, "stable", None)),
        "calls failed": hasattr(a, "calls") and bool(a.errors or b.errors),
        "the end of speech": hasattr(a, "speech_end") and a.speech_end != b.speech_end,
        "word times": metric.from_word_times and a.machine_aligned != b.machine_aligned,
        "paced clips": metric.field.startswith("first_token") and not alike(*paced),
    }
    return [cause for cause, holds in found.items() if holds]


def _transcripts(side: RunSystem, row: Any) -> pd.DataFrame:
    """A row's scored clips, indexed by what they hold, since ids may differ between runs."""
    samples = side.samples
    beam_size = getattr(row, "beam_size", samples.suite.system(side.name).beam_size)
    if hasattr(row, "silence_ms"):
        own = samples.transcripts_of(side.name, turn_measure(row.silence_ms), beam_size)
    elif hasattr(row, "chunk_ms"):
        own = samples.transcripts_of(side.name, "streaming", beam_size)
        own = own[(own["chunk_ms"] == row.chunk_ms) & (own["clock"] == row.clock)]
    elif hasattr(row, "workers"):
        own = samples.transcripts_of(side.name, fleet_measure(row.workers), beam_size)
    elif hasattr(row, "batch_size"):
        own = samples.transcripts_of(side.name, "batch", beam_size)
        own = own[own["batch_size"] == row.batch_size]
    else:
        own = samples.transcripts_of(side.name, "offline", beam_size)
    clips = samples.clips.dropna(subset="ref").sort_index()
    if hasattr(row, "dataset"):
        clips = clips[clips["dataset"] == row.dataset]
    else:
        clips = clips[clips["dataset"].isin(samples.entries.values())]
    if hasattr(row, "band_s"):
        clips = clips[clips["band"] == samples.bands.index(row.band_s)]
    content = ["duration_s", "ref"]
    identity = clips[content].assign(copy=clips.groupby(content).cumcount())
    own = own[own["clip"].isin(identity.index)].drop_duplicates("clip")
    return own.set_axis(pd.MultiIndex.from_frame(identity.loc[own["clip"]]))


def _rank(
    line: Line, metric: Metric, columns: tuple[str, str], a: pd.DataFrame, b: pd.DataFrame
) -> None:
    # Under a time limit the clips in common are the smaller sample, whose weights are its own.
    weight = min(a, b, key=len)["weight"]
    a, b = a.align(b, join="inner", axis=0)
    count, total = columns
    totals = a[total] * 100 / metric.per
    found = paired.rates(a[count], b[count], totals, a["speaker"], weight.loc[a.index])
    if not found:
        line.obstacles = ["no scored clip in common"]
        return
    line.a, line.b, line.change, line.interval = found.a, found.b, found.change, found.interval
    line.clips, line.speakers = found.clips, found.speakers
    verdict = paired.verdict(metric, found)
    if a[count].equals(b[count]):
        line.verdict = "equal"
    elif verdict == "better" or verdict == "worse":
        line.verdict = "B" if verdict == "better" else "A"
    else:
        line.verdict = verdict
        line.to_settle = paired.to_settle(metric, found) if verdict == "undecided" else None
