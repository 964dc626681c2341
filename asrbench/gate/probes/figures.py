"""The probes of figures that each side gives once a block: memory, and any row of a report."""

from abc import abstractmethod

import numpy as np

from asrbench.gate.block import Block
from asrbench.gate.order import Order
from asrbench.gate.probes.base import Context, Probe, hold
from asrbench.gate.questions import Question, one_sided
from asrbench.gate.rows import APART, rows_of
from asrbench.gate.sequential import MIN_BLOCKS, mean_bounds, ratio_bounds
from asrbench.gate.verdict import Check
from asrbench.measure.load import levels
from asrbench.results.capacity import LoadRow
from asrbench.results.rows import Row


class FigureProbe(Probe):
    """A probe with one figure for each side and block."""

    #: After this many blocks without a figure, a side is taken to have none.
    patience = MIN_BLOCKS

    def __init__(self, question: Question, context: Context) -> None:
        super().__init__(question, context)
        self._figures: list[list[float | None]] = []

    @abstractmethod
    def read(self, block: Block) -> list[object]:
        """Both sides' records or rows, or nothing if the block did not measure them."""

    def add(self, block: Block) -> None:
        if not block.rerun and (both := self.read(block)):
            self._figures.append([*map(self.question.metric.of, both)])

    def check(self) -> Check:
        pairs = np.array([both for both in self._figures if None not in both], dtype=float)
        if not len(pairs):
            if len(self._figures) < self.patience:
                return self.unmeasured()
            sides = zip(*self._figures, strict=True)
            old, new = ("has no such figure" if {*side} == {None} else None for side in sides)
            return one_sided(self.question, old, new) or self.unmeasured()
        metric, look = self.question.metric, self.context.look
        baseline, candidate = pairs.mean(axis=0).tolist()
        worse = pairs[:, ::-1] if metric.better == "higher" else pairs
        if metric.kind in ("time", "memory"):
            bounds, scale = ratio_bounds(worse, look), "%"
            floor = self.floor / max(baseline, 1) if metric.kind == "memory" else 0
            allowed = 100 * max(self.margin, floor)
        else:
            bounds = mean_bounds(worse[:, 1] - worse[:, 0], look)
            scale = {"%": "points", "ms": "ms"}.get(metric.unit, "")
            allowed = max(self.margin * abs(baseline), self.floor)
        check = self.decided(
            bounds, allowed, len(pairs), scale=scale, baseline=baseline, candidate=candidate
        )
        if sum((new is None) - (old is None) for old, new in self._figures) > 0:
            hold(check, "the candidate sometimes has no such figure")
        return check


class MemoryProbe(FigureProbe):
    patience = 1

    def read(self, block: Block) -> list[object]:
        return [*block.memory.get(self.question.setting, ())]


class RowProbe(FigureProbe):
    """It reads a metric from the rows that a report of the block would have."""

    @property
    def coverage(self) -> Order | None:
        return None if self.question.table in APART else self.order

    def read(self, block: Block) -> list[object]:
        question = self.question
        if not question.gated and self._figures:  # rows are slow to make
            return []
        rows = rows_of(block, question.setting, question.table, self.context.log, self.context.pair)
        own = {row.system: row for row in rows if self._selects(row)}
        return [own[name] for name in self.context.pair] if len(own) == 2 else []

    def next_round(self) -> list[str]:
        """A row of the batch curve needs every batch."""
        return [*self.question.clips] if self.question.table == "batch" else super().next_round()

    def _selects(self, row: Row) -> bool:
        return all(getattr(row, key, v) == v for key, v in self.question.selection.items())


class LoadProbe(RowProbe):
    """Under load a failed call is a result, and the delay is that of the calls that are left."""

    def __init__(self, question: Question, context: Context) -> None:
        super().__init__(question, context)
        self._rows: list[list[LoadRow]] = []

    def read(self, block: Block) -> list[object]:
        if both := super().read(block):
            self._rows.append(both)  # type: ignore[arg-type]
        return both

    def check(self) -> Check:
        if not self._rows:
            return self.unmeasured()
        shares = np.array([[row.errors / max(row.calls, 1) for row in own] for own in self._rows])
        old, new = shares.mean(axis=0)
        reason = f"{new:.0%} of the candidate's calls failed, against {old:.0%}"
        if len(shares) >= MIN_BLOCKS and new and not old and shares[:, 1].all():
            return self.question.check("regression", reason=reason)
        if mean_bounds(shares[:, 1] - shares[:, 0], self.context.look).low > 0:
            return self.question.check("regression", reason=reason)
        if self._overloaded() and (old or not new):
            return self.question.check("skipped", reason="the baseline misses its budget there")
        check = super().check()
        if new > old * (1 + self.margin):
            hold(check, reason)
        return check

    def _overloaded(self) -> bool:
        """Past capacity a delay is that of a growing queue. The lightest level always counts."""
        spec = self.context.job.launches[self.context.pair.candidate].system.measure
        assert spec
        assert spec.load
        setting = self.question.setting
        lightest = min(own.amount for own in levels(spec.load) if own.traffic == setting.traffic)
        return setting.level > lightest and all(old.meets_budget is False for old, _ in self._rows)
