"""Checking what each side really loaded, and saying where the two differ."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asrbench.adapters.remote.secrets import redact
from asrbench.errors import InputError
from asrbench.gate.matchups import Matchup, environment, refuse_pointers
from asrbench.gate.verdict import Sides
from asrbench.report.numbers import listed
from asrbench.results.records import Engine
from asrbench.runner.bench import Bench
from asrbench.suite.model import System


def inspect(matchup: Matchup, bench: Bench, name: str) -> dict[str, str]:
    """Refuse a live worker that has the wrong files. Return the hashes of its code so far."""
    worker = bench.worker(name)
    origins = worker.ask("origins")
    modules, weights = [*map(Path, origins["modules"].values())], [*map(Path, origins["files"])]
    checkout = matchup.checkout
    refuse_pointers(weights, checkout)
    if (
        checkout
        and name == matchup.pair.baseline
        and (strays := checkout.strays(modules + weights))
    ):
        files = listed([str(path.relative_to(checkout.tree)) for path in strays])
        raise InputError(
            f"{name} loaded {files} from the working tree, not from {checkout.ref}, so the gate "
            f"would compare the candidate with itself. See that {checkout.ref} has that file, "
            "and that no absolute path or import hook leads to the working tree."
        )
    if checkout and (built := checkout.stale_builds(modules + weights)):
        raise InputError(
            f"{name} uses the working tree's build of {built[0].relative_to(checkout.tree)}, but "
            f"compiled sources changed ({listed(checkout.changed_native)}). Install each version "
            "in its own environment, and gate two systems that name them as `python`."
        )
    return worker.ask("code")


def compare_sides(
    matchup: Matchup, engines: Mapping[str, Engine], code: Mapping[str, dict[str, str]]
) -> Sides:
    names = matchup.pair
    old, new = (engines[name] for name in names)
    stated = matchup.stated or matchup.baseline.system
    found = {
        "code": _files(*(code.get(name, engines[name].code) for name in names)),
        "weights": _files(old.weights, new.weights),
        "library versions": _values(old.versions, new.versions),
        "settings": _values(_settings(stated, old), _settings(matchup.candidate.system, new)),
    }
    shared = [what for what, how in found.items() if not how]
    if not (old.weights or new.weights):
        shared.remove("weights")
    if environment(matchup.baseline) == environment(matchup.candidate):
        shared.append("interpreter")
    else:
        found["interpreter"] = f"{matchup.baseline.python} -> {matchup.candidate.python}"
    commit = f" ({matchup.checkout.commit[:10]})" if matchup.checkout else ""
    return Sides(
        baseline=names.baseline + commit,
        candidate=names.candidate + (" (working tree)" if commit else ""),
        shared=shared,
        different={what: how for what, how in found.items() if how},
    )


def _settings(system: System, engine: Engine) -> dict[str, Any]:
    return redact(system.options) | {
        "adapter": system.adapter,
        "beam_size": system.beam_size,
        "device": engine.device,
        "threads": engine.threads,
        **{f"masked {key}": digest for key, digest in engine.masked.items()},
        **{f"effective {key}": engine.settings.get(key) for key in ("dtype", "revision")},
    }


def _files(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    """The names of the files whose content is on one side only."""
    odd = set(old.values()) ^ set(new.values())
    names = (name for side in (old, new) for name, digest in side.items() if digest in odd)
    return listed(sorted({_module(name) for name in names}))


def _module(name: str) -> str:
    stem = name.removeprefix("asrbench_adapter_")
    return name if stem == name else f"{stem}.py"


def _values(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    changed = (key for key in sorted({*old, *new}) if old.get(key) != new.get(key))
    return listed([f"{key} {old.get(key, 'none')} -> {new.get(key, 'none')}" for key in changed], 6)
