"""`asrbench compare`."""

import json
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
    from asrbench.gate import compare_text
    from asrbench.gate.compare import compare as compare_runs

    runs = api.load(a, normalizer), api.load(b, normalizer)
    comparisons = compare_runs(*runs, systems)
    if as_json:
        print(json.dumps([comparison.model_dump() for comparison in comparisons], indent=2))
    else:
        Console(highlight=False).print(compare_text.for_terminal(runs, comparisons))
