"""What happened in the run, and what it ran on."""

import json
from datetime import UTC, datetime
from typing import Any

from asrbench.report import numbers
from asrbench.report.blocks import Alert, Column, Section, Table
from asrbench.report.numbers import counted, listed
from asrbench.report.sections.build import SYSTEM, build, figure, label
from asrbench.results.report import Caution, FailedWork, Report


def alerts(report: Report) -> list[str]:
    """What a reader must know before any figure."""
    found = []
    if report.status == "incomplete":
        found.append("INCOMPLETE: figures cover only what finished. Continue with run --resume.")
    if report.failures:
        systems = listed(list(dict.fromkeys(failure.system for failure in report.failures)))
        count = counted(sum(failure.count for failure in report.failures), "failure")
        found.append(f"{count} in {systems}. Failed clips are in no figure.")
    return list(map(Alert, found))


def warning(caution: Caution) -> str:
    system = f"{caution.system}: " if caution.system else ""
    return f"{system}{caution.cause} {caution.next_step}"


def adapter_notes(report: Report) -> list[str]:
    users: dict[str, list[str]] = {}
    for system in report.systems:
        for note in system.notes:
            users.setdefault(note, []).append(system.name)
    return [f"{listed(names)}: {note}" for note, names in users.items()]


def notes(report: Report) -> list[str]:
    return [*report.notes, *adapter_notes(report)]


def during(failure: FailedWork) -> str:
    beam = [f"beam {failure.beam_size}"] if (failure.beam_size or 1) > 1 else []
    chunk = [f"{failure.chunk_ms} ms chunks"] if failure.chunk_ms else []
    return ", ".join([failure.measure, *beam, *chunk])


def failures(report: Report) -> Section:
    fields = [
        label("During", during),
        label("Cause", lambda failure: failure.cause),
        figure("Times", "count", numbers.fixed),
        label("Message", lambda failure: failure.message),
        label("Clips", lambda failure: listed(failure.clips, 6)),
    ]
    return Section(
        "failures",
        "Failures",
        "A failed call is neither timed nor scored. Fix its cause, then run with --resume to try "
        "these again. failures.csv lists every clip.",
        [build(report.failures, [SYSTEM], fields)],
    )


def _settings(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in values.items()
    )


def normalizer(report: Report) -> str:
    """What `auto` came to."""
    used = {name for row in report.accuracy for name in row.conditions.normalizer.split("+")}
    return " or ".join(sorted(used)) or report.normalizer


def _machine(host: dict[str, Any]) -> str:
    driver = host.get("driver") and f"driver {host['driver']}"
    size = f"usable cores: {host['cores']:g}, {host['memory_bytes'] / 2**30:.0f} GiB"
    return ", ".join(filter(None, [host["cpu"], size, *host.get("gpus", ()), driver, host["os"]]))


def setup(report: Report) -> Section:
    name = label("System", lambda system: system.name)
    start = [
        label("Adapter", lambda system: system.adapter),
        figure("Fresh workers", "workers", numbers.fixed),
        figure("Load, s", "load_s", numbers.timing),
        figure("First call, s", "first_call_s", numbers.timing),
        figure("Set-up, ms", "setup_ms", numbers.ms, optional=True),
        figure("Round trip, ms", "round_trip_ms", numbers.ms, optional=True),
        figure("Retries", "retries", numbers.fixed),
        figure("Failures", "failures", numbers.fixed),
    ]
    settings = [
        label("Hardware", lambda system: system.hardware),
        label("Options", lambda system: _settings(system.options)),
        label("Effective settings", lambda system: _settings(system.settings)),
        label("Versions", lambda system: _settings(system.versions)),
    ]
    facts = [
        ["Started", report.started],
        ["asrbench", report.asrbench_version],
        ["Machine", _machine(report.host)],
        ["Schedule", report.schedule],
        ["Normaliser", normalizer(report)],
        ["Dataset fingerprints", _settings(report.datasets)],
    ]
    return Section(
        "setup",
        "Systems and set-up",
        "Loading, a worker's first call and connecting are timed apart from all else.",
        [
            build(report.systems, [name], start),
            build(report.systems, [name], settings, title="Settings and versions", folded=True),
            Table([Column("Item", False), Column("Value", False)], facts, "The run", folded=True),
        ],
    )


def byline(report: Report) -> str:
    sizes = f"{counted(len(report.systems), 'system')}, {counted(len(report.datasets), 'dataset')}"
    return f"{sizes}, started {datetime.fromisoformat(report.started).astimezone(UTC):%F %R} UTC"
