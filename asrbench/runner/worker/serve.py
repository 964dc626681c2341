"""A worker's request loop. Requests and replies hold built-in types only."""

import os
import re
import traceback
from multiprocessing.connection import Connection
from typing import Any

from asrbench.adapters.remote.secrets import redact
from asrbench.errors import AsrbenchError, InputError, Retry

OUT_OF_MEMORY = re.compile(
    r"out of memory|can(no|')t allocate memory|failed to allocate|bad_alloc|_ALLOC_FAILED", re.I
)


def serve(fd: int) -> None:
    # A program that the adapter starts must not hold the socket open after a crash.
    os.set_inheritable(fd, False)
    os.register_at_fork(after_in_child=lambda: _disconnect(fd))
    connection = Connection(fd)
    operations: Any = None
    while True:
        try:
            operation, arguments = connection.recv()
        except EOFError:
            return
        try:
            operations = operations or _new_operations(fd)
            reply = {"value": getattr(operations, operation)(**arguments)}
        except Exception as error:
            traceback.print_exc()
            reply = _describe(error)
        if operations and (imported := operations.imports.new()):
            reply["imported"] = imported
        connection.send(reply)


def _new_operations(fd: int) -> Any:
    try:
        from asrbench.runner.worker.host import Operations
    except ModuleNotFoundError as error:
        raise InputError(
            f"its interpreter lacks {error.name}; install numpy, soundfile, soxr and pydantic there"
        ) from None
    return Operations(fd)


def _disconnect(fd: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDWR), fd, inheritable=False)


def _describe(error: Exception) -> dict[str, Any]:
    message = str(error)
    if not isinstance(error, AsrbenchError):
        place = traceback.extract_tb(error.__traceback__)[-1]
        file = place.filename.rpartition("/")[2]
        message = f"{type(error).__name__}: {message} ({file}:{place.lineno})"
    cause = "error"
    if isinstance(error, Retry):
        cause = "retry"
    elif isinstance(error, InputError):
        cause = "setup"
    elif isinstance(error, MemoryError) or (
        not isinstance(error, AsrbenchError) and OUT_OF_MEMORY.search(message)
    ):
        cause = "out of memory"
    return {
        "cause": cause,
        "message": redact(message)[:2000].encode(errors="replace").decode(),
        "after_s": getattr(error, "after_s", None),
        "limited": isinstance(error, Retry) and error.limited,
    }
