"""`asrbench adapters`."""


def adapters() -> None:
    """List the installed adapters, what each can do, and what it still needs."""
    from pathlib import Path

    from rich.console import Console

    from asrbench.adapters.catalogue import catalogue
    from asrbench.report import terminal
    from asrbench.report.blocks import Column, Table

    headers = ("Adapter", "Runs", "Can do", "Needs")
    rows = [
        [entry.name, entry.runs, ", ".join(entry.abilities), entry.needs or "ready"]
        for entry in catalogue(Path.cwd())
    ]
    note = "Options can add to these abilities. Run a pip command in a clone of asrbench."
    table = Table([Column(header, numeric=False) for header in headers], rows, notes=[note])
    Console(highlight=False).print(terminal.table(table))
