"""A budget, checked against one row of a report."""

from typing import Literal

from asrbench.metrics import Unit
from asrbench.results.rows import Interval, Model
from asrbench.suite.quantities import show_amount

BudgetStatus = Literal["met", "missed", "skipped", "unmeasured", "unmatched"]


class BudgetRow(Model):
    system: str | None
    metric: str
    title: str = ""
    """The metric in words. `wer` is CER where that leads the row's clips."""
    table: str = ""
    where: str
    """The row's dataset, band, chunk size and so on, in words."""
    dataset: str | None = None
    unit: Unit
    max: float | None = None
    min: float | None = None
    value: float | None = None
    interval: Interval | None = None
    """Where a time limit made the value an estimate: the interval that it is judged by."""
    status: BudgetStatus
    """`skipped`: a budget for every system does not apply to this one. `unmeasured`: the run
    has no figure for the whole row, or none that decides.
    `unmatched`: the suite never produces the figure."""
    reason: str | None = None

    @property
    def limit_text(self) -> str:
        limits = ((">=", self.min), ("<=", self.max))
        return ", ".join(f"{s} {show_amount(v, self.unit)}" for s, v in limits if v is not None)

    @property
    def value_text(self) -> str:
        return "-" if self.value is None else show_amount(self.value, self.unit)
