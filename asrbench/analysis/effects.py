"""What each key of a `matrix` changes, with the other keys held still."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from asrbench.analysis import versus
from asrbench.results.headline import Effect
from asrbench.results.report import Report
from asrbench.results.samples import Samples
from asrbench.suite.matrix import origin
from asrbench.suite.model import Suite


def rows(samples: Samples, report: Report) -> Iterator[Effect]:
    if steps := dict(_steps(samples.suite)):
        found = versus.between(
            samples, report, lambda given: [p for p in steps if {*p} <= {*given}]
        )
        yield from (Effect(**dict(row), **steps[row.baseline, row.system]) for row in found)


def _steps(suite: Suite) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
    """Each pair of systems that differ in one key, with the first at its first value."""
    matrices: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    for system in suite.systems:
        if system.matrix:
            name, labels = origin(system)
            matrices[name][system.name] = labels
    for matrix, systems in matrices.items():
        named = {(*labels.values(),): name for name, labels in systems.items()}
        for key, first in next(iter(systems.values())).items():
            for name, labels in systems.items():
                baseline = named.get((*(labels | {key: first}).values(),))
                if baseline and baseline != name:
                    step = {"key": key, "setting": labels[key], "baseline_setting": first}
                    held = {other: label for other, label in labels.items() if other != key}
                    yield (baseline, name), {"matrix": matrix, "held": held, **step}
