"""Streaming models, on sherpa-onnx in this process."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import PositiveInt

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.sherpa_model import SherpaModel, SherpaOptions
from asrbench.transcript import Transcript

# The silence that the library's examples add, so that a model writes its last word.
_TAIL_MS = 660
_NEVER_S = 1e9


class SherpaOnnxStreaming(SherpaModel):
    """sherpa-onnx's `OnlineRecognizer`. The export fixes the width of its steps."""

    class Options(SherpaOptions):
        #: The silence after speech that ends an utterance.
        endpointing_ms: PositiveInt = 1200

    recognizer = "OnlineRecognizer"
    stages = ("features", "postprocess")
    beams = True
    batches = True
    # The library's own streaming_server.py decodes on one recogniser from a pool of threads.
    concurrency = "shared"

    def load(self) -> None:
        super().load()
        self.arguments = {
            "enable_endpoint_detection": True,
            "rule2_min_trailing_silence": self.settings.endpointing_ms / 1000,
            # The other rules would end an utterance early, or at 20 s in the middle of a word.
            "rule1_min_trailing_silence": _NEVER_S,
            "rule3_min_utterance_length": _NEVER_S,
        } | self.arguments
        first_ms, self._step_ms = self._probe(self.build(Decoding()))
        self.lookahead_ms = max(first_ms - self._step_ms, 0)
        self._tail = self._silence(max(_TAIL_MS, first_ms))

    def _silence(self, ms: int) -> Audio:
        return np.zeros(ms * self.sample_rate // 1000, np.float32)

    def _probe(self, recognizer: Any) -> list[int]:
        """The milliseconds of audio that the model needs for its first step, and for its second."""
        stream, needed = recognizer.create_stream(), [0, 0]
        for step in range(2):
            while not recognizer.is_ready(stream):
                stream.accept_waveform(self.sample_rate, self._silence(10))
                needed[step] += 10
            recognizer.decode_stream(stream)
        return needed

    def _open(self, recognizer: Any, decoding: Decoding) -> Any:
        stream = recognizer.create_stream()
        stream.set_option("language", self.language(decoding))  # for multilingual Nemotron
        return stream

    def _end(self, stream: Any) -> None:
        stream.accept_waveform(self.sample_rate, self._tail)
        stream.input_finished()

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        recognizer = self.recognizer_for(decoding)
        with self.stage("features"):
            streams = [self._open(recognizer, decoding) for _ in audio]
            for stream, clip in zip(streams, audio, strict=True):
                stream.accept_waveform(self.sample_rate, clip)
                self._end(stream)
        while ready := [stream for stream in streams if recognizer.is_ready(stream)]:
            recognizer.decode_streams(ready)
        with self.stage("postprocess"):
            return [Transcript(recognizer.get_result(stream)) for stream in streams]

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> str:
        recognizer = self.recognizer_for(decoding)
        stream, settled = self._open(recognizer, decoding), ""

        def decode() -> str:
            return f"{settled} {recognizer.get_result(stream)}".strip()

        for chunk in chunks:
            stream.accept_waveform(self.sample_rate, chunk)
            while recognizer.is_ready(stream):
                recognizer.decode_stream(stream)
                text, ended = decode(), recognizer.is_endpoint(stream)
                emit(text, final=ended and text != settled)
                if ended:
                    settled = text
                    recognizer.reset(stream)
        self._end(stream)
        while recognizer.is_ready(stream):
            recognizer.decode_stream(stream)
        return decode()

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        settings = super().describe(decoding) | {
            "step_ms": self._step_ms,
            "final_silence_ms": len(self._tail) * 1000 // self.sample_rate,
        }
        if decoding.chunk_ms is None:
            return settings
        return settings | {
            "method": f"incremental, in the export's steps of {self._step_ms} ms",
            "effective_chunk_ms": max(self._step_ms, decoding.chunk_ms),
            "lookahead_ms": self.lookahead_ms,
            "endpointing_ms": self.settings.endpointing_ms,
        }
