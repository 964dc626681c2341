"""`asrbench init`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from asrbench.errors import InputError


def init(
    data: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Manifests, folders of audio, or sets such as librispeech:test-clean. "
            "Default: the packaged speech."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="The suite to write.")] = Path("suite.yaml"),
    language: Annotated[str, typer.Option(help="That of data which states none.")] = "en",
) -> None:
    """Write a commented suite for your data and the engines that are installed."""
    from asrbench.report.schemas import SUITE_SCHEMA, schemas
    from asrbench.suite.starter import starter

    if suites := [path for path in data or () if path.suffix in (".yaml", ".yml")]:
        raise InputError(f"{suites[0]} is not a dataset. To name the suite, use --out {suites[0]}")
    if out.is_dir():
        out /= "suite.yaml"
    if out.exists():
        raise InputError(f"{out} exists, and init never overwrites. Choose another with --out")
    text = starter(data or [], out.parent, language, SUITE_SCHEMA)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        _create(out, text)
        with suppress(FileExistsError):
            _create(out.with_name(SUITE_SCHEMA), schemas()[SUITE_SCHEMA])
    except OSError as error:
        raise InputError(f"cannot write {error.filename or out}: {error.strerror}") from None
    typer.echo(f"Wrote {out}. With {SUITE_SCHEMA} beside it, an editor completes its keys.")
    typer.echo(f"Estimate its time: asrbench check --probe {shlex.quote(str(out))}")
    typer.echo(f"Measure it:        asrbench run {shlex.quote(str(out))}")


def _create(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
