"""A run's progress on stderr: a bar in a terminal, and lines in a log."""

import math
import time
from collections.abc import Callable
from threading import Event, Thread

from rich import progress
from rich.console import Console
from rich.table import Column

from asrbench.runner.progress import Progress

REDRAW_S = 0.25
FORECAST_S = 2
#: A log gets a line this often, besides one for each phase.
LINE_S = 30


class ProgressBar(Progress):
    """Shows the phase, the system, the count and the time that the whole run has left.

    The bar is redrawn only when told of a step, so it takes no CPU during a timed call.
    """

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        one_line = Column(no_wrap=True, overflow="ellipsis")
        self._bar = progress.Progress(
            progress.BarColumn(12),
            progress.TextColumn("{task.description}", markup=False, table_column=one_line),
            console=self._console,
            auto_refresh=False,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=None)
        self._over = Event()
        self._label = self._system = ""
        self._steps = self._done = 0
        self._began = self._drawn = time.monotonic()
        self._left_s: Callable[[], float | None] = lambda: None
        self._ends: float | None = None
        self._forecast_at = -math.inf

    def __enter__(self) -> "ProgressBar":
        if self._console.is_terminal:
            self._bar.start()
        else:
            Thread(target=self._write_lines, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._over.set()
        if self._console.is_terminal:
            self._bar.stop()

    def expect(self, left_s: Callable[[], float | None]) -> None:
        self._left_s = left_s

    def phase(self, label: str, steps: int) -> None:
        if steps and label == self._label:
            self._steps = max(self._steps, self._done + steps)
            return
        self._label, self._system, self._steps, self._done = label, "", steps, 0
        self._forecast()
        if not self._console.is_terminal:
            self._console.print(self.line(), markup=False, emoji=False, soft_wrap=True)
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(self.line(), total=steps or None)

    def turn(self, system: str) -> None:
        self._system = system
        self._draw(at_once=not self._steps)

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() - self._forecast_at > FORECAST_S:
            self._forecast()
        self._draw()

    def line(self) -> str:
        now, done, steps = time.monotonic(), self._done, self._steps
        parts = [self._system, f"{done:,} of {steps:,}" if steps else ""]
        line = ": ".join(filter(None, [self._label, ", ".join(filter(None, parts))]))
        if self._ends is not None and self._ends - now >= 1:
            return f"{line}; the run has about {span(self._ends - now)} left"
        return f"{line}; {span(now - self._began)} so far" if now - self._began >= 1 else line

    def _forecast(self) -> None:
        left_s, self._forecast_at = self._left_s(), time.monotonic()
        self._ends = None if left_s is None else self._forecast_at + left_s

    def _draw(self, at_once: bool = False) -> None:
        if (now := time.monotonic()) - self._drawn > REDRAW_S or at_once:
            self._drawn = now
            total, line = self._steps or None, self.line()
            self._bar.update(self._task, total=total, completed=self._done, description=line)
            self._bar.refresh()

    def _write_lines(self) -> None:
        while not self._over.wait(LINE_S):
            self._console.print(self.line(), markup=False, emoji=False, soft_wrap=True)


def span(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
