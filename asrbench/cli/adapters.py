"""`asrbench adapters`."""


def adapters() -> None:
    """List the installed adapters, what each can do, and what it still needs."""
    from pathlib import Path

    from rich.console import Console

    from asrbench.adapters.catalogue import catalogue
    from asrbench.report import terminal
    from asrbench.report.blocks import Column, Table

    headers = ("Adapter", "Runs", "Can do", "Needs", "Tested against")
    rows = [
        [entry.name, entry.runs, ", ".join(entry.abilities), entry.needs or "ready", entry.tested]
        for entry in catalogue(Path.cwd())
    ]
    note = (
        "Abilities vary with the model and its options. Run a pip command in a clone of asrbench."
    )
    table = Table([Column(header, numeric=False) for header in headers], rows, notes=[note])
    Console(highlight=False).print(terminal.table(table))
