"""Making every measurement of a job, into a run folder."""

from pathlib import Path

from asrbench.measure import batch, load, memory, offline, streaming, throughput
from asrbench.results.atomic import write_atomically
from asrbench.results.log import SampleLog
from asrbench.results.records import End, Start
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.progress import Progress
from asrbench.runner.provenance import refuse_other_engines

#: In this order, the workers of the last offline pass go on to the streams and the batches.
MEASUREMENTS = (offline, streaming, batch, memory, load, throughput)

WORKER_OUTPUT = "workers.log"


def sweep(job: Job, log: SampleLog, folder: Path, progress: Progress) -> None:
    """Add what the log lacks. The folder is untouched until every system has been accepted."""
    bench = Bench(job, log, progress)
    try:
        with bench:
            log.append(Start())
            progress.phase("loading", 0)
            bench.pool.load_all()
            refuse_other_engines(log)
            log.save_to(folder)
            for measurement in MEASUREMENTS:
                measurement.collect(bench)
            log.append(End())
    finally:
        if log.saving:
            save_worker_output(bench, folder)


def save_worker_output(bench: Bench, folder: Path) -> None:
    if bench.pool.printed:
        path = folder / WORKER_OUTPUT
        earlier = path.read_bytes() if path.exists() else b""
        new = "".join(f"== {name}\n{text}\n" for name, text in bench.pool.printed.items())
        write_atomically(path, earlier + new.encode())
