"""The batch curve: throughput and memory at each size, the knee and the ceiling."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import pandas as pd

from asrbench.analysis import figures
from asrbench.measure.batch import batch_clips, buckets, smallest_unfit
from asrbench.results.conditions import conditions
from asrbench.results.records import Memory
from asrbench.results.rows import NOT_APPLICABLE, BatchCurveRow, BatchRow
from asrbench.results.samples import Samples
from asrbench.suite.measures import BatchSpec
from asrbench.suite.model import System

KNEE_GAIN = 1.2
SATURATION_GAIN = 1.05
MEMORY_FIELDS = ("loaded_rss_bytes", "peak_rss_bytes", "peak_cuda_bytes", "peak_nvml_bytes")


def rows(samples: Samples, system: System) -> Iterator[BatchRow]:
    spec, engine = samples.suite.measures(system).batch, samples.engines.get(system.name)
    if not spec:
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
                **_memory(samples, system, size, reasons),
            }
            if len(alone) == len(transcripts):
                own = transcripts.set_index("clip")["text"]
                fields["differs_from_batch_1"] = int((own != alone.reindex(own.index)).sum())
        yield BatchRow(
            system=system.name,
            batch_size=size,
            mode="streaming" if size == 1 else "offline" if batches else "sequential",
            conditions=conditions(samples, system, keys if planned else [], batch_size=size),
            reasons=reasons,
            **fields,
        )


def curve(samples: Samples, system: System, own: list[BatchRow]) -> Iterator[BatchCurveRow]:
    spec, engine = samples.suite.measures(system).batch, samples.engines.get(system.name)
    if not spec or not engine:
        return
    points = [(row.batch_size, row.audio_s_per_s) for row in own if row.audio_s_per_s]
    unfit = smallest_unfit(samples.log, system.name)
    knee = saturation = None
    if not engine.abilities.batches:
        verdict = f"{NOT_APPLICABLE}: the adapter only loops over a batch"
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


def _memory(
    samples: Samples, system: System, size: int, reasons: figures.Reasons
) -> dict[str, Any]:
    engine = samples.engines[system.name]
    for memory in samples.log.all(Memory):
        if (memory.system, memory.batch_size) == (system.name, size):
            on_gpu = engine.on_gpu
            if memory.peak_cuda_bytes is None:
                reasons["peak_cuda_bytes"] = (
                    "torch allocated nothing" if on_gpu else "no GPU in use"
                )
            if memory.peak_nvml_bytes is None:
                reasons["peak_nvml_bytes"] = "NVML saw nothing" if on_gpu else "no GPU in use"
            return {field: getattr(memory, field) for field in (*MEMORY_FIELDS, "nvml_method")}
    reason = figures.unmeasured(samples, system, "memory")
    if engine.abilities.remote:
        reason = f"{NOT_APPLICABLE}: the engine is remote"
    reasons.update(dict.fromkeys(MEMORY_FIELDS, reason))
    return {}
