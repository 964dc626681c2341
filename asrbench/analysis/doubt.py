"""The comparisons and budgets that a run's samples still leave open."""

from collections.abc import Iterator
from typing import NamedTuple

from asrbench.analysis import paired
from asrbench.metrics import METRICS, Metric
from asrbench.results.headline import Versus
from asrbench.results.report import Report
from asrbench.results.rows import Interval
from asrbench.results.stats import MIN_WORKERS

#: A question is closed only if an interval this many times as wide would close it. To stop at the
#: first look that decides would turn chance gaps into verdicts.
MARGIN = 2
#: In place of a table: only more passes in fresh workers would help.
PASSES = "passes"


class Question(NamedTuple):
    """More samples of this system would help. None stands for every dataset."""

    table: str
    system: str
    dataset: str | None


def widened(value: float, interval: Interval) -> Interval:
    low, high = (value + MARGIN * (end - value) for end in interval)
    return low, high


def is_open(metric: Metric, found: paired.Change) -> bool:
    interval = found.interval and widened(found.change, found.interval)
    wide = paired.Change(found.a, found.b, found.change, interval)
    return paired.verdict(metric, wide) == "undecided"


def is_close(value: float, interval: Interval, *limits: float | None) -> bool:
    low, high = widened(value, interval)
    return any(limit is not None and low <= limit <= high for limit in limits)


def open_questions(report: Report) -> set[Question]:
    return {*_comparisons(report), *_budgets(report)}


def _comparisons(report: Report) -> Iterator[Question]:
    """Against the baseline in the main metrics, and between any two systems in error rate."""
    for row in report.versus:
        metric = METRICS[row.metric]
        found = paired.Change(row.baseline_value, row.value, row.change, row.interval)
        # One that rests on no clips comes from a single reading, which a run does not repeat.
        if metric.gated and row.clips and is_open(metric, found):
            table = metric.tables[0]
            if metric.kind == "time" and not _clips_would_help(row):
                table = PASSES if table == "rtf" else ""
            yield from (Question(table, name, row.dataset) for name in (row.system, row.baseline))
    for pair in report.differences:
        found = paired.Change(0, pair.value, pair.value, pair.interval)
        if pair.metric != "rtf" and is_open(METRICS["wer"], found):
            yield from (Question("accuracy", system, pair.dataset) for system in (pair.a, pair.b))


def _clips_would_help(row: Versus) -> bool:
    """Not if the interval is nearly all the spread that too few workers are assumed to have."""
    if (row.workers or 0) >= MIN_WORKERS or not row.interval:
        return True
    low, high = (100 + end for end in row.interval)
    return high > low * (1.03 * paired.WORKER_SPREAD["time"]) ** 2


def _budgets(report: Report) -> Iterator[Question]:
    for row in report.budgets:
        close = row.interval and is_close(row.value or 0, row.interval, row.min, row.max)
        if row.system and (close or row.status == "unmeasured"):
            yield Question(row.table, row.system, row.dataset)
