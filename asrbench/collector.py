"""Keeping the garbage collector from slowing work on large tables."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and the collector's passes over them would slow a large load."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # Moves the new objects to the oldest generation, which spares one pass over them all.
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()


def abandon(value: object) -> None:
    """Never free this, which spares a command that is about to exit a second on a large run."""
    cycle: list[object] = [value]
    cycle.append(cycle)
    gc.freeze()
