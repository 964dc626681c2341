"""Peak memory at each batch size, in a fresh worker with no other alive."""

from itertools import cycle, islice

from msgspec.structs import replace

from asrbench.measure.batch import batch_clips, smallest_unfit
from asrbench.results.records import Memory
from asrbench.runner.bench import Bench
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task
from asrbench.runner.watch import Watch
from asrbench.suite.measures import BatchSpec
from asrbench.suite.model import System


def collect(bench: Bench) -> None:
    for system in bench.job.suite.systems:
        spec, engine = bench.job.suite.measures(system).batch, bench.engines.get(system.name)
        if not spec or not engine or engine.abilities.remote or not engine.abilities.offline:
            continue
        keys = batch_clips(bench.job.clips_of(system), spec)
        sizes = [size for size in spec.sizes if size <= len(keys)]
        bench.progress.phase(f"memory of {system.name}", len(sizes))
        for size in sizes:
            _fits(bench, system, spec, keys, size)
            bench.progress.advance()
        # Without a limit, the search would end by exhausting the machine.
        if spec.find_max and keys and (spec.host_limit_gib or engine.on_gpu):
            _find_ceiling(bench, system, spec, keys)


def _find_ceiling(bench: Bench, system: System, spec: BatchSpec, keys: list[str]) -> None:
    """Double the size until it does not fit, then bisect."""
    bench.progress.phase(f"largest batch of {system.name}", 2 * spec.max_size.bit_length())
    while True:
        high = smallest_unfit(bench.log, system.name)
        known = [m.batch_size for m in bench.log.all(Memory) if m.system == system.name]
        low = max((size for size in known if size < high), default=0)
        size = min(max(2 * low, 1), spec.max_size) if high > spec.max_size else int(low + high) // 2
        if size <= low or _fits(bench, system, spec, keys, size) is None:
            return
        bench.progress.advance()


def _fits(bench: Bench, system: System, spec: BatchSpec, keys: list[str], size: int) -> bool | None:
    """Measure the longest clips as one batch. None means a failure other than memory."""
    name, log = system.name, bench.log
    for known in log.all(Memory):
        if (known.system, known.batch_size) == (name, size):
            return known.fits
    if name in bench.lost:
        return None
    record = Memory(system=name, batch_size=size, fits=False)
    if size < smallest_unfit(log, name):
        task = Task("memory", tuple(islice(cycle(keys[::-1]), size)), system.beam_size)
        try:
            record = _measure(bench, name, task, spec.host_limit_gib) or record
        except WorkerError as error:
            bench.fail(name, task, error)
            return None
    log.append(record)
    return record.fits


def _measure(bench: Bench, name: str, task: Task, limit_gib: float | None) -> Memory | None:
    limit = limit_gib * 2**30 if limit_gib else float("inf")
    bench.retire()
    try:
        with Watch(limit) as watch:
            worker = bench.worker(name)
            loaded = worker.ask("memory")
            watch.follow(worker.pid)
            call = bench.caller.call(name, worker, task)
            used = worker.ask("memory")
    except WorkerError as error:
        if error.cause == "out of memory" or watch.over_limit:
            return None
        raise
    finally:
        bench.retire()
    bench.log.append(replace(call, role="warmup"))  # it was cold, so its time makes no figure
    peak = used["peak_rss_bytes"] + watch.children_rss_bytes
    if peak > limit:
        return None
    on_gpu = used["peak_cuda_bytes"] or bench.engines[name].on_gpu
    nvml_bytes, method = watch.nvml_peak() if on_gpu else (None, None)
    return Memory(
        system=name,
        batch_size=len(task.clips),
        fits=True,
        loaded_rss_bytes=loaded["rss_bytes"],
        peak_rss_bytes=peak,
        peak_cuda_bytes=used["peak_cuda_bytes"],
        peak_nvml_bytes=nvml_bytes,
        nvml_method=method,
    )
