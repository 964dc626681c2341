"""The `transformers` adapter, for CTC models alone."""

from asrbench.adapters.transformers import Transformers, TransformersOptions


class Ctc(Transformers):
    only = "CTC"
    beams = False
    extra = "ctc"
    tested = "wav2vec2-base-960h and Parakeet CTC"

    class Options(TransformersOptions):
        model: str = "facebook/wav2vec2-base-960h"
