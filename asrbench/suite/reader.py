"""Reading a suite file, with every problem reported by line."""

from collections.abc import Collection, Iterator
from pathlib import Path

from asrbench.adapters.discovery import built_in, require
from asrbench.config.document import Document
from asrbench.config.problems import Place, Problem, problems_in
from asrbench.data.bands import bands
from asrbench.errors import InputError, suggest
from asrbench.suite.matrix import Expansion
from asrbench.suite.model import Suite


def read_suite(path: Path, only: Collection[str] = ()) -> Suite:
    """`only` names the systems to keep. The others' engines need not be installed."""
    document = Document(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{path}:1: expected a suite: `datasets:` and `systems:`, each a list")
    expansion = Expansion({**document.data, "name": document.data.get("name") or path.stem})
    problems = problems_in(Suite, expansion.data)
    if not problems and not expansion.problems:
        suite = Suite.model_validate(expansion.data)
        kept = _chosen(suite, expansion, only)
        problems = [*_bad_names(suite, expansion.groups), *_bad_bands(suite)]
        problems += _bad_adapters(suite, kept, path.parent)
    if found := {*expansion.problems, *map(expansion.as_typed, problems)}:
        lines = sorted((document.line(problem.place), str(problem)) for problem in found)
        raise InputError(*(f"{path}:{line}: {text}" for line, text in lines))
    suite = expansion.resolved(suite)
    return suite if len(kept) == len(suite.systems) else _part(suite, kept)


def _chosen(suite: Suite, expansion: Expansion, only: Collection[str]) -> list[str]:
    systems = [system.name for system in suite.systems]
    known = [*expansion.groups, *systems]
    if unknown := [name for name in only if name not in known]:
        raise InputError(*(f"no system is called {n}. {suggest(n, known)}" for n in unknown))
    wanted = {system for name in only for system in expansion.named(name)}
    return [name for name in systems if name in wanted or not only]


def _part(suite: Suite, kept: list[str]) -> Suite:
    """A suite of some systems alone, which says so."""
    if suite.alignment_reference not in (None, *kept):
        name = suite.alignment_reference
        raise InputError(f"{name} is the suite's `alignment_reference`; add it with --system")
    budgets = [budget for budget in suite.budgets if budget.system in (None, *kept)]
    note = f"Only {len(kept)} of the suite's {len(suite.systems)} systems were chosen for this run."
    if len(budgets) < len(suite.budgets):
        note += " The others' budgets were not checked."
    part = suite.model_copy(
        update={
            "systems": [system for system in suite.systems if system.name in kept],
            "baseline": suite.baseline if suite.baseline in kept else None,
            "budgets": budgets,
            "notes": [*suite.notes, note],
        }
    )
    if part.band_edges != suite.band_edges:
        raise InputError(
            "the `bands` are stated in a system that is left out; move them to the top"
        )
    return part


def _bad_names(suite: Suite, matrices: Collection[str]) -> Iterator[Problem]:
    systems = [system.name for system in suite.systems]
    datasets = [dataset.name for dataset in suite.datasets]
    for key, names in ("systems", systems), ("datasets", datasets):
        for index, name in enumerate(names):
            if name in names[:index] or (key == "systems" and name in matrices):
                yield Problem((key, index, "name"), f"{name} is taken; give each its own name")
            # A clip's key is `dataset/id`, so `a` with `b/c` would be `a/b` with `c`.
            elif key == "datasets" and any(name.startswith(f"{other}/") for other in names):
                yield Problem((key, index, "name"), "is another dataset's name plus /; rename it")
    systems += matrices
    uses: list[tuple[Place, str | None, list[str]]] = [
        (("alignment_reference",), suite.alignment_reference, systems),
        (("baseline",), suite.baseline, systems),
    ]
    for index, budget in enumerate(suite.budgets):
        uses.append((("budgets", index, "system"), budget.system, systems))
        uses.append((("budgets", index, "dataset"), budget.dataset, datasets))
    for index, system in enumerate(suite.systems):
        uses += [(("systems", index, "datasets"), name, datasets) for name in system.datasets or ()]
    for place, used, known in uses:
        if used is not None and used not in known:
            yield Problem(place, f"nothing is called {used}. {suggest(used, known)}")


def _bad_bands(suite: Suite) -> Iterator[Problem]:
    for index, system in enumerate(suite.systems):
        rtf = system.measure and system.measure.rtf
        if rtf and "bands" in rtf.model_fields_set and rtf.bands != suite.band_edges:
            place = ("systems", index, "measure", "rtf", "bands")
            yield Problem(place, "all systems share their bands; state them once")
    known = bands(suite.band_edges)
    if suite.production_band and suite.production_band not in known:
        choices = ", ".join(f"[{low:g}, {f'{high:g}' if high else 'null'}]" for low, high in known)
        yield Problem(("production_band",), f"is not one of the bands: {choices}")


def _bad_adapters(suite: Suite, kept: list[str], base_dir: Path) -> Iterator[Problem]:
    for index, system in enumerate(suite.systems):
        if system.name not in kept:
            continue
        if system.python and ":" not in system.adapter:
            continue  # another interpreter has its own plugins and libraries
        try:
            adapter = built_in(system.adapter, base_dir)
            if adapter and not system.python:
                require(adapter)
        except InputError as error:
            yield Problem(("systems", index, "adapter"), str(error))
            continue
        if adapter and adapter.Options:
            for place, message in problems_in(adapter.Options, system.options):
                yield Problem(("systems", index, "options", *place), message)
