"""Forking workers from a template: a process that has imported an engine, and loaded no model.

A fork starts with none of its libraries' pages resident, and shares the rest until it writes to
them. It would read hundreds of MiB too small, and take page faults inside timed calls. So it
first claims every page that the template had.
"""

import ctypes
import mmap
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

PROCESS = Path("/proc/self")
#: From Linux 5.14.
MADV_POPULATE_READ, MADV_POPULATE_WRITE = 22, 23
#: Bits of an entry in `pagemap`.
PRESENT, FILE_OR_SHARED = np.uint64(1 << 63), np.uint64(1 << 61)

#: The arguments of one `madvise`: an address, a length and the advice.
Advice = tuple[int, int, int]


def open_files() -> set[str]:
    links = (PROCESS / "fd").iterdir() if sys.platform == "linux" else ()
    return {f"{link.name} {link.readlink()}" for link in links if link.is_symlink()}


def is_safe(files_before: set[str]) -> bool:
    """Whether a fork would be the same as this process.

    It would lack any other thread, and share any open file. A device that is in use has both.
    """
    if sys.platform != "linux" or open_files() - files_before:
        return False
    try:
        os.close(os.pidfd_open(os.getpid()))
        if (PROCESS / f"task/{os.getpid()}/children").read_bytes() or not _can_claim():
            return False
        # A library that is ready for forks, as OpenBLAS is, ends its threads at one.
        if not (pid := os.fork()):
            os._exit(0)
        os.waitpid(pid, 0)
    except (OSError, AttributeError):
        return False
    return len([*(PROCESS / "task").iterdir()]) == 1


def fork(fd: int, tag: str) -> int:
    """Fork a worker, and return its id. In the worker, return 0, with `fd` as its own socket.

    That socket, and the file for its output, are read from `fd` first.
    """
    with socket.socket(fileno=os.dup(fd)) as ours:
        connection, output = socket.recv_fds(ours, 1, 2)[1]
    resident = list(_resident())
    if not (pid := os.fork()):
        os.setsid()
        os.environ[tag] = "1"
        os.dup2(connection, fd, inheritable=False)
        os.dup2(output, 1)
        os.dup2(output, 2)
        _claim(resident)
    os.close(connection)
    os.close(output)
    return pid


def _resident() -> Iterator[Advice]:
    """Each run of this process's resident pages, with the advice that gives a fork its own."""
    with (PROCESS / "pagemap").open("rb", buffering=0) as pagemap:
        for line in (PROCESS / "maps").read_text(errors="replace").splitlines():
            span, access = line.split()[:2]
            first, last = (int(address, 16) // mmap.PAGESIZE for address in span.split("-"))
            if access[0] != "r":
                continue
            entries = os.pread(pagemap.fileno(), 8 * (last - first), 8 * first)
            pages = np.frombuffer(entries, np.uint64)
            present = pages & PRESENT > 0
            written = present & (pages & FILE_OR_SHARED == 0) & (access[1] == "w")
            kinds = {MADV_POPULATE_WRITE: written, MADV_POPULATE_READ: present & ~written}
            for advice, chosen in kinds.items():
                edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
                for start, end in edges.reshape(-1, 2).tolist():
                    yield (first + start) * mmap.PAGESIZE, (end - start) * mmap.PAGESIZE, advice


def _claim(resident: list[Advice]) -> int:
    """Return how many runs were claimed. One that has been unmapped since cannot be."""
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    return sum(madvise(*advice) == 0 for advice in resident)


def _can_claim() -> bool:
    first = next(_resident(), None)
    return first is not None and _claim([first]) == 1
