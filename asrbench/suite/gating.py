"""The `budgets` and `gate` sections of a suite."""

from asrbench.suite.fields import Section


class Budget(Section):
    system: str | None = None
    metric: str
    max: float | None = None


class GateSpec(Section):
    pass
