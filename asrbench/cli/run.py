"""`asrbench run`."""

import time
from pathlib import Path
from typing import Annotated

import typer


def run(
    suite: Annotated[Path, typer.Argument(help="The suite's YAML file.")],
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. Default: a new one in reports/.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the run in --out, and retry its failures.")
    ] = False,
    system: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Measure only this system. It may be repeated."),
    ] = None,
    time_limit: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="End within this long, such as 5min, or none. Default: the suite's.",
        ),
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Measure on a Ray cluster: HOST:PORT, auto or local."),
    ] = None,
) -> None:
    """Measure a suite's systems on its datasets."""
    since = time.monotonic()
    from rich.console import Console

    from asrbench import api
    from asrbench.cli.progress import ProgressBar
    from asrbench.report.terminal import summary

    with ProgressBar() as progress:
        results = api.run(
            suite,
            out,
            resume=resume,
            systems=system or (),
            time_limit=time_limit,
            since=since,
            ray=ray,
            progress=progress,
        )
    console = Console(highlight=False)
    console.print(summary(results.report, console))
    console.print(f"Report: {results.folder / 'report.html'}", markup=False, soft_wrap=True)
    raise typer.Exit(results.exit_code)
