"""Speed, memory, streaming delay and accuracy of speech recognisers, from one run."""

from typing import TYPE_CHECKING, Any

from asrbench.adapters.base import Adapter, Decoding
from asrbench.errors import AsrbenchError, InputError, Retry
from asrbench.transcript import Transcript, Word

if TYPE_CHECKING:
    from asrbench.api import Results, load, run

__all__ = [
    "Adapter",
    "AsrbenchError",
    "Decoding",
    "InputError",
    "Results",
    "Retry",
    "Transcript",
    "Word",
    "load",
    "run",
]


def __getattr__(name: str) -> Any:
    """Workers and `--help` import this package too, and have no use for pandas."""
    if name in ("Results", "load", "run"):
        from asrbench import api

        return getattr(api, name)
    raise AttributeError(f"module 'asrbench' has no attribute {name!r}")
