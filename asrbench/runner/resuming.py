"""Taking up a stored run with a suite that may have grown."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from asrbench.results.log import SampleLog
from asrbench.results.records import Host, Revised
from asrbench.runner.job import Job
from asrbench.runner.provenance import (
    Change,
    describe,
    differences,
    other_changes,
    refuse,
    settings,
)

#: The keys of a suite that say how a run is reported, and change no sample.
FREE = ("baseline", "budgets", "gate", "notes", "production_band", "slices")


def with_earlier(folder: Path, systems: Sequence[str]) -> Sequence[str]:
    """The systems to resume with: those that were chosen, if any were, and the run's own."""
    if not systems:
        return systems
    return [*systems, *(system["name"] for system in SampleLog.read(folder).run.suite["systems"])]


def take_up(log: SampleLog, job: Job, host: Host) -> None:
    """Make the job's suite the run's, unless that would mix two versions of anything."""
    now = describe(job, host)
    changes = [*_suite_changes(settings(log.run), settings(now))]
    refuse(changes or other_changes(log, job, now))
    if now.suite != log.run.suite:
        log.append(Revised(suite=now.suite))


def _suite_changes(then: dict[str, Any], now: dict[str, Any]) -> Iterator[Change]:
    """All but added systems and measurements."""
    ignored = dict.fromkeys([*FREE, "systems", "measure"])
    yield from differences("the suite", then | ignored, now | ignored)
    before, after = ({own["name"]: own for own in suite["systems"]} for suite in (then, now))
    if gone := [name for name in before if name not in after]:
        yield "the suite", f"it no longer has {', '.join(gone)}"
    systems: dict[str, list[str]] = {}
    for name in (name for name in before if name in after):
        ignored = dict.fromkeys(["measure", "matrix"])
        yield from differences(f"the system {name}", before[name] | ignored, after[name] | ignored)
        old, new = before[name]["measure"] or then["measure"], after[name]["measure"]
        for _, keys in differences("", *_measured(old, new or now["measure"])):
            systems.setdefault(keys, []).append(name)
    for keys, names in systems.items():
        yield f"the `measure` of {', '.join(names)}", keys


def _measured(then: dict[str, Any], now: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings of the run's own measurements, then and now. `rtf` includes `accuracy`."""
    made = [
        n for n, spec in then.items() if spec is not None and (n != "accuracy" or not now["rtf"])
    ]

    def flat(measures: dict[str, Any]) -> dict[str, Any]:
        kept = [name for name in made if now[name] is not None]
        named = {name: measures[name] is not None for name in made}
        return named | {f"{n}.{key}": value for n in kept for key, value in measures[n].items()}

    return flat(then), flat(now)
