"""`asrbench report`."""

from pathlib import Path
from typing import Annotated

import typer

from asrbench.errors import InputError


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    normalizer: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Rescore with auto, spoken, english, basic, none, leaderboard or "
            "./file.py:function. Later rebuilds keep the choice.",
        ),
    ] = None,
) -> None:
    """Rebuild a run's reports from its samples, without running a model."""
    from rich.console import Console

    from asrbench import api
    from asrbench.collector import abandon, collector_paused
    from asrbench.report.files import write_reports
    from asrbench.report.terminal import summary
    from asrbench.results.log import LOG_NAME, locked

    if folder.is_file() and (folder.name == LOG_NAME or folder.stem == "report"):
        folder = folder.parent
    if not (folder / LOG_NAME).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {LOG_NAME}")
    with locked(folder), collector_paused():
        results = api.load(folder, normalizer)
        if results.samples.log.unsaved:  # what the user's own normaliser made of the texts
            results.samples.log.save_to(folder)
        write_reports(results.report, results.samples, folder)
    abandon(results)
    console = Console(highlight=False)
    console.print(summary(results.report, console))
    used, stated = results.samples.normalizer, results.samples.suite.normalizer
    if used != stated:
        typer.echo(f"Rescored with the {used} normaliser. --normalizer {stated} undoes that.")
    typer.echo(f"Report: {folder / 'report.html'}")
