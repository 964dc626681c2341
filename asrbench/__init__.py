"""Speed, memory, streaming delay and accuracy of speech recognisers, from one run."""

from asrbench.adapters.base import Adapter, Decoding
from asrbench.errors import AsrbenchError, InputError, Retry
from asrbench.transcript import Transcript, Word

__all__ = ["Adapter", "AsrbenchError", "Decoding", "InputError", "Retry", "Transcript", "Word"]
