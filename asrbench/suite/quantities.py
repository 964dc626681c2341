"""Amounts as people type them: `300`, `300 ms`, `1.5 GiB`, `5%`."""

import math
import re

from asrbench.metrics import Unit

_SECONDS = {"us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
_SUFFIXES: dict[Unit, dict[str, float]] = {
    "": {},
    "x": {"x": 1},
    "%": {"%": 1},
    "ms": {suffix: seconds * 1000 for suffix, seconds in _SECONDS.items()},
    "s": _SECONDS,
    "bytes": {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30},
}
_AMOUNT = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([^\d\s.,]*)\s*", re.I)


def parse_amount(typed: object, unit: Unit) -> float:
    """An amount in `unit`, which a bare number is taken to be in. Raises ValueError."""
    factors = {"": 1.0} | {suffix.lower(): factor for suffix, factor in _SUFFIXES[unit].items()}
    match = _AMOUNT.fullmatch(str(typed))
    if not match or match[2].lower() not in factors or not math.isfinite(float(match[1])):
        units = f", alone or with {', '.join(_SUFFIXES[unit])}" if _SUFFIXES[unit] else ""
        raise ValueError(f"{typed!r} is not a number{units}")
    return float(match[1]) * factors[match[2].lower()]


def parse_percent(typed: object) -> float:
    """`5%` as 5.0. A bare number could be a share or a percentage, so it is refused."""
    if not str(typed).strip().endswith("%"):
        raise ValueError(f"write {typed!r} as a percentage with its sign, such as 5%")
    percent = parse_amount(typed, "%")
    if percent < 0:
        raise ValueError(f"{typed} is negative")
    return percent


def show_amount(value: float, unit: Unit) -> str:
    if unit == "bytes":
        value, suffix = value / 2**20, " MiB"
    else:
        suffix = f" {unit}" if unit in ("ms", "s") else unit
    return (f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}") + suffix
