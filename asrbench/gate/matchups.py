"""Setting up the two sides of a gate: two systems of a suite, or each system and its past."""

import filecmp
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from asrbench.config.document import Document
from asrbench.config.problems import problems_in
from asrbench.errors import InputError
from asrbench.gate.questions import Pair
from asrbench.gate.ref.checkout import Checkout, is_lfs_pointer
from asrbench.gate.ref.import_roots import import_roots
from asrbench.report.numbers import listed
from asrbench.runner.job import Job
from asrbench.runner.process import PACKAGE_DIR, Launch
from asrbench.runner.worker.identity import named_files
from asrbench.suite.fields import Section
from asrbench.suite.model import System


class _Systems(Section):
    systems: list[System]


@dataclass(frozen=True)
class Matchup:
    baseline: Launch
    candidate: Launch
    checkout: Checkout | None = None
    #: The baseline as its suite states it, before any path was moved.
    stated: System | None = field(default=None, repr=False)

    @property
    def pair(self) -> Pair:
        return Pair(self.baseline.system.name, self.candidate.system.name)


def between(job: Job, baseline: str, candidate: str, baseline_python: str | None) -> Matchup:
    old, new = _launches(job, [baseline, candidate])
    changes = {"name": f"{baseline} (baseline)"} if baseline == candidate else {}
    changes |= {"python": baseline_python} if baseline_python else {}
    matchup = Matchup(replace(old, system=old.system.model_copy(update=changes)), new)
    if job.clips_of(old.system).keys() != job.clips_of(new.system).keys():
        raise InputError(f"{baseline} and {candidate} need the same `datasets` to be compared")
    for launch in old, new:
        refuse_pointers(named_files(launch.system.options, launch.base_dir), None)
    return matchup


def against(
    job: Job,
    suite_path: Path,
    checkout: Checkout,
    names: Sequence[str],
    baseline_python: str | None,
    ignore_pins: bool,
) -> tuple[list[Matchup], list[str]]:
    """Each named system, or all, against itself at the checkout's ref; and notes on that."""
    base_dir, ref = job.base_dir.resolve(), checkout.ref
    then = checkout.twin(base_dir) / suite_path.name
    notes = []
    refuse_pointers(checkout.unfetched, checkout)
    if then.is_file() and then.resolve().is_relative_to(checkout.root):
        past = _systems_in(then, checkout)
    else:
        then.parent.mkdir(parents=True, exist_ok=True)
        past = {system.name: system for system in job.suite.systems}
        notes.append(f"{ref} has no {suite_path.name}, so both sides use today's settings.")
    launches = _launches(job, names or [*job.launches])
    new = [launch.system.name for launch in launches if launch.system.name not in past]
    if new and (names or len(new) == len(launches)):
        raise InputError(f"the suite at {ref} has no {listed(new)}, only {listed([*past])}")
    if new:
        notes.append(f"Not gated, as the suite at {ref} lacks it: {listed(new)}.")
    if gone := [name for name in past if name not in job.launches]:
        notes.append(f"Not gated, as today's suite lacks it: {listed(gone)}.")
    matchups = [
        _with_past(launch, past[launch.system.name], checkout, base_dir, baseline_python)
        for launch in launches
        if launch.system.name in past
    ]
    if checkout.changed_pins and any(map(_one_interpreter, matchups)):
        if not ignore_pins:
            raise InputError(
                f"dependency pins differ from {ref}, but both sides would run on one interpreter, "
                "with the same libraries:",
                *(f"  {change}" for change in checkout.changed_pins),
                f"Install the pins of {ref} in another virtual environment, and pass its python "
                "as --baseline-python. To gate the code alone, pass --ignore-pins.",
            )
        notes += [f"Changed pins were not gated: {change}." for change in checkout.changed_pins]
    return matchups, notes


def refuse_pointers(paths: Iterable[Path], checkout: Checkout | None, *besides: str) -> None:
    """Refuse weights that Git LFS has not fetched. Folders are searched."""
    for path in paths:
        for file in filter(is_lfs_pointer, path.rglob("*") if path.is_dir() else [path]):
            old = checkout if checkout and file.is_relative_to(checkout.root) else None
            name = old.shorten(str(file)) if old else file
            fix = old.lfs_fix if old else "git lfs install && git lfs pull"
            raise InputError(
                *besides, f"{name} is a Git LFS pointer, not the file itself. Run: {fix}"
            )


def _systems_in(path: Path, checkout: Checkout) -> dict[str, System]:
    """The systems of the ref's suite. Its data, budgets and other settings are not used."""
    try:
        data = Document(path).data
    except InputError as error:
        raise InputError(*map(checkout.shorten, error.problems)) from None
    entries = {"systems": data.get("systems") if isinstance(data, dict) else None}
    if problems := problems_in(_Systems, entries):
        raise InputError(*(checkout.shorten(f"{path}: {problem}") for problem in problems))
    return {system.name: system for system in _Systems.model_validate(entries).systems}


def _launches(job: Job, names: Sequence[str]) -> list[Launch]:
    if unknown := [name for name in names if name not in job.launches]:
        raise InputError(
            f"the suite has no system {listed(unknown)}, only {listed([*job.launches], 9)}"
        )
    return [job.launches[name] for name in names]


def _with_past(
    launch: Launch, stated: System, checkout: Checkout, base_dir: Path, python: str | None
) -> Matchup:
    today = launch.system
    file, colon, name = stated.adapter.rpartition(":")
    checkout.share_untracked(named_files({"adapter": file, "options": stated.options}, base_dir))
    system = stated.model_copy(
        update={
            "name": f"{today.name}@{checkout.ref}",
            "adapter": checkout.relocate(file, base_dir) + colon + name,
            "options": checkout.relocate(stated.options, base_dir),
            "python": python or (stated.python and Launch(stated, base_dir).python),
            "datasets": today.datasets,
            "measure": today.measure,
        }
    )
    old = replace(launch, system=system, base_dir=checkout.twin(base_dir))
    if file.endswith(".py") and not (old.base_dir / system.adapter.rpartition(":")[0]).is_file():
        raise InputError(f"system {today.name}: its adapter {file} is not in {checkout.ref}")
    pythons = dict.fromkeys([launch.python, old.python])
    found = (import_roots(python, checkout.tree, checkout.files) for python in pythons)
    roots = [*dict.fromkeys(root for roots in found for root in roots)]
    new = replace(launch, import_paths=tuple(checkout.tree / root for root in roots))
    old = replace(old, import_paths=tuple(checkout.root / root for root in roots))
    for root in roots:
        if (checkout.tree / root / "asrbench/adapters/base.py").is_file():
            _refuse_other_workers(checkout.tree / root / "asrbench")
            new = replace(new, package_dir=checkout.tree / root / "asrbench")
            old = replace(old, package_dir=checkout.root / root / "asrbench")
    for side in new, old:
        refuse_pointers(named_files(side.system.options, side.base_dir), checkout)
    return Matchup(
        old, new, checkout, stated.model_copy(update={"python": python or stated.python})
    )


def _refuse_other_workers(package: Path) -> None:
    """The working tree's workers must speak the protocol of the asrbench that is running."""
    names = [path.relative_to(PACKAGE_DIR) for path in PACKAGE_DIR.glob("runner/worker/*.py")]
    if len(filecmp.cmpfiles(PACKAGE_DIR, package, names, shallow=False)[0]) < len(names):
        raise InputError(
            f"the project has its own asrbench, {package}, whose workers differ from those of the "
            f"one that is running, {PACKAGE_DIR}. Run the gate with the project's: "
            f"pip install -e {package.parent}"
        )


def _one_interpreter(matchup: Matchup) -> bool:
    return environment(matchup.baseline) == environment(matchup.candidate)


def environment(launch: Launch) -> Path:
    """What tells interpreters apart. A virtual environment's own is only a link to another."""
    python = Path(shutil.which(launch.python) or launch.python)
    prefix = python.parent.resolve().parent
    return prefix if (prefix / "pyvenv.cfg").is_file() else python.resolve()
