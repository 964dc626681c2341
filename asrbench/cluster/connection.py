"""Joining a Ray cluster, or starting one that stays on this machine."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray

from asrbench.errors import InputError

CONNECT_TIMEOUT_S = 10


@contextmanager
def loopback_only() -> Iterator[None]:
    """A Ray head that is started within this listens and talks on loopback alone.

    Ray has no switch for its API server, which calls cloud metadata addresses even with usage
    statistics and the dashboard off.
    """
    from ray._private import node, ray_constants

    with (
        patch.dict(os.environ, {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
    ):
        yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    """`auto` uses this program's own connection to Ray, if it has one, and leaves it open."""
    if ray.is_initialized():
        if address != "auto":
            raise InputError('this program is connected to Ray already; pass ray="auto" to use it')
        yield
        return
    if address not in ("auto", "local"):
        _reach(address)
    on_term = signal.getsignal(signal.SIGTERM)
    local: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    with loopback_only() if local else nullcontext():
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
        except (ConnectionError, ValueError, RuntimeError, ImportError) as error:
            ray.shutdown()
            raise InputError(f"--ray {address}: {error}") from None
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_term or signal.SIG_DFL)  # Ray's would exit with 15
        try:
            yield
        finally:
            ray.shutdown()


def _reach(address: str) -> None:
    """Ray would keep trying a wrong address for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), CONNECT_TIMEOUT_S).close()
    except ValueError:
        raise InputError(f"--ray takes HOST:PORT, auto or local, not {address!r}") from None
    except OSError as error:
        raise InputError(
            f"--ray {address}: nothing answers there ({error.strerror or error}). "
            "Give the address that `ray start --head` printed."
        ) from None
