"""Which figures of separate runs stand for the same thing, and what must be equal to rank them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from asrbench.analysis.budgets import row_place
from asrbench.metrics import METRICS, SELECTORS, Kind, Metric
from asrbench.results.report import Report
from asrbench.results.rows import Durations
from asrbench.results.samples import Samples

AUDIO = "audio or references"
_TIMES: tuple[Kind, ...] = ("time", "delay")
_COSTS: tuple[Kind, ...] = (*_TIMES, "memory")

#: The kinds of figure that each condition makes unfair. Error rates use the clips in common, and
#: what a precision or a beam does to them is often the question.
AFFECTS: dict[str, tuple[Kind, ...]] = {
    "boundary": _TIMES,
    "durations": _COSTS,
    "batch size": _COSTS,
    "beam size": _COSTS,
    "hardware": _COSTS,
    "warm-up": _TIMES,
    AUDIO: ("errors", *_COSTS),
    "numeric precision": _COSTS,
    "normaliser": ("errors",),
    "clock": ("delay",),
}


class RunSystem(NamedTuple):
    """One system of a stored run."""

    samples: Samples
    report: Report
    name: str

    def rows(self, table: str) -> list[Any]:
        """Its measured rows, each for a whole dataset or setting and not a slice."""
        own = (row for row in getattr(self.report, table) if row.system == self.name)
        whole = (row for row in own if getattr(row, "slice", "all") == "all")
        return [row for row in whole if row.conditions.durations.clips]

    def conditions(self, row: Any) -> dict[str, str | Durations]:
        """What a row was measured under, by the names in `AFFECTS`."""
        at, suite = row.conditions, self.samples.suite
        names = suite.dataset_names(suite.system(self.name))
        if hasattr(row, "dataset"):
            names = [self.samples.entries[row.dataset]]
        return {
            "boundary": at.boundary,
            "durations": at.durations,
            "batch size": str(at.batch_size),
            "beam size": str(at.beam_size),
            "hardware": at.hardware,
            "warm-up": at.warmup,
            AUDIO: "fingerprint " + "+".join(sorted(self.report.datasets[n] for n in names)),
            "numeric precision": at.dtype or "unknown",
            "normaliser": at.normalizer,
            "clock": str(getattr(row, "clock", None)),
        }


def alike(a: str | Durations, b: str | Durations) -> bool:
    if isinstance(a, str) or isinstance(b, str):
        return a == b
    # Band edges decide which clips a row has, and affect it no further.
    edges = {"band_edges_s", "band_clips"}
    return a.model_dump(exclude=edges) == b.model_dump(exclude=edges)


def value_of(metric: Metric, row: Any) -> float | None:
    """None too where the leading error rate is this one, so that it is given once."""
    leads = row and metric.counts and metric.field == getattr(row, "leading_metric", None)
    return metric.of(row) if row and not leads else None


def name_of(metric: Metric, row: Any) -> str:
    return metric.name.replace("wer", row.leading_metric) if metric.is_leading else metric.name


def where_of(metric: Metric, row: Any, table: str) -> str:
    return row_place(row, table) + ", machine-aligned" * (
        metric.from_word_times and row.machine_aligned
    )


def measured(systems: Sequence[RunSystem]) -> Iterator[tuple[Metric, str]]:
    """Each metric of the catalogue that these systems have, with the table to read it from.

    That is the first of its tables that the most of them have. A beam sweep is read as well.
    """
    for metric in METRICS.values():
        # Such as the streaming table's error rate, which has a name of its own.
        taken = {m.tables[0] for m in METRICS.values() if m.field == metric.field and m != metric}
        holders = {
            table: sum(any(value_of(metric, r) is not None for r in s.rows(table)) for s in systems)
            for table in metric.tables
            if table not in taken - {metric.tables[0]} and SELECTORS[table] != ("slice",)
        }
        best = max(holders, key=holders.__getitem__)
        for table, count in holders.items():
            if count and (table == best or "beam_size" in SELECTORS[table]):
                yield metric, table
