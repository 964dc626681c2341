"""Stored gates as the entries of a trend."""

import json
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from asrbench.analysis.trend import Entry, Key, Reading, level_of
from asrbench.errors import InputError
from asrbench.gate.verdict import GateResult
from asrbench.metrics import METRICS
from asrbench.results.log import SampleLog
from asrbench.results.samples import Samples

GATE_BASELINE = "the first baseline"


class _Versions(NamedTuple):
    """What tells the versions of a system apart, in one gate."""

    #: It has the baseline's commit, if there is one.
    label: str
    baseline: Hashable
    candidate: Hashable


def is_gate(folder: Path) -> bool:
    return (folder / "gate.json").exists()


def entries(folders: Sequence[Path]) -> list[Entry]:
    """Each gate's changes, as changes from the baseline of the first.

    A baseline that moves on, as a main branch does, brings its own earlier change with it.
    """
    gates = sorted(map(_read, folders), key=lambda gate: gate[0].moment)
    levels: dict[tuple[Key, Hashable], float] = {}
    accepted: dict[Key, float] = {}
    for entry, result, versions in gates:
        for check in result.checks:
            metric = METRICS.get(check.metric.replace("cer", "wer")) or METRICS.get(check.metric)
            if not metric or check.change is None or check.system not in versions:
                continue
            if check.scale != metric.change_unit:
                continue
            key = Key(check.system, metric, check.metric, check.where, GATE_BASELINE)
            own, sign = versions[check.system], -1 if metric.better == "higher" else 1
            base = levels.get((key, own.baseline), accepted.get(key, 0))
            base = levels.setdefault((key, (own.label, own.baseline)), base)
            level, interval = base + sign * level_of(metric, check.change), None
            if check.low is not None and check.high is not None:
                low, high = sorted(
                    base + sign * level_of(metric, x) for x in (check.low, check.high)
                )
                interval = low, high
            entry.readings[key] = Reading(check.candidate, level, interval)
            # Carrying noise forward would make the level wander.
            real = interval and not interval[0] <= base <= interval[1]
            levels[key, own.candidate] = level if real else base
            accepted[key] = level if real and check.status != "regression" else base
    return [entry for entry, _, _ in gates]


def _read(folder: Path) -> tuple[Entry, GateResult, dict[str, _Versions]]:
    path, samples = folder / "gate.json", Samples(SampleLog.read(folder))
    try:
        result = GateResult.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is not a gate's result: {error.errors()[0]['msg']}") from None

    def version(name: str) -> Hashable:
        engine, system = samples.engines[name], samples.suite.system(name)
        files = sorted([*engine.code.values(), *engine.weights.values()])
        return json.dumps([files, engine.versions, system.options, system.beam_size], default=str)

    def named(label: str) -> str:
        return max((name for name in samples.engines if label.startswith(name)), key=len)

    versions = {
        named(sides.candidate): _Versions(
            sides.baseline, version(named(sides.baseline)), version(named(sides.candidate))
        )
        for sides in result.sides
    }
    entry = Entry.of(str(folder), "gate", samples)
    entry.run.complete = result.verdict != "incomplete"
    # A baseline is named after its git ref, which is no change of the suite.
    systems = entry.suite["systems"]
    entry.suite["systems"] = [system for system in systems if system["name"] in versions]
    return entry, result, versions
