"""The commands. This package is the only code that prints or exits.

Each command is a module with a function of the same name. It imports the library inside that
function, so that `--help` stays quick.
"""

import signal
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

import typer

from asrbench.errors import AsrbenchError, Exit

COMMANDS = "run gate compare report score align init check adapters train"

app = typer.Typer(
    help="Measure the speed, memory, streaming delay and accuracy of speech recognisers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _with_exit_codes(command: Callable[..., None]) -> Callable[..., None]:
    """Python and Typer exit with 1 when stopped, which here would read as a regression."""

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except (typer.Exit, typer.BadParameter):
            raise
        except (AsrbenchError, KeyboardInterrupt) as error:
            lines = [f"error: {line}" for line in str(error).splitlines()] or ["stopped"]
            print(*lines, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
            raise typer.Exit(getattr(error, "exit_code", Exit.INCOMPLETE)) from None
        except Exception:
            traceback.print_exc()
            raise typer.Exit(Exit.INCOMPLETE) from None

    return guarded


for name in COMMANDS.split():
    app.command(name)(_with_exit_codes(getattr(import_module(f"asrbench.cli.{name}"), name)))


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app()
