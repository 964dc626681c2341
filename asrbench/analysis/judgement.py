"""Any metric of the catalogue, compared between two configurations on the clips of one dataset."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from asrbench.analysis import paired, unpaired
from asrbench.analysis.evidence import Evidence, Offline, Streamed, Turned
from asrbench.analysis.paired import Change, Verdict
from asrbench.analysis.unpaired import Lags, Timed
from asrbench.metrics import Metric
from asrbench.results.coverage import is_cut
from asrbench.results.stats import MIN_WORKERS
from asrbench.suite.model import Price

#: A system that failed on more of the audio than this is not called faster for what is left.
FAILED_SHARE = 0.05
MORE_TIME = "it takes more time: run again with `--resume`"
_POINTS = {"median": 0.5, "p95": 0.95}


@dataclass(frozen=True)
class Judgement:
    """B's change from A, and the verdict on it."""

    found: Change
    verdict: Verdict
    #: If it is undecided, what would settle it.
    to_settle: str | None = None

    @classmethod
    def of(cls, metric: Metric, found: Change) -> "Judgement":
        verdict = paired.verdict(metric, found)
        return cls(
            found, verdict, paired.to_settle(metric, found) if verdict == "undecided" else None
        )

    @classmethod
    def across_sittings(
        cls, metric: Metric, found: Change, a: Timed, b: Timed, lags_ms: Lags | None = None
    ) -> "Judgement":
        """As `of`, for sides that a resumed run may have measured at different times."""
        if not unpaired.apart(metric, a, b):
            return cls.of(metric, found)
        result = cls.of(metric, unpaired.allowed_for(metric, found, a, b, lags_ms))
        if result.to_settle and paired.verdict(metric, found) != "undecided":
            return replace(result, to_settle=unpaired.TO_SETTLE)
        return result

    @classmethod
    def spoilt_by(cls, found: Change, system: str) -> "Judgement":
        return cls(found, "undecided", f"it takes a run in which {system} finishes every clip")


def judge(metric: Metric, a: Evidence, b: Evidence) -> Judgement | None:
    """None where the two have no clip with this metric in common."""
    if (found := _change(metric, a, b)) is None:
        return None
    found = replace(found, unheard=max(round(a.clips["weight"].sum()) - len(a.clips), 0))
    sides, lags_ms = (_timed(a), _timed(b)), None
    if metric.kind == "delay" and unpaired.apart(metric, *sides):
        lags_ms = _lag_ms(a, found.a), _lag_ms(b, found.b)
    result = Judgement.across_sittings(metric, found, *sides, lags_ms)
    favoured = {"better": [(b, a)], "worse": [(a, b)]}
    for own, other in favoured.get(result.verdict, [(a, b), (b, a)]):
        lost = other.finished & own.tried & ~own.finished
        decided = result.verdict != "undecided"
        if lost.any() and not (decided and _holds_despite(metric, a, b, lost, result.verdict)):
            return Judgement.spoilt_by(result.found, own.system.name)
    if result.to_settle and _lacks_time(a, b, result.found):
        return replace(result, to_settle=MORE_TIME)
    return result


def _lacks_time(a: Evidence, b: Evidence, found: Change) -> bool:
    """Whether a time limit left out samples that would narrow this change."""
    if not is_cut(a.samples.log):
        return False
    if found.needs == "workers" and (found.workers or 0) < MIN_WORKERS:
        specs = (a.samples.suite.measures(own.system).rtf for own in (a, b))
        timed_again = all(spec and spec.repeats >= MIN_WORKERS for spec in specs)
        if timed_again and isinstance(a, Offline):
            return True
    return a.takes_every_clip and not (a.tried & b.tried).all()


def _timed(own: Evidence) -> Timed:
    if isinstance(own, Offline):
        return Timed(own.samples, own.system, "offline", own.beam_size)
    return Timed(own.samples, own.system, "turns" if isinstance(own, Turned) else "streaming")


def _lag_ms(own: Evidence, delay_ms: float) -> float:
    """The most of a delay that is the engine's own time, and no wait for audio or silence."""
    if isinstance(own, Turned) and own.wait != "own":
        return max(delay_ms - own.wait, 0)
    if isinstance(own, Streamed):
        sources = (list(chain(*own.values(source))) for source in ("first_token", "final"))
        if lags := [float(np.quantile(values, 0.95)) for values in sources if values]:
            return min(abs(delay_ms), max(*lags, 0))
    return abs(delay_ms)


def _holds_despite(
    metric: Metric, a: Evidence, b: Evidence, lost: np.ndarray, verdict: Verdict
) -> bool:
    """Whether a verdict stands though the side that it favours did not finish these clips."""
    if metric.counts and metric.per == 100:
        found = _rate(metric, a, b, lost)
        return found is not None and paired.verdict(metric, found) == verdict
    heard = lost | (a.finished & b.tried)
    audio = a.clips["duration_s"].to_numpy() * a.weights(np.flatnonzero(heard))
    return bool(audio[lost].sum() <= FAILED_SHARE * audio[heard].sum())


def _change(metric: Metric, a: Evidence, b: Evidence) -> Change | None:
    if metric.counts:
        return _rate(metric, a, b)
    point, seed = _POINTS.get(metric.name.rpartition(".")[2]), a.samples.suite.seed
    weights = a.weights(np.flatnonzero(a.finished & b.finished))
    audio_s = a.clips["duration_s"].to_numpy()
    same_workers = a.system.name == b.system.name
    if isinstance(a, Turned) and isinstance(b, Turned):
        if metric.kind == "delay":
            return paired.spreads(a.final_ms(), b.final_ms(), weights, point, seed)
        shared = sorted(a.outcomes.keys() & b.outcomes.keys())
        first, second = ([int(own.outcomes[n].cut_off) for n in shared] for own in (a, b))
        return paired.rates(first, second, np.ones(len(shared)), weights=weights[shared])
    if isinstance(a, Streamed) and isinstance(b, Streamed):
        if metric.source:
            return paired.spreads(
                a.values(metric.source), b.values(metric.source), weights, point, seed
            )
        return paired.totals(_busy_s(a), _busy_s(b), audio_s, weights, same_workers)
    assert isinstance(a, Offline) and isinstance(b, Offline)
    if metric.name == "cost_per_audio_hour":
        return _cost(a, b, audio_s, weights)
    if point is None:
        return paired.totals(a.seconds, b.seconds, audio_s, weights, same_workers)
    before, after = (own.seconds / audio_s[:, None] for own in (a, b))
    return paired.ratio_of_quantiles(before, after, weights, point, seed, same_workers)


def _rate(
    metric: Metric, a: Evidence, b: Evidence, lost: np.ndarray | None = None
) -> Change | None:
    """On the clips that both finished and, as wholly wrong for the side that lacks them, `lost`."""
    columns = metric.columns(a.clips["leading_metric"].iloc[0]) if len(a.clips) else None
    if not columns:
        return None
    count, total = columns
    shared = np.flatnonzero(a.finished & b.finished)
    if not a.transcripts[total].any():
        return None
    first, second = (own.units(shared, count, total) for own in (a, b))
    if lost is not None:
        first, second = (
            pd.concat([kept, _lost(metric, own, other, np.flatnonzero(lost), columns)])
            for kept, own, other in ((first, a, b), (second, b, a))
        )
    if not first[total].sum() or not second[total].sum():
        return None
    # Optional words make the totals differ a little.
    scale = (first[total] @ first["weight"]) / (second[total] @ second["weight"])
    found = paired.rates(
        first[count], second[count] * scale, first[total], first["speaker"], first["weight"]
    )
    return found and replace(paired.scaled(found, metric.per / 100), clips=len(shared))


def _lost(
    metric: Metric, own: Evidence, other: Evidence, rows: np.ndarray, columns: tuple[str, str]
) -> pd.DataFrame:
    if own.finished[rows].all():
        return own.transcripts.loc[rows]
    theirs, (count, total) = other.transcripts.loc[rows], columns
    return theirs.assign(**{count: 0 if metric.better == "higher" else theirs[total]})


def _busy_s(evidence: Streamed) -> np.ndarray:
    busy_s = np.full((len(evidence.clips), 1), np.nan)
    for row, stream in evidence.streams().items():
        if not stream.asynchronous and not stream.stopped:
            busy_s[row] = stream.busy_s
    return busy_s


def _cost(a: Offline, b: Offline, audio_s: np.ndarray, weights: np.ndarray) -> Change | None:
    """Of an audio hour, with one clip at a time on the machine."""
    prices = [own.system.price or Price() for own in (a, b)]
    if not all(price.per_audio_hour or price.per_machine_hour for price in prices):
        return None
    first, second = (
        own.seconds * (price.per_machine_hour or 0) + audio_s[:, None] * (price.per_audio_hour or 0)
        for own, price in zip((a, b), prices, strict=True)
    )
    timed = any(price.per_machine_hour for price in prices)
    return paired.totals(first, second, audio_s, weights, same_workers=not timed)
