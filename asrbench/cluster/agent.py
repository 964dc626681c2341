"""What runs on a node: it reads the job for itself, and does one block of work at a time."""

import hashlib
import socket
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from asrbench.errors import InputError
from asrbench.results.log import SampleLog
from asrbench.results.record import Record
from asrbench.results.records import Engine, Host, Run
from asrbench.runner.bench import Bench
from asrbench.runner.hardware import this_host
from asrbench.runner.job import Job
from asrbench.runner.provenance import describe, job_changes

#: The same in every container on one Linux machine.
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
SAME_FILES = "Every node needs the same suite, data, adapters and models, at the same paths."


def harness_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@dataclass
class Outcome:
    """What one block of work sends back."""

    #: Its workers are numbered from 1.
    records: list[Record]
    printed: dict[str, str]
    lost: set[str]


class Agent:
    """The Ray actor that holds a node, and does blocks of work on it."""

    def __init__(self) -> None:
        self._host = this_host()
        self._engines: dict[str, Engine] = {}

    def survey(self, harness: str) -> tuple[str, Host]:
        """Which machine this is, and its hardware."""
        if harness != harness_digest():
            raise InputError("its copy of asrbench differs from this machine's")
        return BOOT_ID.read_text() if BOOT_ID.exists() else socket.gethostname(), self._host

    def load(self, suite: Path, run: Run, names: list[str]) -> Outcome:
        """Read the suite and its data, refuse them unless they are the run's, and load systems."""
        try:
            job = Job.read(suite, [system["name"] for system in run.suite["systems"]], verify=False)
        except InputError as error:
            raise InputError(*error.problems[:5], SAME_FILES) from None
        if changes := job_changes(run, describe(job, self._host)):
            lines = (f"{what} differs from the run's ({keys})" for what, keys in changes)
            raise InputError(*lines, SAME_FILES)
        self._job = replace(job, launches={name: job.launches[name] for name in names})
        self._run = msgspec.structs.replace(run, host=self._host)
        return self.work(Bench.load, [], set(), reverse=False)

    def work(
        self, action: Callable[[Bench], None], history: list[Record], lost: set[str], reverse: bool
    ) -> Outcome:
        """Act on a fresh bench, whose log starts with `history`."""
        log = SampleLog()
        log.extend([self._run, *history])
        with Bench(self._job, log) as bench:
            bench.carry_on(self._engines, lost)
            if reverse:
                bench.block_order.reverse()
            action(bench)
        self._engines = bench.engines
        return Outcome(log.unsaved[1 + len(history) :], bench.printed, bench.lost)
