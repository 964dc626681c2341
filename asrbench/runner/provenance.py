"""What a run was made from, and the refusal to resume it from anything else."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import msgspec

from asrbench.adapters.remote.secrets import redact
from asrbench.errors import InputError
from asrbench.results.log import SampleLog
from asrbench.results.records import FORMAT_VERSION, Engine, Host, Reference, Run
from asrbench.runner.hardware import this_host
from asrbench.runner.job import Job
from asrbench.suite.model import Suite

#: What differs, and in which of its parts.
Change = tuple[str, str]


def new_log(job: Job, host: Host | None = None) -> SampleLog:
    """A log that holds the job's description and its clips."""
    log = SampleLog()
    log.append(describe(job, host or this_host()))
    for key, clip in job.clips.items():
        log.append(
            Reference(
                key=key,
                dataset=clip.dataset,
                id=clip.id,
                duration_s=clip.duration_s,
                text=clip.text,
                language=clip.language,
                words=None if clip.words is None else list(clip.words),
                columns=clip.columns,
                weight=clip.weight,
                copy_of=clip.copy_of,
                entities=clip.entities,
                markup=clip.markup,
            )
        )
    return log


def refuse_other_job(log: SampleLog, job: Job, host: Host) -> None:
    then, now = log.run, describe(job, host)
    hosts = (msgspec.to_builtins(run.host) for run in (then, now))
    _refuse([*job_changes(then, now), *_changes("the hardware", *hosts)])


def refuse_other_engines(log: SampleLog) -> None:
    first: dict[str, Engine] = {}
    pairs = [(first.setdefault(now.system, now), now) for now in log.all(Engine)]
    _refuse([change for pair in pairs for change in engine_changes(*pair)])


def job_changes(then: Run, now: Run) -> list[Change]:
    """Another timeout is the one change that is allowed: it alters no sample."""
    timeouts: Any = {
        "timeout_s": True,
        "load_timeout_s": True,
        "systems": {"__all__": {"timeout_s"}},
    }
    suites = (Suite.model_validate(run.suite).model_dump(exclude=timeouts) for run in (then, now))
    return [*_changes("the suite", *suites), *_changes("the data", then.datasets, now.datasets)]


def engine_changes(then: Engine, now: Engine, with_hardware: bool = True) -> Iterator[Change]:
    name = now.system
    yield from _changes(f"the adapter code of {name}", then.code, now.code)
    # A file that was not there when the run began was no part of its model.
    weights = {file: now.weights.get(file) for file in then.weights}
    yield from _changes(f"the model of {name}", then.weights, weights)
    yield from _changes(f"the model of {name}", then.settings, now.settings)
    yield from _changes(f"the libraries of {name}", then.versions, now.versions)
    if with_hardware:
        yield from _changes(f"the hardware of {name}", _place(then), _place(now))


def describe(job: Job, host: Host) -> Run:
    return Run(
        format_version=FORMAT_VERSION,
        asrbench_version=version("asrbench"),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        name=job.suite.name or "suite",
        suite=_without_secrets(job.suite.model_dump(mode="json", exclude_unset=True)),
        host=host,
        datasets={dataset.name: dataset.fingerprint() for dataset in job.datasets},
        warnings=[warning for dataset in job.datasets for warning in dataset.warnings],
        drawn_from={d.name: d.drawn_from for d in job.datasets if d.drawn_from},
        keywords={d.name: d.keywords for d in job.datasets if d.keywords},
    )


def _without_secrets(suite: dict[str, Any]) -> dict[str, Any]:
    """Names stay as they are, since samples refer to them."""
    for system in suite["systems"]:
        if "options" in system:
            system["options"] = redact(system["options"])
    return suite


def _place(engine: Engine) -> dict[str, Any]:
    return {"device": engine.device, "GPU": engine.gpu, "threads": engine.threads}


def _changes(what: str, then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[Change]:
    if keys := [key for key in {**then, **now} if then.get(key) != now.get(key)]:
        yield what, ", ".join(keys[:5])


def _refuse(changes: list[Change]) -> None:
    if changes:
        lines = (f"cannot resume: {what} changed ({keys})" for what, keys in changes)
        raise InputError(*lines, "Undo the change, or start a new run.")
