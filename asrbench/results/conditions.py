"""The six fields that go with every row."""

from collections.abc import Iterable

import numpy as np

from asrbench.results.coverage import sampled
from asrbench.results.records import Engine, Host
from asrbench.results.rows import NOT_APPLICABLE, UNDISCLOSED, Conditions, Durations
from asrbench.results.samples import Samples
from asrbench.stages import ADAPTER_STAGES
from asrbench.suite.model import System

#: A stream's audio is already decoded, and all of the adapter's time counts.
STREAM_BOUNDARY = "chunk-to-text"


def conditions(
    samples: Samples,
    system: System,
    clips: Iterable[str],
    *,
    batch_size: int = 1,
    beam_size: int | None = None,
    chunk_ms: int | None = None,
    untimed: bool = False,
    of_all: bool = False,
) -> Conditions:
    """An `untimed` row holds error rates alone, which any node of a cluster may have made.

    A row `of_all` has every file that its system heard in one part of a dataset, such as a band.
    """
    suite, engine = samples.suite, samples.engines.get(system.name)
    distinct = np.flatnonzero(np.bincount(samples.places(clips)))
    normalizers = set(samples.normalizers.values())
    if len(distinct) and len(normalizers) > 1:
        parts = samples.clips[["dataset", "language"]].iloc[distinct].drop_duplicates()
        normalizers = {samples.normalizers[dataset, language] for dataset, language in parts.values}
    beam_size = beam_size or system.beam_size
    settings = samples.settings.get((system.name, beam_size, chunk_ms), {})
    dtype = settings.get("dtype") or (engine and engine.settings.get("dtype"))
    beam: int | str = beam_size
    if engine and not engine.abilities.beams:
        stated = "beam_size" in system.model_fields_set
        beam = NOT_APPLICABLE if not engine.abilities.remote else beam if stated else UNDISCLOSED
    machines = [hardware(samples.log.run.host, system, engine)]
    if untimed:
        own = (w.untimed_on for w in samples.untimed.values() if w.system == system.name)
        machines = sorted(set(filter(None, own))) or machines
    return Conditions(
        boundary=STREAM_BOUNDARY if chunk_ms else suite.boundary_name,
        durations=durations(
            samples.clips["duration_s"].to_numpy()[distinct],
            samples.band_edges,
            sampled(samples, distinct, (system.name, beam_size) if of_all else None),
        ),
        batch_size=batch_size,
        beam_size=beam,  # type: ignore[arg-type]
        hardware=" and ".join(machines),
        warmup=_warmup(
            suite.warmup if "warmup" in suite.model_fields_set else samples.log.run.default_warmup
        ),
        stages=list(ADAPTER_STAGES if chunk_ms else suite.stages),
        dtype=str(dtype) if dtype else None,
        normalizer="+".join(sorted(normalizers)),
        decoding=settings,
    )


def hardware(host: Host, system: System, engine: Engine | None) -> str:
    if engine and engine.abilities.remote:
        return system.hardware or UNDISCLOSED
    threads = engine.threads if engine else system.threads
    gpu = engine and engine.gpu
    if engine and not gpu and engine.on_gpu:
        gpu = " or ".join(sorted(set(host.gpus))) or engine.device
    parts = [
        host.cpu,
        _count(host.cores, "core"),
        _count(threads, "thread") if threads else "default threads",
        f"{host.memory_bytes / 2**30:.0f} GiB",
        f"{gpu} (driver {host.driver or 'unknown'})" if gpu else "CPU only",
    ]
    return ", ".join(parts)


def _warmup(calls: int | str) -> str:
    if isinstance(calls, str):
        return "3 or more calls discarded per worker, until each band and setting settled"
    return f"{_count(calls, 'call')} discarded per worker and setting" if calls else "none"


def _count(number: float, noun: str) -> str:
    return f"{number:g} {noun}{'' if number == 1 else 's'}"


def durations(
    seconds: np.ndarray, edges: list[float], sampled: tuple[int, int] | None = None
) -> Durations:
    lengths = np.sort(seconds)
    low, median, high = np.percentile(lengths, [0, 50, 100]) if len(seconds) else (None, None, None)
    return Durations(
        clips=len(lengths),
        total_s=lengths.sum(),
        min_s=low,
        median_s=median,
        max_s=high,
        band_edges_s=edges,
        band_clips=np.bincount(np.searchsorted(edges, lengths), minlength=len(edges) + 1).tolist(),
        sampled=sampled,
    )
