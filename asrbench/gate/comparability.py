"""What must be equal for two stored figures to be ranked."""

from typing import Literal

from asrbench.report.portability import LABELS, six
from asrbench.results.rows import Conditions

Kind = Literal["errors", "time", "delay", "memory"]

AUDIO = "audio or references"
_ALL: tuple[Kind, ...] = ("errors", "time", "delay", "memory")
_COSTS: tuple[Kind, ...] = ("time", "delay", "memory")

#: The kinds of figure that each condition affects. Error rates use the clips in common.
AFFECTS: dict[str, tuple[Kind, ...]] = {
    "boundary": ("time", "delay"),
    "durations": _COSTS,
    "batch size": _ALL,
    "beam size": _ALL,
    "hardware": _COSTS,
    "warm-up": ("time", "delay"),
    AUDIO: _ALL,
    "numeric precision": _ALL,
    "normaliser": ("errors",),
    "clock": ("delay",),
}


def differences(a: Conditions, b: Conditions) -> dict[str, tuple[str, str]]:
    """Each condition that differs, with its two values."""
    shown = six(a), six(b)
    found = {
        label.lower(): (shown[0][label], shown[1][label])
        for field, label in LABELS.items()
        if _value(a, field) != _value(b, field)
    }
    for name, field in ("numeric precision", "dtype"), ("normaliser", "normalizer"):
        if _value(a, field) != _value(b, field):
            found[name] = str(_value(a, field) or "unknown"), str(_value(b, field) or "unknown")
    return found


def _value(conditions: Conditions, field: str) -> object:
    if field == "durations":  # band edges decide which clips a row has, and affect it no further
        return conditions.durations.model_dump(exclude={"band_edges_s", "band_clips"})
    return getattr(conditions, field)
