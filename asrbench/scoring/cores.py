"""Sharing pure-Python work on many texts among the cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

#: Texts in one piece of work. Fewer than this are not worth a process.
PIECE = 10_000
MOST_CORES = 16


def in_pieces(work: Callable[..., T], *columns: Sequence[Any]) -> Iterator[T]:
    """`work` on each run of rows, in order."""
    starts = range(0, max(len(columns[0]), 1), PIECE)
    pieces = [[column[start : start + PIECE] for start in starts] for column in columns]
    cores = min(_cores_to_fork(), len(starts))
    if cores == 1:
        yield from map(work, *pieces)
        return
    with ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _follow_parent) as pool:
        yield from pool.map(work, *pieces)


def _follow_parent() -> None:
    """A pool's process would outlive a killed parent, and keep its run folder locked."""

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()


def _cores_to_fork() -> int:
    """Forking is safe only on Linux with no other threads, and spawning would cost its gain."""
    in_a_pool = multiprocessing.current_process().daemon  # which may have no children
    if sys.platform != "linux" or threading.active_count() > 1 or in_a_pool:
        return 1
    return min(len(os.sched_getaffinity(0)), MOST_CORES)
