"""The batch curve: throughput and memory at each size, the knee and the ceiling."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import median_high
from typing import Any

import pandas as pd

from asrbench.analysis import figures
from asrbench.measure.batch import batch_clips, buckets, smallest_unfit
from asrbench.metrics import METRICS
from asrbench.results.conditions import conditions
from asrbench.results.records import Memory
from asrbench.results.rows import NOT_APPLICABLE, OUT_OF_TIME, BatchCurveRow, BatchRow
from asrbench.results.samples import Samples
from asrbench.suite.measures import BatchSpec
from asrbench.suite.model import System

KNEE_GAIN = 1.2
SATURATION_GAIN = 1.05
MEMORY_FIELDS = [name for name, metric in METRICS.items() if metric.kind == "memory"]


def rows(samples: Samples, system: System) -> Iterator[BatchRow]:
    spec, engine = samples.suite.measures(system).batch, samples.engines.get(system.name)
    if not spec:
        yield from _memory_alone(samples, system)
        return
    keys = _clips(samples, system, spec)
    calls = _with_passes(samples.calls_of, system, keys, ["repeat"])
    calls = calls[calls["repeat"] < spec.repeats]
    texts = _with_passes(samples.transcripts_of, system, keys, [])
    alone = texts[texts["batch_size"] == 1].set_index("clip")["text"]
    batches, unfit = (
        bool(engine and engine.abilities.batches),
        smallest_unfit(samples.log, system.name),
    )
    for size in spec.sizes:
        planned = buckets(keys, size)
        passes = calls[calls["batch_size"] == size].groupby("repeat")[["audio_s", "seconds"]]
        # A pass that lacks a batch would be over other clips than the rest of the curve.
        whole = passes.sum()[passes.size() == len(planned)]
        transcripts = texts[texts["batch_size"] == size]
        reasons: figures.Reasons = {}
        fields: dict[str, Any] = {}
        if not planned:
            reasons["row"] = f"not measured: there are not {size} distinct clips of one language"
        elif size >= unfit:
            reasons["row"], fields["out_of_memory"] = "out of memory", True
        elif whole.empty:
            reasons["row"] = figures.no_offline(samples, system, "batch")
        else:
            speeds = whole["audio_s"] / whole["seconds"].clip(lower=1e-9)
            fields = {
                "n": len(speeds) * len(planned),
                "audio_s_per_s": speeds.median(),
                "audio_s_per_s_range": (speeds.min(), speeds.max()),
                "padding_waste": _padding(samples, planned) if batches or size == 1 else None,
                **figures.scored(transcripts, reasons),
                **_memory(samples, system, _memory_records(samples, system, size), reasons),
            }
            if len(alone) == len(transcripts):
                own = transcripts.set_index("clip")["text"]
                fields["differs_from_batch_1"] = int((own != alone.reindex(own.index)).sum())
        yield BatchRow(
            system=system.name,
            batch_size=size,
            mode="streaming" if size == 1 else "offline" if batches else "sequential",
            conditions=conditions(samples, system, keys if planned else [], batch_size=size),
            failed=_failed(samples, system, keys, size),
            reasons=reasons,
            **fields,
        )


def _memory_alone(samples: Samples, system: System) -> Iterator[BatchRow]:
    """Without a batch curve: the memory of the passes over every clip, which are at batch 1."""
    if passes := _memory_records(samples, system, 1):
        texts = samples.transcripts_of(system.name, "offline", system.beam_size)
        reasons = dict.fromkeys(["audio_s_per_s", "wer"], "not measured: it takes `batch`")
        yield BatchRow(
            system=system.name,
            batch_size=1,
            mode="streaming",
            conditions=conditions(samples, system, texts["clip"]),
            failed=len(figures.failed_clips(samples, system, "offline", None)),
            **_memory(samples, system, passes, reasons),
            reasons=reasons,
        )


def _failed(samples: Samples, system: System, keys: list[str], size: int) -> int:
    measures = ("batch", "offline") if size == 1 else ("batch",)
    own = (f for f in samples.log.failures if f.is_loss and f.system == system.name)
    lost = {key for f in own if f.measure in measures and f.batch_size == size for key in f.clips}
    return len(lost.intersection(keys))


def curve(samples: Samples, system: System, own: list[BatchRow]) -> Iterator[BatchCurveRow]:
    spec, engine = samples.suite.measures(system).batch, samples.engines.get(system.name)
    if not spec or not engine:
        return
    points = [(row.batch_size, row.audio_s_per_s) for row in own if row.audio_s_per_s]
    unfit = smallest_unfit(samples.log, system.name)
    knee = saturation = None
    if not engine.abilities.batches:
        verdict = f"{NOT_APPLICABLE}: the adapter only loops over a batch"
    elif late := [str(row.batch_size) for row in own if row.reasons.get("row") == OUT_OF_TIME]:
        verdict = f"its shape is unknown, since the time limit left out batch {', '.join(late)}"
    elif len(points) < 2:
        verdict = "too few sizes were measured for a curve"
    else:
        knee, saturation = shape(points)
        verdict = f"stops improving at batch {saturation}" if saturation else "not saturated"
        verdict = f"{f'knee at batch {knee}' if knee else 'no knee'}; {verdict}"
    if unfit < math.inf:
        verdict += f"; out of memory at batch {unfit}"
    fitting = [m.batch_size for m in samples.log.all(Memory) if m.system == system.name and m.fits]
    largest, reasons = max((size for size in fitting if size < unfit), default=0), {}
    if largest + 1 != unfit:
        reasons["largest_fitting"] = (
            "not searched for; set `find_max`"
            if not spec.find_max
            else f"the search ended at batch {largest}, which fits"
            if spec.host_limit_gib or engine.on_gpu
            else "without a GPU, `find_max` needs `host_limit_gib`"
        )
    yield BatchCurveRow(
        system=system.name,
        conditions=conditions(samples, system, _clips(samples, system, spec), batch_size=knee or 1),
        knee=knee,
        saturates_at=saturation,
        largest_fitting=None if reasons else largest,
        verdict=verdict,
        reasons=reasons,
    )


def shape(points: list[tuple[int, float]]) -> tuple[int | None, int | None]:
    """The knee, and the size where throughput stops improving. The last size can be neither."""
    gains = [(b / a) ** (1 / math.log2(n / m)) for (m, a), (n, b) in pairwise(points)]
    sizes, speeds = zip(*points, strict=True)
    steps = range(len(gains))
    knee = next((sizes[i] for i in steps if max(gains[i:]) < KNEE_GAIN), None)
    best = next((sizes[i] for i in steps if max(speeds[i:]) < SATURATION_GAIN * speeds[i]), None)
    return knee, best


def _with_passes(
    table: Callable[[str, str, int], pd.DataFrame], system: System, keys: list[str], by: list[str]
) -> pd.DataFrame:
    """The curve's own rows and, for each batch of one that it did not repeat, a pass's."""
    own, passes = (table(system.name, kind, system.beam_size) for kind in ("batch", "offline"))
    both = pd.concat([own, passes[passes["clip"].isin(keys)]])
    return both[(both["batch_size"] > 1) | ~both.duplicated(["batch_size", "clip", *by])]


def _clips(samples: Samples, system: System, spec: BatchSpec) -> list[str]:
    names = samples.datasets_of(system)
    return batch_clips({k: r for k, r in samples.references.items() if r.dataset in names}, spec)


def _padding(samples: Samples, planned: list[tuple[str, ...]]) -> float:
    lengths = [[samples.references[key].duration_s for key in bucket] for bucket in planned]
    return 100 * (1 - sum(map(sum, lengths)) / sum(max(batch) * len(batch) for batch in lengths))


def _memory_records(samples: Samples, system: System, size: int) -> list[Memory]:
    return [m for m in samples.log.all(Memory) if (m.system, m.batch_size) == (system.name, size)]


def _memory(
    samples: Samples, system: System, records: list[Memory], reasons: figures.Reasons
) -> dict[str, Any]:
    """From the batch curve's own record or, without one, the median of the passes'."""
    engine = samples.engines[system.name]
    if own := [memory for memory in records if memory.repeat is None][:1] or records:
        read = {
            name: [getattr(m, name) for m in own if getattr(m, name) is not None]
            for name in MEMORY_FIELDS
        }
        for name, why in (
            ("peak_cuda_bytes", "torch allocated nothing"),
            ("peak_nvml_bytes", "NVML saw nothing"),
        ):
            if not read[name]:
                reasons[name] = why if engine.on_gpu else "no GPU in use"
        medians = {name: median_high(values) for name, values in read.items() if values}
        passes = [m for m in records if m.repeat is not None]
        by_worker = {name: [getattr(m, name) or 0 for m in passes] for name in medians if passes}
        return {**medians, "by_worker": by_worker, "nvml_method": own[0].nvml_method}
    reason = figures.unmeasured(samples, system, "memory")
    if engine.abilities.remote:
        reason = f"{NOT_APPLICABLE}: the engine is remote"
    reasons.update(dict.fromkeys(MEMORY_FIELDS, reason))
    return {}
