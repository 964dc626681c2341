"""Cache-aware streaming for a NeMo model, from samples as they arrive.

The library's `CacheAwareStreamingAudioBuffer` computes a whole file's features first, which
would hide their time and could leak the future.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from asrbench.adapters.base import Audio
from asrbench.adapters.pieces import at_least


class CacheAware:
    """The streaming side of a NeMo model. `contexts` is empty if it has none."""

    def __init__(self, model: Any) -> None:
        self.model, encoder = model, model.encoder
        subsampling = getattr(encoder, "subsampling_factor", 1)
        self.frame_ms = round(1000 * model.cfg.preprocessor.window_stride * subsampling)
        chunked = getattr(encoder, "att_context_style", None) == "chunked_limited"
        #: The left and right attention contexts that it was trained for, in frames; default first.
        self.contexts = (
            [list(c) for c in encoder.att_context_size_all if c[1] >= 0] if chunked else []
        )
        if self.contexts:
            self._normalize = model.cfg.preprocessor.normalize
            plain = {**model.cfg.preprocessor, "normalize": None, "dither": 0.0, "pad_to": 0}
            self._front = model.from_config_dict(plain).to(model.device).eval()

    def _context(self, chunk_ms: int | None) -> list[int]:
        """The context with the widest step that a chunk fills, or else the narrowest."""
        if chunk_ms is None:
            return list(self.model.encoder.att_context_size_all[0])
        ordered = sorted(self.contexts, key=self._step_ms)
        return [ordered[0], *(c for c in ordered if self._step_ms(c) <= chunk_ms)][-1]

    def _step_ms(self, context: list[int]) -> int:
        return (context[1] + 1) * self.frame_ms

    def choose(self, chunk_ms: int | None) -> None:
        self.model.encoder.set_default_att_context_size(self._context(chunk_ms))

    def describe(self, chunk_ms: int | None) -> dict[str, Any]:
        context = self._context(chunk_ms)
        if chunk_ms is None:
            return {"att_context_size": context}
        return {
            "att_context_size": context,
            "method": f"cache-aware, in steps of {self._step_ms(context)} ms",
            "effective_chunk_ms": max(self._step_ms(context), chunk_ms),
            "lookahead_ms": 0,  # What the model looks ahead to is inside the step.
            "context_ms": context[0] * self.frame_ms,
        }

    def texts(self, chunks: Iterable[Audio]) -> Iterator[str]:
        """The whole text so far, after each step."""
        import torch

        model = self.model.eval()  # `transcribe` leaves its parts in training mode.
        caches = model.encoder.get_initial_cache_state(batch_size=1)
        tokens = hypotheses = None
        for features in self._features(chunks):
            first = tokens is None
            with torch.no_grad():
                tokens, [said], *caches, hypotheses = model.conformer_stream_step(
                    features,
                    torch.tensor([features.shape[-1]], device=model.device),
                    *caches,
                    keep_all_outputs=False,
                    previous_hypotheses=hypotheses,
                    previous_pred_out=tokens,
                    drop_extra_pre_encoded=0 if first else None,
                )
            yield said.text.strip()

    def _features(self, chunks: Iterable[Audio]) -> Iterator[Any]:
        """Each step's features, as soon as its samples are there. Silence fills the last step."""
        config, stft = self.model.encoder.streaming_cfg, self._front.featurizer
        hop, reach = stft.hop_length, stft.win_length // 2
        first, later = _both(config.chunk_size)
        past = _both(config.pre_encode_cache_size)[1]
        margin = reach // hop + 1
        # Frames `start` to `end` are next, and `held` begins at the frame `origin`.
        start, end, origin, held = 0, first, 0, np.zeros(0, np.float32)
        for chunk in chunks:
            held = np.concatenate([held, chunk])
            while len(held) >= (needed := (end - 1 - origin) * hop + reach):
                yield self._frames(
                    held[:needed], start - origin, end - origin, past if start else 0
                )
                start, end = end, end + later
                spent = max(start - past - margin - origin, 0)
                origin, held = origin + spent, held[spent * hop :]
        while origin + len(held) // hop > start:
            samples = at_least(held, (end - 1 - origin) * hop + reach)
            yield self._frames(samples, start - origin, end - origin, past if start else 0)
            start, end = end, end + later

    def _frames(self, samples: Audio, start: int, end: int, past: int) -> Any:
        """Frames `start` to `end` of these samples, after `past` earlier ones or zeros."""
        import torch
        from nemo.collections.asr.parts.preprocessing.features import normalize_batch

        device = self.model.device
        features, _ = self._front(
            input_signal=torch.from_numpy(samples)[None].to(device),
            length=torch.tensor([len(samples)], device=device),
        )
        features = features[..., max(start - past, 0) : end]
        if self._normalize:
            length = torch.tensor([features.shape[-1]], device=device)
            features, _, _ = normalize_batch(features, length, self._normalize)
        return torch.nn.functional.pad(features, (max(past - start, 0), 0))


def _both(sizes: int | list[int]) -> list[int]:
    """A size for the first step, and for later ones."""
    return [sizes, sizes] if isinstance(sizes, int) else sizes
