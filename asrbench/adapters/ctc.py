"""The `transformers` adapter, for CTC models alone."""

from typing import ClassVar

from asrbench.adapters.transformers import Transformers, TransformersOptions


class Ctc(Transformers):
    only = "CTC"
    beams = False
    extra = "ctc"
    tested = "wav2vec2-base-960h and Parakeet CTC"

    class Options(TransformersOptions):
        model: str = "facebook/wav2vec2-base-960h"
        # No CTC model has a prompt, so this is no option.
        keywords: ClassVar[list[str]] = []  # type: ignore[misc]
