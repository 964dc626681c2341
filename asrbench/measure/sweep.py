"""Making every measurement of a job, into a run folder."""

from pathlib import Path

from asrbench.atomic import write_atomically
from asrbench.measure.catalogue import MEASUREMENTS
from asrbench.results.records import End, Start
from asrbench.runner.executor import Executor
from asrbench.runner.provenance import refuse_other_engines

WORKER_OUTPUT = "workers.log"


def sweep(executor: Executor, folder: Path) -> None:
    """Add what the log lacks. The folder is untouched until every system has been accepted."""
    log = executor.log
    try:
        with executor:
            log.append(Start())
            executor.progress.phase("loading", 0)
            executor.load()
            refuse_other_engines(log)
            log.save_to(folder)
            for measurement in MEASUREMENTS:
                measurement.collect(executor)
            log.append(End())
    finally:
        if log.saving:
            save_worker_output(executor, folder)


def save_worker_output(executor: Executor, folder: Path) -> None:
    if executor.printed:
        path = folder / WORKER_OUTPUT
        earlier = path.read_bytes() if path.exists() else b""
        new = "".join(f"== {name}\n{text}\n" for name, text in executor.printed.items())
        write_atomically(path, earlier + new.encode())
