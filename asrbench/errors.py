"""The errors that asrbench raises on purpose, each with the exit code that the CLI gives it."""

from collections.abc import Sequence
from difflib import get_close_matches
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    REGRESSION = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INCONCLUSIVE = 4


class AsrbenchError(Exception):
    """A failure whose message is written for the user, so it needs no traceback."""

    exit_code = Exit.INCOMPLETE


class InputError(AsrbenchError):
    """Bad usage or input. Each problem names its place, its cause and, if known, the fix."""

    exit_code = Exit.BAD_INPUT

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class MissingExtra(InputError):
    """An optional dependency is not installed."""

    def __init__(self, module: str, extra: str) -> None:
        super().__init__(
            f'{module} is not installed. In a clone of asrbench, run: pip install ".[{extra}]"'
        )


class Retry(AsrbenchError):
    """Raised by an adapter when a service asks it to come back later.

    The harness waits outside the timer, for `after_s` if given, and tries a bounded number
    of times. Only the attempt that succeeds is a sample.
    """

    #: Whether it is a rate limit, which is waited out for longer than a passing fault.
    limited = True

    def __init__(self, reason: str, after_s: float | None = None) -> None:
        super().__init__(reason)
        self.after_s = after_s


def suggest(word: str, known: Sequence[str]) -> str:
    close = get_close_matches(word.lower(), known, 1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(known)}."
