"""What a run was made from, and the refusal to resume it from anything else."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from hashlib import scrypt
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict

from asrbench.adapters.remote.secrets import redact
from asrbench.errors import InputError
from asrbench.results.log import SampleLog
from asrbench.results.records import (
    FORMAT_VERSION,
    Call,
    Engine,
    Host,
    Imported,
    Reference,
    Run,
    Stream,
)
from asrbench.runner.hardware import this_host
from asrbench.runner.job import Job
from asrbench.runner.worker.identity import digest
from asrbench.scoring.normalize import AUTO_VERSION
from asrbench.suite.model import Suite

#: What differs, and in which of its parts.
Change = tuple[str, str]


def new_log(job: Job, host: Host | None = None) -> SampleLog:
    """A log that holds the job's description and its clips."""
    log = SampleLog()
    log.append(describe(job, host or this_host()))
    log.extend([*_references(job)])
    return log


def _references(job: Job) -> Iterator[Reference]:
    for key, clip in job.clips.items():
        yield (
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


def other_changes(log: SampleLog, job: Job, now: Run) -> list[Change]:
    """What has changed besides the suite, as far as that is known before a model is loaded."""
    hosts = (msgspec.to_builtins(run.host) for run in (log.run, now))
    changes = [*_data_changes(log.run, now)] or [*_column_changes(log, job)]
    return [*changes, *_import_changes(log, job), *differences("the hardware", *hosts)]


def refuse_other_engines(log: SampleLog) -> None:
    """A secret may be corrected only while its system has no samples: it may be a setting."""
    by_system: dict[str, list[Engine]] = defaultdict(list)
    for engine in log.all(Engine):
        by_system[engine.system].append(engine)
    measured = {sample.system for sample in (*log.all(Call), *log.all(Stream))}
    changes: list[Change] = []
    for name, (*earlier, now) in by_system.items():
        if earlier:
            changes += engine_changes(earlier[0], now)
        if earlier and earlier[-1].masked and name in measured:
            changes += differences(f"a masked option of {name}", earlier[-1].masked, now.masked)
    refuse(changes)


def masked_digests(options: dict[str, Any], salt: str) -> dict[str, str]:
    """Enough to notice that a masked option has changed, and too little to find it from."""
    masked = redact(options)
    return {
        name: scrypt(repr(value).encode(), salt=salt.encode(), n=2**12, r=8, p=1, dklen=2).hex()
        for name, value in options.items()
        if masked[name] != value
    }


def job_changes(then: Run, now: Run) -> list[Change]:
    suites = (settings(run) for run in (then, now))
    return [*differences("the suite", *suites), *_data_changes(then, now)]


def settings(run: Run) -> dict[str, Any]:
    """A run's suite with its defaults, and without the limits on time, which alter no sample."""
    limits: Any = dict.fromkeys(["timeout_s", "load_timeout_s", "time_limit"], True)
    limits["systems"] = {"__all__": {"timeout_s"}}
    return _without_secrets(Suite.model_validate(run.suite).model_dump(exclude=limits))


def _data_changes(then: Run, now: Run) -> Iterator[Change]:
    yield from differences("the data", then.datasets, now.datasets)
    yield from differences("the keywords", then.keywords, now.keywords)


def _column_changes(log: SampleLog, job: Job) -> Iterator[Change]:
    """What a dataset's fingerprint leaves out: ids, columns, entities and the like."""
    stored = {reference.key: reference for reference in log.all(Reference)}
    changed: dict[str, None] = {}
    for now in _references(job):
        if (then := stored.get(now.key)) is None:
            changed["id"] = None
        elif then != now:
            facts = [asdict(clip) | {"columns": None} | clip.columns for clip in (then, now)]
            changed |= dict.fromkeys(_differing(*facts))
    if changed:
        yield "the data", ", ".join([*changed][:5])


def _import_changes(log: SampleLog, job: Job) -> Iterator[Change]:
    for record in log.all(Imported):
        now = {file: digest(job.base_dir / file) for file in record.files}
        # Libraries also import code that they have just written to a temporary folder.
        gone = (file for file, found in now.items() if not found and "-packages/" not in file)
        now |= {file: record.files[file] for file in gone if Path(file).is_absolute()}
        yield from differences(f"the adapter code of {record.system}", record.files, now)


def engine_changes(then: Engine, now: Engine, with_hardware: bool = True) -> Iterator[Change]:
    name = now.system
    yield from differences(f"the adapter code of {name}", then.code, now.code)
    # A file that was not there when the run began was no part of its model.
    weights = {file: now.weights.get(file) for file in then.weights}
    yield from differences(f"the model of {name}", then.weights, weights)
    yield from differences(f"the model of {name}", redact(then.settings), redact(now.settings))
    versions = {library: now.versions.get(library) for library in then.versions}
    yield from differences(f"the libraries of {name}", then.versions, versions)
    if with_hardware:
        yield from differences(f"the hardware of {name}", _place(then), _place(now))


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
        auto_version=AUTO_VERSION,
        default_warmup=Suite.model_fields["warmup"].default,
    )


def _without_secrets(suite: dict[str, Any]) -> dict[str, Any]:
    """Names stay as they are, since samples refer to them."""
    for system in suite["systems"]:
        if "options" in system:
            system["options"] = redact(system["options"])
        if "hardware" in system:
            system["hardware"] = redact(system["hardware"], by_looks=False)
    if "notes" in suite:
        suite["notes"] = redact(suite["notes"], by_looks=False)
    return suite


def _place(engine: Engine) -> dict[str, Any]:
    return {"device": engine.device, "GPU": engine.gpu, "threads": engine.threads}


def differences(what: str, then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[Change]:
    if keys := _differing(then, now):
        yield what, ", ".join(keys[:5])


def _differing(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [key for key in {**then, **now} if then.get(key) != now.get(key)]


def refuse(changes: list[Change]) -> None:
    if changes:
        lines = (f"cannot resume: {what} changed ({keys})" for what, keys in changes)
        raise InputError(*lines, "Undo the change, or start a new run.")
