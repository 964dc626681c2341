"""Each metric over a series of runs and gates, and where a lasting change began."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from asrbench.analysis import paired
from asrbench.analysis.comparability import (
    AFFECTS,
    AUDIO,
    RunSystem,
    measured,
    name_of,
    value_of,
    where_of,
)
from asrbench.analysis.steps import Step, steps
from asrbench.metrics import METRICS, ChangeUnit, Metric, Unit
from asrbench.results.conditions import hardware
from asrbench.results.report import Report
from asrbench.results.rows import Interval, Model
from asrbench.results.samples import Samples

#: The chance that noise alone names a change anywhere in a trend.
DOUBT = 0.05
#: A raw figure is followed only among runs that agree in these, if they affect it. A change of
#: precision or of beam is one to find.
_FRAME = ("hardware", "boundary", "warm-up", AUDIO, "normaliser", "clock")


class Key(NamedTuple):
    system: str
    metric: Metric
    #: The metric's name, in which the leading error rate may be `cer`.
    name: str
    where: str
    #: The baseline, if the figure is paired.
    against: str | None = None


class Reading(NamedTuple):
    """One run's figure. A level is a log for a time or memory, and else in the metric's unit."""

    value: float | None
    level: float
    interval: Interval | None = None
    #: Only readings that agree in this are comparable.
    frame: Hashable = None
    #: Where a time limit left out clips: how many were heard, and how far off that may put `level`.
    heard: int | None = None
    reach: float = 0


class Point(Model):
    #: Its place among the trend's runs.
    run: int
    value: float | None
    change: float | None = None
    """Against the baseline, if the series has one."""
    interval: Interval | None = None


class Shift(Model):
    """A lasting change."""

    run: int
    change: float
    verdict: Literal["better", "worse"]


class Series(Model):
    system: str
    metric: str
    where: str
    unit: Unit
    change_unit: ChangeUnit
    against: str | None
    paired: bool
    """False for a time that nothing measured beside it, so that a shift may be the machine's."""
    points: list[Point]
    shifts: list[Shift] = Field(default_factory=list)


class TrendRun(Model):
    folder: str
    kind: Literal["run", "gate"]
    started: str
    complete: bool
    changed: dict[str, str] = Field(default_factory=dict)
    """What differs from the one before: `hardware`, `suite` or `data`, each with how."""


class Trend(Model):
    runs: list[TrendRun]
    series: list[Series]


@dataclass
class Entry:
    """A run or a gate, as far as a trend needs it."""

    run: TrendRun
    hardware: dict[str, str]
    suite: dict[str, Any]
    data: dict[str, str]
    readings: dict[Key, Reading] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: str, kind: Literal["run", "gate"], samples: Samples) -> "Entry":
        log, systems = samples.log, samples.suite.systems
        return cls(
            TrendRun(folder=folder, kind=kind, started=log.run.started, complete=log.finished),
            {s.name: hardware(log.run.host, s, samples.engines.get(s.name)) for s in systems},
            samples.suite.model_dump(mode="json", exclude={"name", "notes"}),
            log.run.datasets,
        )

    @property
    def moment(self) -> tuple[float, int, str]:
        run = self.run
        return datetime.fromisoformat(run.started).timestamp(), len(run.folder), run.folder


def in_logs(metric: Metric) -> bool:
    return metric.change_unit == "%"


def level_of(metric: Metric, change: float) -> float:
    """A paired change, in percent, ms or points, as a level."""
    return math.log(max(1 + change / 100, 1e-9)) if in_logs(metric) else change


def of_run(folder: str, samples: Samples, report: Report) -> Entry:
    entry = Entry.of(folder, "run", samples)
    entry.run.complete = report.status == "complete"
    for system in report.systems:
        side = RunSystem(samples, report, system.name)
        for metric, table in measured([side]):
            for row in side.rows(table):
                value, at = value_of(metric, row), side.conditions(row)
                if value is not None and (value > 0 or not in_logs(metric)):
                    frame = tuple(at[name] for name in _FRAME if metric.kind in AFFECTS[name])
                    key = Key(
                        system.name, metric, name_of(metric, row), where_of(metric, row, table)
                    )
                    level = math.log(value) if in_logs(metric) else value
                    reading = Reading(value, level, frame=(frame, row.failed > 0))
                    entry.readings[key] = _cut(reading, metric, row) if report.coverage else reading
    for row in report.versus:
        if _is_timing(metric := METRICS[row.metric]):
            where = ", ".join(filter(None, [row.dataset, row.where]))
            low, high = (level_of(metric, end) for end in row.interval or (0, 0))
            entry.readings[Key(row.system, metric, metric.name, where, row.baseline)] = Reading(
                row.value,
                level_of(metric, row.change),
                row.interval and (low, high),
                (entry.hardware[row.system], report.datasets[samples.entries[row.dataset]]),
            )
    return entry


def _cut(reading: Reading, metric: Metric, row: Any) -> Reading:
    """A reading of a run that ended at its time limit."""
    durations, interval = row.conditions.durations, metric.interval_of(row)
    if not durations.sampled:
        return reading
    if interval is None:
        reach = math.inf if metric.kind == "errors" else 0
    else:
        ends = [math.log(max(end, 1e-12)) if in_logs(metric) else end for end in interval]
        reach = max(abs(end - reading.level) for end in ends)
    return reading._replace(heard=durations.clips, reach=reach)


def _is_sampling(step: Step, readings: Sequence[Reading], lasting: int) -> bool:
    """Whether hearing more clips from then on, or fewer, could have made a step."""
    near = readings[max(step.start - lasting, 0) : step.start + lasting]
    differ = len({own.heard for own in near}) > 1
    return differ and abs(step.after - step.before) <= max(own.reach for own in near)


def trend(entries: Sequence[Entry]) -> Trend:
    """The entries are in time order."""
    for number, entry in enumerate(entries):
        earlier = [other for other in entries[:number] if other.run.kind == entry.run.kind]
        entry.run.changed = dict(_changes(earlier[-1], entry)) if earlier else {}
    readings: dict[Key, dict[int, Reading]] = defaultdict(dict)
    for number, entry in enumerate(entries):
        for key, reading in entry.readings.items():
            readings[key][number] = reading
    # Only a series that moves can raise a false alarm, so those share the doubt.
    moving = sum(
        np.ptp([r.level for r in own.values()]) > _least(k, own) for k, own in readings.items()
    )
    series = [_series(key, own, DOUBT / max(moving, 1)) for key, own in readings.items()]
    _discount_the_machine(series)
    return Trend(runs=[entry.run for entry in entries], series=series)


def _is_timing(metric: Metric) -> bool:
    return metric.kind in ("time", "delay")


def _changes(before: Entry, now: Entry) -> Iterator[tuple[str, str]]:
    machines = ((before.hardware.get(name, new), new) for name, new in now.hardware.items())
    if moved := next((f"{old} -> {new}" for old, new in machines if old != new), None):
        yield "hardware", moved
    if keys := [key for key, value in now.suite.items() if before.suite[key] != value]:
        yield "suite", ", ".join(keys)
    if names := [
        name for name, digest in now.data.items() if before.data.get(name, digest) != digest
    ]:
        yield "data", ", ".join(names)


def _least(key: Key, readings: dict[int, Reading]) -> float:
    """The least change of level that matters."""
    if in_logs(key.metric):
        return math.log1p(paired.SAME_PERCENT / 100)
    if key.metric.kind == "errors":
        return key.metric.floor
    usual = np.median([abs(reading.value or 0) for reading in readings.values()])
    finest = paired.WORD_MS if key.metric.from_word_times else key.metric.floor
    return max(finest, float(usual) * paired.SAME_PERCENT / 100)


def _series(key: Key, readings: dict[int, Reading], doubt: float) -> Series:
    metric = key.metric

    def change(level: float) -> float:
        return 100 * math.expm1(level) if in_logs(metric) else level

    series = Series(
        system=key.system,
        metric=key.name,
        where=key.where,
        unit=metric.unit,
        change_unit=metric.change_unit,
        against=key.against,
        paired=bool(key.against) or not _is_timing(metric),
        points=[
            Point(
                run=run,
                value=reading.value,
                change=change(reading.level) if key.against else None,
                interval=reading.interval
                and (change(reading.interval[0]), change(reading.interval[1])),
            )
            for run, reading in readings.items()
        ],
    )
    frames: dict[Hashable, list[int]] = defaultdict(list)
    for run, reading in readings.items():
        frames[reading.frame].append(run)
    for runs in frames.values():
        levels, intervals = [readings[n].level for n in runs], [readings[n].interval for n in runs]
        # A machine can be slow for two runs in a row more easily than a paired figure can be off.
        lasting, least = 2 if series.paired else 3, _least(key, readings)
        for step in steps(levels, least, doubt, lasting, intervals if key.against else None):
            if _is_sampling(step, [readings[n] for n in runs], lasting):
                continue
            better = (step.after > step.before) == (metric.better == "higher")
            series.shifts.append(
                Shift(
                    run=runs[step.start],
                    change=change(step.after - step.before),
                    verdict="better" if better else "worse",
                )
            )
    series.shifts.sort(key=lambda shift: shift.run)
    return series


def _discount_the_machine(series: Sequence[Series]) -> None:
    """Drop a raw time's shift if the other systems of those runs moved with it."""
    alike: dict[tuple[str, str], list[Series]] = defaultdict(list)
    for raw in series:
        if not raw.paired:
            alike[raw.metric, raw.where].append(raw)
    for group in alike.values():
        for raw in group if len(group) > 1 else ():
            others = [other for other in group if other is not raw]
            edges = [0, *(shift.run for shift in raw.shifts), raw.points[-1].run + 1]
            spans = [range(*ends) for ends in pairwise(edges)]
            kept, raw.paired = [], True
            for shift, around in zip(raw.shifts, pairwise(spans), strict=True):
                moves = [move for other in others if (move := _move(other, *around)) is not None]
                raw.paired &= bool(moves)
                if not moves or min(move / (_move(raw, *around) or 1) for move in moves) < 0.5:
                    kept.append(shift)
            raw.shifts = kept


def _move(series: Series, before: range, after: range) -> float | None:
    """The change of its median value from some runs to others, as a share of the first."""
    old, new = ([p.value or 0 for p in series.points if p.run in runs] for runs in (before, after))
    if not old or not new:
        return None
    return float((np.median(new) - np.median(old)) / (abs(np.median(old)) or 1))
