"""Allowing for two times that were measured in different sittings of a run."""

from dataclasses import dataclass, replace

from asrbench.analysis.paired import Change
from asrbench.metrics import Metric
from asrbench.results.rows import Interval
from asrbench.results.samples import Samples
from asrbench.results.sittings import Slowdown
from asrbench.suite.model import System

#: Where no slowdown was measured, a verdict must hold if either sitting was this much slower.
UNKNOWN_SLOWDOWN = 2
#: A slowdown that a delay is allowed is taken to be known within this factor.
SLOWDOWN_ERROR = 1.05
TO_SETTLE = "it takes a new run, which measures both in one sitting"

#: How much of each side's delay can be the engine's own time, in milliseconds.
Lags = tuple[float, float]


@dataclass(frozen=True)
class Timed:
    """When one side of a comparison was measured."""

    samples: Samples
    system: System
    measure: str
    #: For `offline` alone, whose times are paired with the anchor's already.
    beam_size: int | None = None

    @property
    def sittings(self) -> set[int]:
        return set(self.samples.sittings.of(self.system.name, self.measure, self.beam_size))

    @property
    def slowdown(self) -> Slowdown:
        return self.samples.sittings.slowdown(self.system.name, self.measure, self.beam_size)

    def is_anchor_of(self, other: "Timed") -> bool:
        return (self.system.name, self.beam_size) == (other.slowdown.anchor, self.system.beam_size)


def apart(metric: Metric, a: Timed, b: Timed) -> bool:
    """Whether a change in the machine's speed could show in this comparison."""
    timed = metric.kind in ("time", "delay") and metric.tables[0] != "accuracy"
    return timed and a.sittings != b.sittings and bool(a.sittings and b.sittings)


def allowed_for(
    metric: Metric, found: Change, a: Timed, b: Timed, lags_ms: Lags | None = None
) -> Change:
    """The change with the slowdown taken out of a time, and an interval that covers the doubt.

    What slowed the anchor may have slowed another system less, so the interval holds both with
    the slowdown and without. A delay stays as measured. Without `lags_ms`, all of it may be slowed.
    """
    slowdowns = [side.slowdown for side in (a, b)]
    first, second = (
        own.factor if _scales(metric, side.system) else 1
        for own, side in zip(slowdowns, (a, b), strict=True)
    )
    remote = {side.samples.engines[side.system.name].abilities.remote for side in (a, b)}
    # The factors that each side's figure may yet have to be divided by.
    doubts = [(1 / first, 1 / second)]
    if metric.kind == "delay":
        doubts = [(first * SLOWDOWN_ERROR, second), (first, second * SLOWDOWN_ERROR)]
    elif a.measure != "offline":
        found = _divided(metric, found, first, second)
    elif a.is_anchor_of(b) or b.is_anchor_of(a):
        return found
    if len(remote) == 1 and not slowdowns[0].sittings & slowdowns[1].sittings:
        doubts += [(UNKNOWN_SLOWDOWN, 1)] * _scales(metric, a.system)
        doubts += [(1, UNKNOWN_SLOWDOWN)] * _scales(metric, b.system)
    others = [_divided(metric, found, *doubt, lags_ms) for doubt in doubts]
    return replace(
        found,
        interval=_covering([own.interval for own in (found, *others)]),
        by_clip=_covering([own.by_clip for own in (found, *others)]),
    )


def _scales(metric: Metric, system: System) -> bool:
    by_machine = bool(system.price and system.price.per_machine_hour)
    return by_machine or metric.name != "cost_per_audio_hour"


def _divided(
    metric: Metric, found: Change, first: float, second: float, lags_ms: Lags | None = None
) -> Change:
    """The change if each side's machine had been so many times as fast."""
    if metric.kind == "delay":
        lags = lags_ms or (abs(found.a), abs(found.b))
        a, b = found.a - lags[0] * (1 - 1 / first), found.b - lags[1] * (1 - 1 / second)
        scale, offset = 1.0, (b - a) - (found.b - found.a)
    else:
        power = 1 if metric.better == "higher" else -1
        a, b = found.a * first**power, found.b * second**power
        scale = (second / first) ** power
        offset = 100 * (scale - 1)

    def moved(ends: Interval | None) -> Interval | None:
        return ends and (ends[0] * scale + offset, ends[1] * scale + offset)

    change = found.change * scale + offset
    intervals = {"interval": moved(found.interval), "by_clip": moved(found.by_clip)}
    return replace(found, a=a, b=b, change=change, **intervals)  # type: ignore[arg-type]


def _covering(intervals: list[Interval | None]) -> Interval | None:
    ends = [end for interval in intervals for end in interval or ()]
    return (min(ends), max(ends)) if ends else None
