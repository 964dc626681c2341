"""Making every measurement of a job, into a run folder."""

from pathlib import Path

from asrbench.atomic import write_atomically
from asrbench.measure import batch, load, memory, offline, streaming, throughput
from asrbench.results.records import End, Start
from asrbench.runner.bench import Bench
from asrbench.runner.provenance import refuse_other_engines
from asrbench.runner.site import Site

WORKER_OUTPUT = "workers.log"


def sweep(site: Site, folder: Path) -> None:
    """Add what the log lacks. The folder is untouched until every system has been accepted."""
    log = site.log
    try:
        with site:
            log.append(Start())
            site.progress.phase("loading", 0)
            site.load()
            refuse_other_engines(log)
            log.save_to(folder)
            _collect(site)
            log.append(End())
    finally:
        if log.saving:
            save_worker_output(site, folder)


def _collect(site: Site) -> None:
    """The batch curve follows the passes at once, since they give its batch of one."""
    wanted = [site.job.suite.measures(system) for system in site.job.suite.systems]
    offline.collect(site)
    if any(measures.batch for measures in wanted):
        site.on_one_bench(_batches, "batch curve and memory")
    streaming.collect(site)
    if any(measures.load for measures in wanted):
        site.on_one_bench(load.collect, "load")
    if any(measures.throughput for measures in wanted):
        site.on_one_bench(throughput.collect, "throughput")


def _batches(bench: Bench) -> None:
    batch.collect(bench)
    memory.collect(bench)


def save_worker_output(site: Site, folder: Path) -> None:
    if site.printed:
        path = folder / WORKER_OUTPUT
        earlier = path.read_bytes() if path.exists() else b""
        new = "".join(f"== {name}\n{text}\n" for name, text in site.printed.items())
        write_atomically(path, earlier + new.encode())
