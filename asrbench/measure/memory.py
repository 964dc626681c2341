"""Peak memory: at each batch size in a fresh worker, and at batch 1 after each pass."""

from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from typing import Any

from msgspec.structs import replace

from asrbench.measure.batch import batch_clips, smallest_unfit
from asrbench.results.records import Call, Engine, Loaded, Memory
from asrbench.runner.bench import Bench
from asrbench.runner.costs import Costs
from asrbench.runner.executor import Executor
from asrbench.runner.job import Job
from asrbench.runner.process import WorkerError
from asrbench.runner.tasks import Task
from asrbench.runner.watch import Watch
from asrbench.suite.measures import BatchSpec
from asrbench.suite.model import System


def collect(bench: Bench) -> None:
    """Each system's largest size comes last, and its worker goes on to the batch curve.

    Rising sizes in one worker would be quicker, but read up to 6% too high: see docs/workers.md.
    """
    plans = []
    for system in bench.job.suite.systems:
        spec, engine = bench.job.suite.measures(system).batch, bench.engines.get(system.name)
        if spec and engine and _has_memory(engine):
            keys = batch_clips(bench.job.clips_of(system), spec)
            plans.append((system, spec, keys, sorted(n for n in spec.sizes if n <= len(keys))))
    bench.progress.phase("memory", sum(len(sizes) for *_, sizes in plans))
    last = []
    for system, spec, keys, sizes in plans:
        # Without a limit, the search would end by exhausting the machine.
        search = (
            spec.find_max and keys and (spec.host_limit_gib or bench.engines[system.name].on_gpu)
        )
        bench.progress.turn(system.name)
        for size in sizes if search else sizes[:-1]:
            _fits(bench, system, spec, keys, size)
            bench.progress.advance()
        if search:
            _find_ceiling(bench, system, spec, keys)
        elif sizes:
            last.append((system, spec, keys, sizes[-1]))
    for system, spec, keys, size in last:
        bench.progress.turn(system.name)
        _fits(bench, system, spec, keys, size, carry_on=True)
        bench.progress.advance()


def after_pass(bench: Bench, name: str) -> None:
    """Log the peak of a pass's worker, if it has done only batch 1, and the longest clip.

    Under a time limit no worker may be started for it later, so this one is given that clip.
    """
    engine, task = bench.engines[name], _longest(bench.job, name)
    with suppress(WorkerError):  # `collect_missing` then gives it a worker of its own
        worker = bench.worker(name)
        own = [call for call in bench.log.all(Call) if call.worker == worker.number]
        configs = worker.warm | {Task.behind(call).config for call in own}
        timed = [call for call in own if call.role == "timed"]
        if engine.abilities.remote or configs != {task.config} or not timed:
            return
        call = next((call for call in timed if (*call.clips,) == task.clips), None)
        if call is None:
            if not bench.deadline.limited:
                return
            bench.log.append(bench.caller.call(name, worker, task, "check"))
        record = read_peaks(bench, name, task, 1)
        if record.peak_nvml_bytes or not engine.on_gpu:
            bench.log.append(replace(record, repeat=(call or timed[0]).repeat))


def read_peaks(bench: Bench, name: str, task: Task, batch_size: int) -> Memory:
    """A live worker's peaks since it loaded.

    Child processes and NVML are seen only by polling, which must not go on beside a timed call.
    Where there are any, `task` is done once more, untimed.
    """
    engine, worker = bench.engines[name], bench.worker(name)
    watch = Watch(device=engine.device)
    if engine.on_gpu or worker.children() or worker.ask("has_run_programs"):
        with watch:
            watch.follow(worker.pid)
            bench.log.append(bench.caller.call(name, worker, task, "check"))
    loaded = next(record for record in bench.log.all(Loaded) if record.worker == worker.number)
    record = _record(engine, batch_size, loaded.rss_bytes, worker.ask("memory"), watch)
    # The whole device's growth tells nothing once the model has been loaded.
    return record if watch.sees_process else replace(record, peak_nvml_bytes=None, nvml_method=None)


def collect_missing(executor: Executor) -> None:
    """Measure batch 1 for each local system that has no such figure yet, and has not failed."""
    known = {record.system for record in executor.log.all(Memory) if record.batch_size == 1}
    known |= {failure.system for failure in executor.log.failures if failure.is_loss}
    local = (name for name, engine in executor.engines.items() if _has_memory(engine))
    if names := [name for name in local if name not in known]:
        executor.on_one_bench(partial(_at_batch_one, names), "memory")


def _at_batch_one(names: list[str], bench: Bench) -> None:
    bench.progress.phase("memory", len(names))
    for name in names:
        system = bench.job.launches[name].system
        _fits(bench, system, BatchSpec(), [*_longest(bench.job, name).clips], 1)
        bench.progress.advance()


def _has_memory(engine: Engine) -> bool:
    return engine.abilities.offline and not engine.abilities.remote


def _longest(job: Job, name: str) -> Task:
    system = job.launches[name].system
    return Task("memory", (job.longest(job.clips_of(system)),), system.beam_size)


def _find_ceiling(bench: Bench, system: System, spec: BatchSpec, keys: list[str]) -> None:
    """Double the size until it does not fit, then bisect."""
    bench.progress.phase(f"largest batch of {system.name}", 2 * spec.max_size.bit_length())
    while True:
        high = smallest_unfit(bench.log, system.name)
        own = (record for record in bench.log.all(Memory) if record.system == system.name)
        known = [record.batch_size for record in own if record.repeat is None]
        low = max((size for size in known if size < high), default=0)
        size = min(max(2 * low, 1), spec.max_size) if high > spec.max_size else int(low + high) // 2
        if size <= low or _fits(bench, system, spec, keys, size) is None:
            return
        bench.progress.advance()


def _fits(
    bench: Bench,
    system: System,
    spec: BatchSpec,
    keys: list[str],
    size: int,
    carry_on: bool = False,
) -> bool | None:
    """Measure the longest clips as one batch. None means another failure, or no time."""
    name, log = system.name, bench.log
    for known in log.all(Memory):
        if (known.system, known.batch_size, known.repeat) == (name, size, None):
            return known.fits
    if name in bench.lost:
        return None
    record = Memory(system=name, batch_size=size, fits=False)
    if size < smallest_unfit(log, name):
        task = Task("memory", tuple(islice(cycle(keys[::-1]), size)), system.beam_size)
        deadline = bench.deadline
        if deadline.limited and not deadline.allows(
            Costs(bench.job, log).seconds(name, task), overrun=True
        ):
            return None
        try:
            record = _measure(bench, name, task, spec.host_limit_gib, carry_on) or record
        except WorkerError as error:
            bench.fail(name, task, error)
            return None
    log.append(record)
    return record.fits


def _measure(
    bench: Bench, name: str, task: Task, limit_gib: float | None, carry_on: bool
) -> Memory | None:
    """With `carry_on`, other systems' workers stay unless it does not fit, and so does its own."""
    record = None
    try:
        if carry_on and not bench.alone:
            bench.retire([name])
            record = _in_fresh_worker(bench, name, task, limit_gib)
            if record or not bench.has_neighbours(name):
                return record
        bench.retire()
        record = _in_fresh_worker(bench, name, task, limit_gib)
        return record
    finally:
        if not (carry_on and record):
            bench.retire([name])


def _in_fresh_worker(bench: Bench, name: str, task: Task, limit_gib: float | None) -> Memory | None:
    limit = limit_gib * 2**30 if limit_gib else float("inf")
    try:
        with Watch(limit, bench.engines[name].device) as watch:
            worker = bench.worker(name, independent=False)
            loaded = worker.ask("memory")
            watch.follow(worker.pid)
            call = bench.caller.call(name, worker, task, "check")
            used = worker.ask("memory")
    except WorkerError as error:
        if error.cause == "out of memory" or watch.over_limit:
            return None
        raise
    bench.log.append(replace(call, role="warmup"))  # it was cold, so its time makes no figure
    bench.settling.note(worker, task, call)
    record = _record(bench.engines[name], len(task.clips), loaded["rss_bytes"], used, watch)
    return None if watch.over_limit or (record.peak_rss_bytes or 0) > limit else record


def _record(engine: Engine, size: int, loaded: int, used: dict[str, Any], watch: Watch) -> Memory:
    on_gpu = used["peak_cuda_bytes"] or engine.on_gpu
    nvml_bytes, method = watch.nvml_peak() if on_gpu else (None, None)
    return Memory(
        system=engine.system,
        batch_size=size,
        fits=True,
        loaded_rss_bytes=loaded,
        peak_rss_bytes=used["peak_rss_bytes"] + watch.children_rss_bytes,
        peak_cuda_bytes=used["peak_cuda_bytes"],
        peak_nvml_bytes=nvml_bytes,
        nvml_method=method,
    )
