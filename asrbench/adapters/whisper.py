"""The `transformers` adapter, for Whisper alone."""

from asrbench.adapters.transformers import Transformers, TransformersOptions


class Whisper(Transformers):
    only = "Whisper"
    word_times = False
    lookahead_ms = 0
    extra = "whisper"
    tested = "whisper-tiny"

    class Options(TransformersOptions):
        model: str = "openai/whisper-tiny"
