"""A run's progress on stderr: a bar in a terminal, and a line for each phase in a log."""

import time

from rich import progress
from rich.console import Console

from asrbench.runner.progress import Progress

REDRAW_S = 0.25


class ProgressBar(Progress):
    """It redraws only when told of a step, so it takes no CPU during a timed call."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=self._console,
            auto_refresh=False,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=None)
        self._drawn = 0.0

    def __enter__(self) -> "ProgressBar":
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def phase(self, label: str, steps: int) -> None:
        if not self._console.is_terminal:
            self._console.print(label, markup=False)
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(label, total=steps or None)

    def advance(self) -> None:
        self._bar.advance(self._task)
        if (now := time.monotonic()) - self._drawn > REDRAW_S:
            self._drawn = now
            self._bar.refresh()
