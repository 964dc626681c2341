"""`asrbench trend`."""

from pathlib import Path
from typing import Annotated

import typer


def trend(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Run or gate folders, in any order.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path(
        "trend.html"
    ),
    normalizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rescore the runs with this normaliser.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, and write no page.")] = False,
) -> None:
    """Follow each metric over stored runs or gates, and name where a lasting change began."""
    from rich.console import Console

    from asrbench import api
    from asrbench.analysis import trend as trends
    from asrbench.atomic import write_atomically
    from asrbench.errors import InputError
    from asrbench.gate import history

    # A pattern such as reports/* may take in files too.
    distinct = {path.resolve(): path for path in folders if not path.is_file()}.values()
    if not distinct:
        raise InputError(f"{folders[0]} is a file. Give the folders of runs or gates.")
    entries = history.entries([folder for folder in distinct if history.is_gate(folder)])
    for folder in distinct:
        if not history.is_gate(folder):
            run = api.load(folder, normalizer)
            entries.append(trends.of_run(str(folder), run.samples, run.report))
    found = trends.trend(sorted(entries, key=lambda entry: entry.moment))
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    from asrbench.report.trend import as_html, for_terminal

    Console(highlight=False).print(for_terminal(found))
    write_atomically(out, as_html(found))
    print(f"Charts: {out}")
