"""Making an adapter from a suite's `options`."""

from pathlib import Path
from typing import Any

from asrbench.adapters.base import Adapter
from asrbench.errors import InputError


def construct(
    kind: type[Adapter], options: dict[str, Any], device: str, threads: int | None, base_dir: Path
) -> Adapter:
    if kind.Options:
        from asrbench.config.problems import problems_in

        if problems := problems_in(kind.Options, options):
            raise InputError(*(f"options.{problem}" for problem in problems))
    try:
        return kind(options, device, threads, base_dir)
    except TypeError as error:
        raise InputError(
            f"{error}. Set up in `load`, or pass *args on to `Adapter.__init__`."
        ) from None
