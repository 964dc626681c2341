"""The commands. This package is the only code that prints or exits.

Each command is a module with a function of the same name. It imports the library inside that
function, so that `--help` stays quick.
"""

import errno
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, TextIO

import typer

from asrbench.errors import AsrbenchError, Exit

COMMANDS = "run gate compare trend report score align init check adapters train"

app = typer.Typer(
    help="Measure the speed, memory, streaming delay and accuracy of speech recognisers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _masked(text: str) -> str:
    from asrbench.adapters.remote.secrets import redact

    return redact(text, by_looks=False)


def _with_exit_codes(command: Callable[..., None]) -> Callable[..., None]:
    """Python and Typer exit with 1 when stopped, which here would read as a regression."""

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except (typer.Exit, typer.BadParameter):
            raise
        except (AsrbenchError, KeyboardInterrupt) as error:
            lines = [f"error: {line}" for line in _masked(str(error)).splitlines()] or ["stopped"]
            print(*lines, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
            raise typer.Exit(getattr(error, "exit_code", Exit.INCOMPLETE)) from None
        except Exception:
            print(_masked(traceback.format_exc()), end="", file=sys.stderr)
            raise typer.Exit(Exit.INCOMPLETE) from None

    return guarded


for name in COMMANDS.split():
    app.command(name)(_with_exit_codes(getattr(import_module(f"asrbench.cli.{name}"), name)))


class _Output(io.FileIO):
    """Drops what nobody reads any more, as after `| head` or once a terminal has closed."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            return len(data)


def _reopened(stream: TextIO | None) -> TextIO:
    raw = _Output(stream.fileno(), "w", closefd=False) if stream else _Output(os.devnull, "w")
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", "\n", True)


def _stop(*_: object) -> None:
    """Stop as for Ctrl-C. A closing terminal hangs up twice, which must not stop the report."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _stop)
    sys.stdout, sys.stderr = _reopened(sys.stdout), _reopened(sys.stderr)
    app()
