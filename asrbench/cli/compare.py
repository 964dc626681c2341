"""`asrbench compare`."""

from pathlib import Path
from typing import Annotated

import typer


def compare(
    a: Annotated[Path, typer.Argument(metavar="DIR_A", help="The earlier run's folder.")],
    b: Annotated[Path, typer.Argument(metavar="DIR_B", help="The later run's folder.")],
    systems: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="NAME NAME", help="A system of each run. Default: those named alike."),
    ] = None,
    normalizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rescore both runs with this normaliser.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Set two stored runs side by side, and rank what was measured alike."""
    from rich.console import Console

    from asrbench import api
    from asrbench.analysis import compare as comparing
    from asrbench.analysis.comparability import RunSystem
    from asrbench.report import compare as text

    first, second = api.load(a, normalizer), api.load(b, normalizer)
    comparisons = [
        comparing.compare(
            RunSystem(first.samples, first.report, x), RunSystem(second.samples, second.report, y)
        )
        for x, y in comparing.pair_systems(first.report, second.report, systems)
    ]
    if as_json:
        print(text.as_json(comparisons))
    else:
        runs = [(a, first.report), (b, second.report)]
        Console(highlight=False).print(text.for_terminal(runs, comparisons))
