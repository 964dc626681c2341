"""What a caller felt in each utterance, and the figures of several."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from asrbench.results import stats
from asrbench.results.conditions import conditions
from asrbench.results.records import Emission, Stream
from asrbench.results.rows import Conditions, Interval
from asrbench.results.samples import Samples
from asrbench.results.turn_records import Wait, turn_measure, wait_of
from asrbench.results.turns import TurnDelay
from asrbench.scoring.timing import timeline
from asrbench.stages import ADAPTER_STAGES
from asrbench.suite.model import System

#: The least n for which the largest of n values exceeds the p99 with 95% confidence.
P99_CLIPS = 299
#: The audio is already decoded, and the wait and all of the adapter's time count.
BOUNDARY = "speech-end-to-text"


class Outcome(NamedTuple):
    #: From the end of speech to the final text.
    final_s: float
    cut_off: bool
    #: The engine's own endpointing never ended it.
    missed: bool = False


def played(samples: Samples, system: str, wait: Wait) -> list[Stream]:
    wanted = system, turn_measure(wait)
    return [stream for stream in samples.streams if (stream.system, stream.measure) == wanted]


def turn_conditions(
    samples: Samples, system: System, clips: Iterable[str], chunk_ms: int | None
) -> Conditions:
    at = conditions(samples, system, clips, chunk_ms=chunk_ms)
    at.boundary, at.stages = BOUNDARY, list(ADAPTER_STAGES)
    if not chunk_ms and system.name in samples.engines:
        at.decoding = samples.engines[system.name].settings
    return at


def marks_endpoint(stream: Stream) -> bool:
    """Whether the engine called any text final before its stream was closed."""
    own = wait_of(stream.measure) == "own"
    return own and any(emission.final for emission in stream.emissions[:-1])


def outcome(stream: Stream) -> Outcome | None:
    """None if the clip had no speech, or was not finished."""
    assert stream.utterance
    end_s, emissions = stream.utterance.end_s, stream.emissions
    if end_s is None or stream.stopped or not emissions:
        return None
    if wait_of(stream.measure) != "own":
        return Outcome(max(emission.at for emission in emissions) - end_s, len(emissions) > 1)
    shown, text, cut_off = timeline(emissions), "", False
    for emission in emissions[:-1]:
        text = text[: emission.keep] + emission.add
        if emission.final and text.strip():
            words = timeline([Emission(0, 0, text, None, True)]).words
            cut_off |= emission.at < end_s or len(words) < len(shown.words)
    missed = shown.endpoint is None
    at = emissions[-1].at if shown.endpoint is None else shown.endpoint
    return Outcome(max(at - end_s, 0), cut_off, missed)


def summary(samples: Samples, streams: Sequence[Stream], wait: Wait) -> dict[str, Any]:
    """The delays and cut-offs of streams at one wait, as fields of a row."""
    found = [(own, s.clips[0]) for s in streams if (own := outcome(s))]
    if not found:
        return {}
    weights = np.array([samples.references[key].weight for _, key in found])
    final_ms = np.array([1000 * own.final_s for own, _ in found]).round(3)
    share = float(np.average([own.cut_off for own, _ in found], weights=weights))
    # Unequal weights make fewer utterances, in effect.
    count = weights.sum() ** 2 / (weights @ weights)
    fields = {
        "final_ms": _spread(final_ms, weights, count),
        "cut_off": 100 * share,
        "cut_off_interval": _exact_interval(share, count),
    }
    if wait == "own":
        return fields | {"endpoints_missed": sum(own.missed for own, _ in found)}
    return fields | {"after_wait_ms": _spread(final_ms - wait, weights, count)}


def _spread(values: np.ndarray, weights: np.ndarray, count: float) -> TurnDelay:
    return TurnDelay(
        **dict(stats.spread(values, int(count + 1e-6), weights)),
        p99=stats.quantiles(values, [0.99], weights)[0],
        p99_rough=count + 1e-6 < P99_CLIPS,
    )


def _exact_interval(share: float, count: float) -> Interval:
    """Clopper and Pearson's, in percent."""
    hits, others = share * count, (1 - share) * count
    low = betaincinv(hits, others + 1, 0.025) if share > 0 else 0
    high = betaincinv(hits + 1, others, 0.975) if share < 1 else 1
    return 100 * float(low), 100 * float(high)
