"""Expanding a system's `matrix` into one system for each combination of its values."""

import json
import math
from copy import deepcopy
from itertools import product
from typing import Any

from asrbench.adapters.remote.secrets import redact
from asrbench.config.problems import Place, Problem
from asrbench.suite.model import Suite, System

MAX_SYSTEMS = 256
#: A longer value is numbered in a system's name, not spelt out.
MAX_LABEL = 48


class Expansion:
    """A suite's raw data with every `matrix` expanded, and the way back to what was typed."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data, self.problems = data, list[Problem]()
        #: For each system with a matrix, the names that it has become.
        self.groups: dict[str, list[str]] = {}
        #: For each system, its place among those typed, and the keys that a matrix gave it.
        self._origins: list[tuple[int, list[str]]] = []
        if isinstance(typed := data.get("systems"), list):
            self.data = {**data, "systems": []}
            for index, system in enumerate(typed):
                self._add(index, system)

    def as_typed(self, problem: Problem) -> Problem:
        """A problem of the expanded data, at its place in the file."""
        match problem.place:
            case ("systems", int(index), *rest) if index < len(self._origins):
                origin, keys = self._origins[index]
                for key in keys:
                    shared = min(len(rest), len(parts := key.split(".")))
                    if rest and rest[:shared] == parts[:shared]:
                        rest = ["matrix", key, *rest[len(parts) :]]
                        break
                return Problem(("systems", origin, *rest), problem.message)
        return problem

    def named(self, name: str) -> list[str]:
        """The systems that a name stands for."""
        return self.groups.get(name, [name])

    def resolved(self, suite: Suite) -> Suite:
        """A budget for a matrix holds for each of its systems. As a reference, it is the first."""
        if not self.groups:
            return suite
        update: dict[str, Any] = {
            key: self.named(name)[0]
            for key in ("baseline", "alignment_reference")
            if (name := getattr(suite, key))
        }
        update["budgets"] = [
            budget.model_copy(update={"system": name}) if name else budget
            for budget in suite.budgets
            for name in self.named(budget.system or "")
        ]
        return suite.model_copy(update=update)

    def _add(self, index: int, system: Any) -> None:
        matrix = system.get("matrix") if isinstance(system, dict) else None
        variants, keys = [system], []
        if matrix is not None and isinstance(system.get("name"), str | int):
            base = {key: value for key, value in system.items() if key != "matrix"}
            variants = [base]
            if faults := _faults(matrix, base):
                place: Place = ("systems", index, "matrix")
                self.problems += [Problem((*place, *at), message) for at, message in faults]
            else:
                variants, keys = _variants(base, matrix), [*matrix]
                self.groups[str(base["name"])] = [variant["name"] for variant in variants]
        self.data["systems"] += variants
        self._origins += [(index, keys)] * len(variants)


def origin(system: System) -> tuple[str, dict[str, str]]:
    """The name that an expanded system was typed under, and its label for each key."""
    labels = {word: label for word, (label,) in (system.matrix or {}).items()}
    return system.name.removesuffix("".join(f" {k}={v}" for k, v in labels.items())), labels


def _faults(matrix: Any, system: dict[str, Any]) -> list[Problem]:
    if not isinstance(matrix, dict) or not matrix:
        return [Problem((), "expected keys with lists, such as {threads: [1, 2]}")]
    faults = []
    for key, values in matrix.items():
        if not isinstance(key, str) or key.partition(".")[0] in ("name", "matrix"):
            faults.append(Problem((str(key),), "cannot be varied"))
        elif not isinstance(values, list) or not values:
            faults.append(Problem((key,), "expected a list of the values to try"))
        elif any(value in values[:place] for place, value in enumerate(values[:MAX_SYSTEMS])):
            faults.append(Problem((key,), "a value is given twice"))
        elif any(key.startswith(f"{other}.") for other in matrix):
            faults.append(Problem((key,), "is inside another key that is varied"))
        elif not _put(deepcopy(system), key, None):
            faults.append(Problem((key,), "is inside a value that has no keys"))
    if not faults and (count := math.prod(map(len, matrix.values()))) > MAX_SYSTEMS:
        faults.append(Problem((), f"makes {count:,} systems, and the limit is {MAX_SYSTEMS}"))
    return faults


def _variants(system: dict[str, Any], matrix: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Each keeps as its `matrix` only its own values, as its name has them: none is a secret."""
    words = [key.rpartition(".")[2] for key in matrix]
    words = words if len({*words}) == len(words) else [*matrix]
    choices = [
        [(key, value, word, _label(word, value) or f"#{n}") for n, value in enumerate(own, 1)]
        for word, (key, own) in zip(words, matrix.items(), strict=True)
    ]
    variants = []
    for chosen in product(*choices):
        variant: dict[str, Any] = deepcopy(system) | {"matrix": {}}
        for key, value, word, label in chosen:
            _put(variant, key, value)
            variant["name"] = f"{variant['name']} {word}={label}"
            variant["matrix"][word] = [label]
        variants.append(variant)
    return variants


def _label(key: str, value: Any) -> str | None:
    """A value as a name can hold it: short, and no secret."""
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    plain = not isinstance(value, dict | list) and redact({key: value}) == {key: value}
    return text if plain and len(text) <= MAX_LABEL and text.isprintable() else None


def _put(system: Any, dotted: str, value: Any) -> bool:
    """Set a key such as `options.dtype`, and say whether that could be done."""
    *outer, last = dotted.split(".")
    for key in outer:
        if system.get(key) is None:
            system[key] = {}
        if not isinstance(system := system[key], dict):
            return False
    system[last] = value
    return True
