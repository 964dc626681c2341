"""Figures as text, with no more digits than the measurement supports."""

from collections.abc import Callable
from functools import partial

from asrbench.metrics import Unit
from asrbench.results.rows import Interval, Spread

MISSING = "n/a"
ROUGH = "*"


def significant(value: float | None, digits: int = 2) -> str:
    """So many significant digits, and never an exponent."""
    if value is None:
        return MISSING
    if value == 0:
        return "0"
    rounded = f"{value:.{digits - 1}e}"
    decimals = digits - 1 - int(rounded.partition("e")[2])
    return f"{float(rounded):,.{max(decimals, 0)}f}"


def ends(interval: Interval | None, show: Callable) -> str:
    if interval is None:
        return MISSING
    low, high = map(show, interval)
    return f"{low} to {high}" if low[0] in "+-" else f"{low}-{high}"


def with_interval(value: float | None, interval: Interval | None, show: Callable) -> str:
    if value is None or interval is None:
        return show(value)
    return f"{show(value)} ({ends(interval, show)})"


def timing(value: float | None, interval: Interval | None = None, *, bare: bool = False) -> str:
    """Two digits, or three where the interval is within 2% either way. `bare` leaves it unsaid."""
    if interval and interval[0] == interval[1]:
        interval = None
    tight = value and interval and interval[1] - interval[0] < 0.04 * value
    show = partial(significant, digits=3 if tight else 2)
    return with_interval(value, None if bare else interval, show)


def rate(
    value: float | None, words: int | None, interval: Interval | None = None, *, bare: bool = False
) -> str:
    """An error rate. It has no decimal that one word, or its interval, would swamp."""
    decimals = 0 if (words or 0) <= 200 else 1 if (words or 0) <= 20_000 else 2
    if interval:
        width = interval[1] - interval[0]
        decimals = min(decimals, 0 if width >= 10 else 1 if width >= 1 else 2)
    return with_interval(value, None if bare else interval, partial(fixed, decimals=decimals))


def percent(
    value: float | None, words: int | None, interval: Interval | None = None, *, bare: bool = False
) -> str:
    """An error rate in a sentence."""
    figure, space, ends = rate(value, words, interval, bare=bare).partition(" ")
    return f"{figure}%{space}{ends}"


def amount(value: float, unit: Unit) -> str:
    """A figure of any metric, with its unit."""
    if unit == "bytes":
        return f"{mib(round(value))} MiB"
    return {"ms": f"{ms(value)} ms", "%": f"{fixed(value, 1)}%"}.get(
        unit, significant(value) + unit
    )


def fixed(value: float | None, decimals: int = 0) -> str:
    return MISSING if value is None else f"{value:z,.{decimals}f}"


def ms(value: float | None) -> str:
    """Whole milliseconds up to three digits, and two digits below 10 ms."""
    if value is None or abs(value) < 10:
        return significant(value)
    return fixed(value) if abs(value) < 1000 else significant(value, 3)


def word_ms(value: float | None, interval: Interval | None = None) -> str:
    """A delay from a word's end, which is known to 10 ms at best."""
    return with_interval(value, interval, lambda x: fixed(x if x is None else round(x, -1)))


def p95(text: str, rough: bool) -> str:
    """Mark the value, which may have an interval after it."""
    value, space, interval = text.partition(" ")
    return f"{value}{ROUGH}{space}{interval}" if rough and text != MISSING else text


def spread(delays: Spread, show: Callable = ms) -> str:
    """Median / p95."""
    if delays.median is None:
        return MISSING
    return f"{show(delays.median)} / {p95(show(delays.p95), delays.p95_rough)}"


def mib(size_bytes: int | None) -> str:
    return fixed(None if size_bytes is None else size_bytes / 2**20)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: list[str], most: int = 4) -> str:
    """`a, b and c`, cut short if there are many."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
