"""The problems found in input, with each cause said once."""

import re

from asrbench.errors import InputError

#: Up to this many problems with one cause are each given a line.
LISTED = 5
# Quoted values, commands, paths and numbers.
_PARTICULARS = re.compile(r"""(?<!\w)'.*?'(?!\w)|".*?"|`.*?`|\S*[/\\]\S*|\d[\d.,]*""")


def cause_of(message: str) -> str:
    """A message without its particulars, so that it is equal for messages with one cause."""
    return _PARTICULARS.sub("", message)


class Problems:
    """Collects problems, each worded as `place: what is wrong`."""

    def __init__(self) -> None:
        self._by_cause: dict[str, dict[str, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_cause)

    def add(self, problem: str, cause: str | None = None) -> None:
        """`cause` is what like problems have in common. Default: the words after the place."""
        cause = cause_of(cause or problem.partition(": ")[2] or problem)
        self._by_cause.setdefault(cause, {})[problem] = None

    def extend(self, error: InputError) -> None:
        for problem in error.problems:
            self.add(problem)

    def error(self) -> InputError:
        said = []
        for first, *rest in self._by_cause.values():
            if len(rest) < LISTED:
                said += [first, *rest]
            else:
                places = " and ".join(problem.partition(": ")[0] for problem in rest[:2])
                said.append(f"{first} ({len(rest) + 1:,} like this in all, such as {places})")
        return InputError(*said)
