"""Two stored runs side by side, ranked only where that is fair."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from asrbench.analysis.budgets import row_place
from asrbench.analysis.differences import better
from asrbench.api import Results
from asrbench.errors import InputError
from asrbench.gate.comparability import AFFECTS, AUDIO, Kind, differences
from asrbench.metrics import METRICS, SELECTORS, Unit
from asrbench.report.numbers import listed
from asrbench.results.rows import Interval, Model
from asrbench.scoring.intervals import paired_difference
from asrbench.scoring.normalize import leading_metric

#: For each table of a report: the metrics to show, and the kind of each.
_SHOWN: dict[str, dict[str, Kind]] = {
    "accuracy": {"wer": "errors"},
    "rtf": {"rtf.median": "time", "rtf.p95": "time"},
    "batch": {"audio_s_per_s": "time", "peak_rss_bytes": "memory", "peak_cuda_bytes": "memory"},
    "streaming": {
        "first_token_ms.median": "delay",
        "word_delay_ms.median": "delay",
        "word_delay_ms.p95": "delay",
        "final_delay_ms.median": "delay",
        "streamed_wer": "errors",
    },
    "beam": {"rtf": "time", "wer": "errors"},
}


class Line(Model):
    """One figure of runs A and B."""

    metric: str
    where: str
    unit: Unit
    a: float | None
    b: float | None
    change: float | None = None
    """B against A: in points for error rates, in ms for delays, and otherwise in percent."""
    interval: Interval | None = None
    clips: int | None = None
    """The clips that both runs scored, which an error rate here covers."""
    verdict: Literal["A", "B", "equal", "undecided", "advisory", "not ranked"]
    """The run with fewer errors. Times and memory from separate runs are only advisory."""
    obstacles: list[str] = Field(default_factory=list)


class Comparison(Model):
    """One system of run A and one of run B."""

    a: str
    b: str
    differences: dict[str, tuple[str, str]] = Field(default_factory=dict)
    lines: list[Line] = Field(default_factory=list)


def compare(a: Results, b: Results, systems: tuple[str, str] | None = None) -> list[Comparison]:
    return [_Comparer(a, b, *names).run() for names in _pair_systems(a, b, systems)]


def _pair_systems(a: Results, b: Results, chosen: tuple[str, str] | None) -> list[tuple[str, str]]:
    first, second = ([system.name for system in run.report.systems] for run in (a, b))
    if chosen:
        for name, run, known in zip(chosen, (a, b), (first, second), strict=True):
            if name not in known:
                raise InputError(f"{run.folder} has no system {name}, only {listed(known, 9)}")
        return [chosen]
    if len(first) == len(second) == 1:
        return [(first[0], second[0])]
    if shared := [(name, name) for name in first if name in second]:
        return shared
    raise InputError(
        f"the runs share no system: one has {listed(first, 9)}, and the other {listed(second, 9)}. "
        "Choose two with --systems NAME NAME."
    )


class _Comparer:
    def __init__(self, a: Results, b: Results, system_a: str, system_b: str) -> None:
        self._runs, self._names = (a, b), (system_a, system_b)
        self._result = Comparison(a=system_a, b=system_b)
        ours, theirs = a.report.datasets, b.report.datasets
        #: A's name for each of B's datasets, where it was renamed.
        self._renamed = {
            name: next((own for own in ours if own not in theirs and ours[own] == digest), name)
            for name, digest in theirs.items()
            if name not in ours
        }
        if len(ours) == len(theirs) == 1:
            self._renamed = dict(zip(theirs, ours, strict=True))

    def run(self) -> Comparison:
        for table in _SHOWN:
            first, second = (dict(self._rows(side, table)) for side in (0, 1))
            for key in {**first, **second}:
                rows = first.get(key), second.get(key)
                differing = self._differences(*rows) if all(rows) else {}
                for metric, kind in _SHOWN[table].items():
                    self._add_line(table, rows, metric, kind, differing)
            self._name_unshared(table, first, second)
        return self._result

    def _rows(self, side: int, table: str) -> Iterator[tuple[tuple, Any]]:
        for row in getattr(self._runs[side].report, table):
            whole = getattr(row, "slice", "all") == "all"
            if row.system == self._names[side] and whole and row.conditions.durations.clips:
                key = {name: getattr(row, name) for name in SELECTORS[table]}
                if side and "dataset" in key:
                    key["dataset"] = self._renamed.get(row.dataset, row.dataset)
                yield tuple(key.values()), row

    def _name_unshared(self, table: str, first: dict, second: dict) -> None:
        """Say why rows have no counterpart, where both runs have some."""
        names = {
            "dataset": "datasets",
            "batch_size": "batch size",
            "chunk_ms": "chunk size",
            "beam_size": "beam size",
        }
        for index, selector in enumerate(SELECTORS[table] if first and second else ()):
            values: list[Any] = [
                sorted({key[index] for key in rows}, key=str) for rows in (first, second)
            ]
            if selector == "band_s":
                values = [[f"{edge:g} s" for edge in run.samples.band_edges] for run in self._runs]
            if values[0] != values[1]:
                a, b = (", ".join(map(str, own)) for own in values)
                self._result.differences[names.get(selector, "durations (band edges)")] = a, b

    def _differences(self, a: Any, b: Any) -> dict[str, tuple[str, str]]:
        found = differences(a.conditions, b.conditions)
        audio = [self._audio(side, row) for side, row in enumerate((a, b))]
        if audio[0] != audio[1]:
            found[AUDIO] = audio[0], audio[1]
        if getattr(a, "clock", None) != getattr(b, "clock", None):
            found["clock"] = a.clock, b.clock
        for name, values in found.items():
            self._result.differences.setdefault(name, values)
        return found

    def _audio(self, side: int, row: Any) -> str:
        run = self._runs[side]
        suite = run.samples.suite
        names = suite.dataset_names(suite.system(row.system))
        digests = (
            run.report.datasets[n] for n in ([row.dataset] if hasattr(row, "dataset") else names)
        )
        return "fingerprint " + "+".join(sorted(digests))

    def _add_line(self, table: str, rows: tuple, metric: str, kind: Kind, differing: dict) -> None:
        figure = METRICS[metric]
        a, b = (row and attrgetter(figure.field)(row) for row in rows)
        if a is None and b is None:
            return
        obstacles = [name for name in differing if kind in AFFECTS[name]]
        if a is None or b is None:
            obstacles = [f"only in {'A' if b is None else 'B'}"]
        elif any(getattr(row, "keeps_up", None) is False for row in rows):
            obstacles.append("cannot keep up")
        where = row_place(rows[0] or rows[1], table)
        line = Line(
            metric=metric,
            where=where,
            unit=figure.unit,
            a=a,
            b=b,
            verdict="not ranked",
            obstacles=obstacles,
        )
        if not obstacles and kind == "errors":
            _rank_errors(line, *(self._transcripts(side, row) for side, row in enumerate(rows)))
        elif not obstacles:
            line.verdict = "advisory"
            line.change = b - a if kind == "delay" else 100 * (b / a - 1) if a else None
        self._result.lines.append(line)

    def _transcripts(self, side: int, row: Any) -> pd.DataFrame:
        """A row's scored clips, indexed by what they hold, since ids may differ between runs."""
        samples = self._runs[side].samples
        streamed = hasattr(row, "chunk_ms")
        beam_size = getattr(row, "beam_size", samples.suite.system(row.system).beam_size)
        own = samples.transcripts_of(row.system, "streaming" if streamed else "offline", beam_size)
        if streamed:
            own = own[(own["chunk_ms"] == row.chunk_ms) & (own["clock"] == row.clock)]
        clips = samples.clips.dropna(subset="ref").sort_index()
        if hasattr(row, "dataset"):
            clips = clips[clips["dataset"] == row.dataset]
        content = ["duration_s", "ref"]
        identity = clips[content].assign(copy=clips.groupby(content).cumcount())
        own = own[own["clip"].isin(identity.index)]
        return own.set_axis(pd.MultiIndex.from_frame(identity.loc[own["clip"]]))


def _rank_errors(line: Line, a: pd.DataFrame, b: pd.DataFrame) -> None:
    a, b = a.align(b, join="inner", axis=0)
    rate = leading_metric(a["ref"])
    errors, size = ("errors", "words") if rate == "wer" else ("char_errors", "chars")
    if not a[size].sum():
        line.obstacles = ["no scored clip in common"]
        return
    line.metric, line.clips = line.metric.replace("wer", rate), len(a)
    line.a, line.b = (float(100 * own[errors].sum() / a[size].sum()) for own in (a, b))
    line.change, low, high = paired_difference(a[errors], b[errors], a[size], a["speaker"])
    line.interval = None if low is None or high is None else (low, high)
    winner = better("A", "B", line.interval, even=0)
    line.verdict = "equal" if a[errors].equals(b[errors]) else winner or "undecided"  # type: ignore[assignment]
