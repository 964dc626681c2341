"""The commands. This package is the only code that prints or exits.

Each command is a module with a function of the same name. It imports the library inside that
function, so that `--help` stays quick.
"""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from asrbench.errors import AsrbenchError

COMMANDS = ("run", "gate", "compare", "report", "score", "align", "init", "check", "adapters", "train")

app = typer.Typer(
    help="Measure the speed, memory, streaming delay and accuracy of speech recognisers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for name in COMMANDS:
    if find_spec(f"asrbench.cli.{name}"):
        app.command(name)(getattr(import_module(f"asrbench.cli.{name}"), name))


def main() -> None:
    try:
        app()
    except AsrbenchError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
