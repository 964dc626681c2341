"""Pausing the garbage collector while a large table is built."""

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
