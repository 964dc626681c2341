"""`asrbench.run` and `asrbench.load`."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import pandas as pd

from asrbench.analysis import budgets
from asrbench.collector import collector_paused
from asrbench.data import named
from asrbench.errors import Exit, InputError, MissingExtra
from asrbench.measure.summary import summarise
from asrbench.measure.sweep import sweep
from asrbench.report.files import normalizer_in_use, write_reports
from asrbench.report.tables import tables
from asrbench.results.folder import earlier_log, output_folder
from asrbench.results.log import LOG_NAME, SampleLog
from asrbench.results.normalized import keep_normalized
from asrbench.results.records import Host
from asrbench.results.samples import Samples
from asrbench.runner.bench import Bench
from asrbench.runner.deadline import Deadline
from asrbench.runner.executor import Executor
from asrbench.runner.hardware import this_host
from asrbench.runner.job import Job
from asrbench.runner.progress import Progress
from asrbench.runner.provenance import new_log
from asrbench.runner.resuming import take_up, with_earlier
from asrbench.suite.model import Suite, parse_time_limit
from asrbench.suite.reader import read_suite

#: Seconds of audio that are decoded up front for each second of a time limit, in about 4% of it.
VERIFIED_AUDIO = 40


class Results:
    """A run's figures. Each list in `report.json` is a pandas table of the same name."""

    def __init__(self, folder: Path, samples: Samples) -> None:
        self.folder, self.samples = folder, samples
        with collector_paused():
            self.report = summarise(samples)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return tables(self.report)

    @property
    def calls(self) -> pd.DataFrame:
        """Every timed call."""
        return self.samples.calls

    @property
    def transcripts(self) -> pd.DataFrame:
        """Every clip's text and error counts, at each configuration."""
        return self.samples.transcripts

    @property
    def exit_code(self) -> Exit:
        """What `asrbench run` exits with."""
        code = budgets.exit_code(self.report.budgets)
        if self.report.status == "incomplete" and code != Exit.BAD_INPUT:
            return Exit.INCOMPLETE
        return code

    def __getattr__(self, name: str) -> pd.DataFrame:
        if "report" in self.__dict__ and name != "tables" and name in self.tables:
            return self.tables[name]
        raise AttributeError(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        return f"<Results {self.folder} ({self.report.status}): {', '.join(self.tables)}>"


def load(folder: str | PathLike[str], normalizer: str | None = None) -> Results:
    """Compute a stored run's figures from its samples. The normaliser defaults to its report's."""
    if (Path(folder) / "gate.json").exists():  # whose repeats are not fresh workers
        raise InputError(f"{folder} holds a gate, not a run. Its verdict is in summary.md there.")
    path = Path(folder)
    log = SampleLog.read(path)
    if normalizer:  # only a name that the caller gives is ever run
        keep_normalized(log, Path.cwd(), normalizer)
    return Results(path, Samples(log, normalizer or normalizer_in_use(path)))


def run(
    suite: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    resume: bool = False,
    systems: Sequence[str] = (),
    time_limit: str | float | None = None,
    since: float | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Measure a suite, and write its samples and reports to `out` or a new folder in `reports/`.

    `systems` names those to measure, if not all.
    `time_limit` replaces the suite's: seconds, a time such as `"5min"`, or `"none"`. It counts from
    this call, or from an earlier reading of `time.monotonic` that is given as `since`.
    `ray` is the address of a Ray cluster to spread the work over, or `auto` or `local`.
    Failed clips do not raise: see `report.failures` and `exit_code`. Whatever stops the run,
    Ctrl-C included, is raised again once a partial report has been written.
    """
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to continue")
    since = time.monotonic() if since is None else since
    progress = progress or Progress()
    progress.phase("checking the data", 0)
    # A run that is resumed has been checked, and is refused if its data has changed since.
    verify = not (resume and out and Path(out, LOG_NAME).exists())
    systems = [systems] if isinstance(systems, str) else systems
    chosen = systems if verify else with_earlier(Path(out or ""), systems)
    wanted = read_suite(Path(suite), chosen)
    deadline = _deadline(wanted, time_limit, since, ray)
    job = _job(wanted, Path(suite).absolute().parent, verify, deadline)
    with output_folder(out, job.suite.name or "run") as folder:
        earlier, executor = earlier_log(folder, resume), None
        try:
            with _executor(job, Path(suite), earlier, ray, progress, deadline) as executor:
                sweep(executor, folder)
        except BaseException as stop:
            if executor and executor.log.saving:
                words = ["asrbench", "run", suite, "--out", folder, "--resume"]
                words += [word for name in systems for word in ("--system", name)]
                words += ["--ray", ray] if ray else []
                words += ["--time-limit", str(time_limit)] if time_limit else []
                stop.add_note(f"Continue with: {shlex.join(map(str, words))}")
                with suppress(Exception):  # the disk may be full
                    _publish(load(folder), progress)
            raise
        return _publish(Results(folder, Samples(executor.log)), progress)


def _deadline(suite: Suite, typed: str | float | None, since: float, ray: str | None) -> Deadline:
    """Standard sets are downloaded here, outside the limit."""
    try:
        deadline = Deadline(parse_time_limit(suite.time_limit if typed is None else typed))
    except ValueError as error:
        raise InputError(f"--time-limit: {error}") from None
    if deadline.limited and ray:
        raise InputError("a run on Ray cannot keep to a time limit. Add --time-limit none")
    before_s = deadline.began - since
    for spec in suite.datasets if deadline.limited else ():
        named.fetched(spec)
    deadline.began = deadline.now() - before_s
    return deadline


def _job(suite: Suite, base_dir: Path, verify: bool, deadline: Deadline) -> Job:
    """With no time to decode all the audio first, a damaged clip fails when it is heard."""
    if verify and deadline.limit_s:
        job = Job.of(suite, base_dir, verify=False)
        if job.audio_s(job.clips) > VERIFIED_AUDIO * deadline.limit_s:
            return job
    return Job.of(suite, base_dir, verify=verify)


@contextmanager
def _executor(
    job: Job,
    suite: Path,
    earlier: SampleLog | None,
    ray: str | None,
    progress: Progress,
    deadline: Deadline,
) -> Iterator[Executor]:
    def log_on(host: Host) -> SampleLog:
        if earlier:
            take_up(earlier, job, host)
        log = earlier or new_log(job, host)
        keep_normalized(log, job.base_dir)
        return log

    if ray is None:
        yield Bench(job, log_on(this_host()), progress, deadline)
        return
    if find_spec("ray") is None:
        raise MissingExtra("ray", "ray")
    from asrbench.cluster.executor import Cluster
    from asrbench.cluster.nodes import reserve

    progress.phase("reserving nodes", 0)
    with reserve(ray, job.suite, earlier.run.host if earlier else None) as reserved:
        yield Cluster(job, log_on(reserved.host), progress, reserved, suite)


def _publish(results: Results, progress: Progress) -> Results:
    progress.phase("writing the report", 0)
    write_reports(results.report, results.samples, results.folder)
    return results
