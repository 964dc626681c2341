"""`gate.json`: what a gate found."""

from typing import Literal

from pydantic import Field

from asrbench.errors import Exit
from asrbench.metrics import Unit
from asrbench.results.rows import Model

SCHEMA_VERSION = 1
LOAD_TIME = "load_time_s"

Status = Literal["pass", "regression", "inconclusive", "missing", "skipped", "not gated"]
Verdict = Literal["pass", "regression", "inconclusive", "incomplete"]
Scale = Literal["%", "ms", "s", "points", ""]

_EXITS: dict[Verdict, Exit] = {
    "pass": Exit.OK,
    "regression": Exit.REGRESSION,
    "incomplete": Exit.INCOMPLETE,
    "inconclusive": Exit.INCONCLUSIVE,
}


class Check(Model):
    """One metric of one system. Changes are in `scale`, and positive means worse."""

    system: str
    metric: str
    where: str = ""
    """Its band, dataset, chunk size or batch size."""
    status: Status
    unit: Unit
    baseline: float | None = None
    candidate: float | None = None
    scale: Scale = "%"
    change: float | None = None
    low: float | None = None
    high: float | None = None
    allowed: float | None = None
    """The margin, or the floor where that is larger."""
    resolvable: float | None = None
    """The smallest change that this run would have called a regression."""
    blocks: int = 0
    stage: str | None = None
    """The stage whose time grew most, and by how much a call."""
    stage_ms: float | None = None
    reason: str | None = None
    heard: int | None = None
    """How many of its `clips` the gate heard."""
    clips: int | None = None
    slow_clips: list[str] = Field(default_factory=list)
    """The clips on which the candidate stalls every time, worst first."""
    more_blocks: int | None = None
    """If inconclusive, about how many more blocks would decide. Null if too close to call."""

    @property
    def label(self) -> str:
        return f"{self.metric} ({self.where})" if self.where else self.metric


class Sides(Model):
    """What a baseline and its candidate share, and where they differ."""

    baseline: str
    candidate: str
    shared: list[str]
    different: dict[str, str]


class GateResult(Model):
    schema_version: int = SCHEMA_VERSION
    name: str
    verdict: Verdict
    blocks: int
    seconds: float
    error_rate: float
    conditions: dict[str, str]
    """The six portability fields."""
    sides: list[Sides]
    checks: list[Check]
    not_gated: list[Check] = Field(default_factory=list)
    """Loading time, and the metrics that were measured without being gated."""
    failures: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    more_s: float | None = None
    """If inconclusive, about how much longer it would take to decide. Null if too close to call."""

    @property
    def exit_code(self) -> Exit:
        return _EXITS[self.verdict]


def verdict_of(checks: list[Check], failures: list[str]) -> Verdict:
    statuses = {check.status for check in checks}
    if failures:
        return "incomplete"
    if "regression" in statuses:
        return "regression"
    if "missing" in statuses:
        return "incomplete"
    return "pass" if statuses - {"skipped"} == {"pass"} else "inconclusive"
