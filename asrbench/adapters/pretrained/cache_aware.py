"""Transducers that were trained to stream, such as Nemotron, and carry a cache between chunks."""

import math
from collections.abc import Collection, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.pretrained.transducer import Transducer
from asrbench.transcript import Transcript


class CacheAware(Transducer):
    name = "cache-aware RNN-T"

    def languages(self) -> Collection[str] | None:
        return getattr(self.processor, "prompt_dictionary", None)

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> Transcript:
        width = self._width(decoding.chunk_ms or 0)
        words = self.words()

        def put(ids: Any) -> None:
            if (token := int(ids.flatten()[-1])) not in self._unspoken:
                emit(words.add([self.token(token, 0)]).transcript().text)

        prompt = {}
        code = self.language(decoding)
        if self.languages():
            number = self.processor.prompt_dictionary[code]
            prompt["prompt_ids"] = torch.tensor([number], device=self.model.device)
        found = self.model.generate(
            input_features=self._features(chunks, width),
            num_lookahead_tokens=width - 1,
            streamer=SimpleNamespace(put=put, end=lambda: None),
            do_sample=False,
            num_beams=1,
            **prompt,
        )
        return self.transcript(found.sequences[0].tolist(), found.durations[0].tolist(), math.inf)

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        width = self.processor.default_num_lookahead_tokens + 1
        offline = {} if decoding.chunk_ms else {"offline_chunk_ms": self._ms(width)}
        return super().describe(decoding) | offline

    def describe_stream(self, chunk_ms: int) -> dict[str, Any]:
        trained = ", ".join(f"{self._ms(width):g}" for width in self._widths())
        return {
            "method": f"cache-aware, at a width that it was trained for ({trained} ms); "
            "its look-ahead is inside the chunk",
            "context_ms": self._ms(self.model.config.encoder_config.sliding_window - 1),
            "lookahead_ms": 0,
            "effective_chunk_ms": self._ms(self._width(chunk_ms)),
        }

    def _ms(self, frames: int) -> float:
        return 1000 * frames * self.stride / self.rate

    def _widths(self) -> list[int]:
        return sorted(ahead + 1 for ahead in self.processor.supported_num_lookahead_tokens)

    def _width(self, chunk_ms: int) -> int:
        """The most frames in a step that a chunk fills, or else the fewest."""
        widths = self._widths()
        return max((w for w in widths if self._ms(w) <= chunk_ms), default=widths[0])

    def _features(self, chunks: Iterator[Audio], width: int) -> Iterator[Any]:
        """Each step's spectrogram, as soon as its samples have come. Silence fills the last."""
        hop, span = self.extractor.hop_length, self.extractor.n_fft
        each = self.stride // hop
        count = 1 + each * (width - 1)
        waiting = np.zeros(span // 2, np.float32)  # The first frame is centred on the first sample.
        ended = False
        while not ended or len(waiting) >= span // 2 + hop:
            needed = (count - 1) * hop + span
            while len(waiting) < needed and not ended:
                if not (ended := (chunk := next(chunks, None)) is None):
                    waiting = np.concatenate([waiting, chunk])
            step = np.pad(waiting[:needed], (0, max(needed - len(waiting), 0)))
            found = self.extractor(step, sampling_rate=self.rate, center=False, return_tensors="pt")
            yield found.input_features
            waiting, count = waiting[count * hop :], each * width
