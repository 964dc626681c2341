"""Making every measurement of a job, into a run folder."""

from pathlib import Path

from asrbench.atomic import write_atomically
from asrbench.measure.catalogue import MEASUREMENTS
from asrbench.results.records import End, Start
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
            for measurement in MEASUREMENTS:
                measurement.collect(site)
            log.append(End())
    finally:
        if log.saving:
            save_worker_output(site, folder)


def save_worker_output(site: Site, folder: Path) -> None:
    if site.printed:
        path = folder / WORKER_OUTPUT
        earlier = path.read_bytes() if path.exists() else b""
        new = "".join(f"== {name}\n{text}\n" for name, text in site.printed.items())
        write_atomically(path, earlier + new.encode())
