"""Making every measurement of a job, into a run folder."""

from pathlib import Path

from asrbench.atomic import write_atomically
from asrbench.measure import limited
from asrbench.measure.catalogue import MEASUREMENTS
from asrbench.measure.forecast import Forecast
from asrbench.results.records import End, Start
from asrbench.runner.executor import Executor
from asrbench.runner.provenance import refuse_other_engines

WORKER_OUTPUT = "workers.log"


def sweep(executor: Executor, folder: Path) -> None:
    """Add what the log lacks. The folder is untouched until every system has been accepted."""
    log = executor.log
    try:
        with executor:
            log.append(Start(time_limit_s=executor.deadline.limit_s))
            executor.progress.phase("loading", 0)
            executor.load()
            refuse_other_engines(log)
            log.save_to(folder)
            log.append(_collect(executor))
    finally:
        if log.saving:
            save_worker_output(executor, folder)


def _collect(executor: Executor) -> End:
    forecast = Forecast(executor)
    executor.progress.expect(forecast.left_s)
    if executor.deadline.limited:
        return limited.collect(executor)
    for measurement in MEASUREMENTS:
        if measurement.is_asked(executor.job.suite):
            forecast.begin(measurement)
            measurement.collect(executor)
    return End()


def save_worker_output(executor: Executor, folder: Path) -> None:
    if executor.printed:
        path = folder / WORKER_OUTPUT
        earlier = path.read_bytes() if path.exists() else b""
        new = "".join(f"== {name}\n{text}\n" for name, text in executor.printed.items())
        write_atomically(path, earlier + new.encode())
