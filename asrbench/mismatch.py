"""Explaining a torchaudio that was built for another torch."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from asrbench.errors import InputError


@contextmanager
def explaining_torchaudio() -> Iterator[None]:
    """Whoever imports it, and whatever error they turn its failure into."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            frames = traceback.extract_tb(cause.__traceback__)
            if any("/torchaudio/_extension/" in frame.filename for frame in frames):
                raise InputError(
                    f"torchaudio {version('torchaudio')} was not built for torch "
                    f"{version('torch')} ({cause}). Install both from one source, such as with: "
                    "pip install --force-reinstall torch torchaudio"
                ) from None
            cause = cause.__cause__ or cause.__context__
        raise
