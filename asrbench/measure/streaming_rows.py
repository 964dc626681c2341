"""Delay and error rate at each chunk size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from asrbench.analysis import figures, paired
from asrbench.analysis.delays import Delays, delays
from asrbench.analysis.live_headline import why_no_word_times
from asrbench.measure.streaming import Pace
from asrbench.metrics import METRICS
from asrbench.results import coverage
from asrbench.results.conditions import conditions, durations
from asrbench.results.records import Stream
from asrbench.results.rows import NOT_APPLICABLE, Durations, Interval, Live, StreamingRow
from asrbench.results.samples import Samples
from asrbench.results.stats import spread_ms
from asrbench.suite.model import System

DESCRIBED = ("lookahead_ms", "context_ms", "effective_chunk_ms")
UNSETTLED = (
    "its answers leave open whether it falls behind; longer clips, word times or more "
    "`paced_audio_s` would settle it"
)


def rows(samples: Samples, system: System) -> Iterator[StreamingRow]:
    spec, engine = samples.suite.measures(system).streaming, samples.engines.get(system.name)
    if not spec:
        return
    groups = defaultdict(list)
    for stream in samples.streams:
        if (stream.system, stream.measure) == (system.name, "streaming"):
            groups[samples.references[stream.clips[0]].dataset, stream.chunk_ms].append(stream)
    paces: dict[int, Pace] = defaultdict(Pace)
    for (_, chunk_ms), streams in groups.items():
        paces[chunk_ms].add(streams, samples.references)
    for dataset in samples.datasets_of(system):
        for chunk_ms in spec.chunk_ms:
            streams, pace = groups.get((dataset, chunk_ms), []), paces[chunk_ms]
            failed = figures.failed_clips(samples, system, "streaming", chunk_ms)
            reasons: figures.Reasons = {}
            fields: dict[str, Any] = {}
            main: list[Stream] = []
            if engine and not engine.abilities.streams:
                reasons["row"] = f"{NOT_APPLICABLE}: the adapter does not stream"
            elif streams:
                fields, main = _measured(samples, system, streams, reasons)
                fields |= _described(samples, system, chunk_ms, reasons)
                fields |= {"keeps_up": pace.keeps_up, "lag_growth": pace.backlog.growth}
                if pace.keeps_up is None:
                    reasons["keeps_up"] = UNSETTLED
            elif pace.hopeless:
                reasons["row"], fields = "not measured: it cannot keep up", {"keeps_up": False}
            else:
                reasons["row"] = figures.unmeasured(samples, system, "streaming")
            at = conditions(samples, system, [s.clips[0] for s in main], chunk_ms=chunk_ms)
            at.durations = _played(samples, main)
            yield StreamingRow(
                system=system.name,
                dataset=dataset,
                chunk_ms=chunk_ms,
                conditions=at,
                failed=sum(samples.references[key].dataset == dataset for key in failed),
                reasons=reasons,
                **fields,
            )


def live(samples: Samples, streams: Sequence[Stream], reasons: figures.Reasons) -> Live:
    """The figures of some streams of one system, on one clock and at one chunk size."""
    found = _delays(samples, streams)
    transcripts = _transcripts(samples, streams)
    timed_words = sum(d.timed_words for d in found)
    matched = sum(len(d.word_lasting) for d in found)
    if transcripts.empty:
        reasons["wer"] = reasons["word_delay_ms"] = "no stream was finished"
    elif not timed_words:
        reasons["word_delay_ms"] = why_no_word_times(
            samples.references[s.clips[0]] for s in streams
        )
    elif not matched:
        reasons["word_delay_ms"] = "no word matches the reference"
    weights = _weights(samples, streams)
    working = [
        (w, s) for w, s in zip(weights, streams, strict=True) if s.due and not s.asynchronous
    ]
    if not working:
        reasons["compute_rtf"] = f"{NOT_APPLICABLE}: the engine works in the background"

    def ratio(part: list[int], whole: list[int]) -> float | None:
        return 100 * np.dot(weights, part) / np.dot(weights, whole) if any(whole) else None

    return Live(
        word_delay_ms=spread_ms([d.word_lasting for d in found], weights),
        word_first_delay_ms=spread_ms([d.word_first for d in found], weights),
        words_matched=ratio([len(d.word_lasting) for d in found], [d.timed_words for d in found]),
        time_to_first_word_ms=spread_ms([d.to_first_word for d in found], weights),
        final_delay_ms=spread_ms([d.final for d in found], weights),
        revised_partials=ratio([d.revisions for d in found], [d.updates for d in found]),
        compute_rtf=sum(w * s.busy_s for w, s in working) / sum(w * s.due[-1] for w, s in working)
        if working
        else None,
        **figures.scored(transcripts, reasons),
    )


def _measured(
    samples: Samples, system: System, streams: list[Stream], reasons: figures.Reasons
) -> tuple[dict[str, Any], list[Stream]]:
    paced = [s for s in streams if s.clock == "paced" and not s.silence_s]
    replayed = [s for s in streams if s.clock == "replay"]
    if len(replayed) < len(paced) or any(stream.asynchronous for stream in streams):
        replayed = []
    main = replayed or paced
    fields = {
        **dict(live(samples, main, reasons)),
        **_first_token(samples, paced, reasons),
        **_endpoints(samples, [s for s in streams if s.silence_s], reasons),
        "paced": live(samples, paced, {}),
        "paced_durations": _played(samples, paced),
        "clock": "replay" if replayed else "paced",
        "retries": sum(stream.retries for stream in streams),
        "alignment_delay_ms": figures.alignment_delay(
            samples, _transcripts(samples, main), reasons
        )[0],
    }
    if coverage.is_cut(samples.log):
        own: dict[str | None, list[Stream]] = {"first_token": paced}
        own["endpoint"] = [stream for stream in streams if stream.silence_s]
        fields["intervals"] = dict(_intervals(samples, defaultdict(lambda: main, own)))
    return fields, main


def _intervals(
    samples: Samples, by_source: dict[str | None, list[Stream]]
) -> Iterator[tuple[str, Interval]]:
    """Of the figures that have budgets, which a sample must be judged by."""
    for metric in {METRICS[budget.metric] for budget in samples.suite.budgets}:
        streams, interval = by_source[metric.source], None
        weights = np.array(_weights(samples, streams))
        if metric.source:
            lists = [getattr(own, metric.source) for own in _delays(samples, streams)]
            values = [[1000 * value for value in own] for own in lists]
            point = {"median": 0.5, "p95": 0.95}.get(metric.name.rpartition(".")[2])
            found = paired.spreads(
                [[0.0]] * len(values), values, weights, point, samples.suite.seed
            )
            interval = found and found.interval
        elif metric.name == "compute_rtf" and streams and all(s.due for s in streams):
            busy_s, audio_s = np.array([(max(s.busy_s, 1e-9), s.due[-1]) for s in streams]).T
            interval = paired.total(busy_s[:, None], audio_s, weights)[1]
        if interval:
            yield metric.name, interval


def _first_token(samples: Samples, paced: list[Stream], reasons: figures.Reasons) -> dict[str, Any]:
    found = _delays(samples, paced)
    spread = spread_ms([d.first_token for d in found], _weights(samples, paced))
    chunks = sum(len(stream.due) for stream in paced)
    fields = {"first_token_ms": spread, "paced_chunks": chunks}
    if not paced:
        reasons["first_token_ms"] = "no paced stream was finished"
    elif not spread.n and any(d.updates for d in found):
        reasons["first_token_ms"] = f"{NOT_APPLICABLE}: its answers give no audio position"
    else:
        fields["chunks_without_token"] = chunks - spread.n
        if not spread.n:
            reasons["first_token_ms"] = "no chunk yielded a token"
    return fields


def _endpoints(samples: Samples, streams: list[Stream], reasons: figures.Reasons) -> dict[str, Any]:
    if not streams:
        reasons["endpoint_delay_ms"] = "not measured: it takes `trailing_silence_s`"
        return {}
    spread = spread_ms([d.endpoint for d in _delays(samples, streams)], _weights(samples, streams))
    if not spread.n:
        reasons["endpoint_delay_ms"] = "it marked no endpoint before the stream was closed"
    timed = all(samples.references[stream.clips[0]].words for stream in streams)
    return {
        "endpoint_delay_ms": spread,
        "endpoints_missed": len(streams) - spread.n,
        "speech_end": "last word" if timed else "end of clip",
    }


def _described(
    samples: Samples, system: System, chunk_ms: int, reasons: figures.Reasons
) -> dict[str, Any]:
    declared = {"lookahead_ms": samples.engines[system.name].abilities.lookahead_ms}
    settings = {**declared, **samples.settings.get((system.name, system.beam_size, chunk_ms), {})}
    fields: dict[str, Any] = {"method": str(settings["method"]) if settings.get("method") else None}
    for name in DESCRIBED:
        if isinstance(value := settings.get(name), int | float):
            fields[name] = value
        else:
            reasons[name] = str(value or f"{NOT_APPLICABLE}: the adapter declares none")
    return fields


def _weights(samples: Samples, streams: Sequence[Stream]) -> list[float]:
    if streams and streams[0].clock == "replay":
        return coverage.weights(samples, (stream.clips[0] for stream in streams)).tolist()
    return [samples.references[stream.clips[0]].weight for stream in streams]


def _played(samples: Samples, streams: Sequence[Stream]) -> Durations:
    """The clips' lengths, where a stream that was stopped counts as far as it got."""
    seconds = [
        s.due[-1] if s.stopped and s.due else samples.references[s.clips[0]].duration_s
        for s in streams
    ]
    places = samples.places(stream.clips[0] for stream in streams)
    return durations(np.array(seconds), samples.band_edges, coverage.sampled(samples, places))


def _delays(samples: Samples, streams: Sequence[Stream]) -> list[Delays]:
    return [delays(stream, samples.references[stream.clips[0]].words) for stream in streams]


def _transcripts(samples: Samples, streams: Sequence[Stream]) -> pd.DataFrame:
    if not streams:
        return samples.transcripts.iloc[:0]
    first = streams[0]
    own = samples.transcripts_of(first.system, first.measure, first.beam_size)
    same = (own["chunk_ms"] == first.chunk_ms) & (own["clock"] == first.clock)
    return own[same & own["clip"].isin({stream.clips[0] for stream in streams})]
