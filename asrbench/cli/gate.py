"""`asrbench gate`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from asrbench.errors import AsrbenchError, InputError
from asrbench.suite.quantities import parse_amount, parse_percent


def gate(
    suite: Annotated[Path, typer.Argument(help="The suite's YAML file.")],
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="The system to compare with.")
    ] = None,
    candidate: Annotated[
        str | None, typer.Option(metavar="NAME", help="The system that must be no worse.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="GIT_REF", help="Compare each system with itself at this git ref."),
    ] = None,
    system: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --against, gate only this system. Repeatable."),
    ] = None,
    margin: Annotated[
        str | None,
        typer.Option(metavar="PERCENT", help="How much worse still passes. Default: 5%."),
    ] = None,
    time_limit: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="How long it may take, such as 90s. Default: 5min."),
    ] = None,
    baseline_python: Annotated[
        str | None, typer.Option(metavar="PATH", help="The interpreter that runs the baseline.")
    ] = None,
    ignore_pins: Annotated[
        bool,
        typer.Option("--ignore-pins", help="Use one interpreter although dependency pins changed."),
    ] = False,
    out: Annotated[
        Path | None, typer.Option(help="The results' folder. Default: a new one in reports/.")
    ] = None,
) -> None:
    """Decide whether a candidate is slower, larger or less accurate than its baseline.

    Exits with 0 for a pass, 1 for a regression, 4 if inconclusive, and 2 or 3 for a broken set-up.
    """
    _check_margin(margin)
    limit_s = None if time_limit is None else _seconds(time_limit)

    from rich.console import Console

    from asrbench.cli.progress import ProgressBar
    from asrbench.gate import exports
    from asrbench.gate.session import Request, run_gate

    request = Request(
        suite,
        baseline,
        candidate,
        against,
        system or (),
        baseline_python,
        ignore_pins,
        margin,
        limit_s,
        out,
    )
    with ProgressBar() as progress:
        result, folder = run_gate(request, progress)
    console = Console(highlight=False)
    console.print(exports.for_terminal(result))
    console.print(f"Results: {folder}", markup=False, soft_wrap=True)
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(step_summary).open("a", encoding="utf-8") as file:
                file.write(f"\n{exports.summary(result)}\n")
        except OSError as error:
            raise AsrbenchError(f"cannot write GITHUB_STEP_SUMMARY: {error}") from None
    raise typer.Exit(result.exit_code)


def _check_margin(margin: str | None) -> None:
    try:
        parse_percent(margin if margin is not None else "0%")
    except ValueError as error:
        raise InputError(f"--margin: {error}") from None


def _seconds(typed: str) -> float:
    try:
        seconds = parse_amount(typed, "s")
    except ValueError as error:
        raise InputError(f"--time-limit: {error}") from None
    if seconds <= 0:
        raise InputError("--time-limit must be above 0")
    return seconds
