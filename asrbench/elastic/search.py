"""The small models' batched beam search, offline or streaming. A beam of one is greedy.

A frame emits at most one token. Most frames emit none, so the joint network scores a window of
frames for every hypothesis of every utterance in one call, and each utterance jumps to the first
frame at which a token would enter its beam. The result does not depend on the window.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asrbench.elastic.beam import MARGIN, Beam, Hypothesis
from asrbench.elastic.vocabulary import BLANK

if TYPE_CHECKING:
    from asrbench.elastic.model import Transducer

WINDOW = 12


class FrameBeam(Beam):
    """A beam whose hypotheses are all at one frame. Their context is their latest tokens."""

    def __init__(self, model: Transducer, size: int) -> None:
        start = (BLANK,) * model.config.predictor_context
        super().__init__(model.vocabulary, model.config.frame_ms, size, start)

    def consume(self, log_probs: NDArray[np.floating]) -> None:
        """Advance through (hypotheses, frames, tokens), up to the first frame that emits."""
        blank = log_probs[:, :, BLANK]
        after = self.scores[:, None] + blank.cumsum(1, dtype=np.float64)
        before = after - blank
        floor = after.max(0) - MARGIN
        if len(self.hypotheses) == self.size:
            floor = np.maximum(floor, after.min(0))
        emits = (before + log_probs[:, :, BLANK + 1 :].max(2)).max(0) > floor
        first = int(emits.argmax())
        if emits[first]:
            self.frame += first
            self._expand(before[:, first, None] + log_probs[:, first])
            self.frame += 1
        else:
            self.scores = after[:, -1]
            self.frame += len(emits)

    def _expand(self, scores: NDArray[np.floating]) -> None:
        """Keep the best of (hypotheses, tokens) continuations."""
        flat = scores.ravel()
        near = (flat >= flat.max() - MARGIN).nonzero()[0]
        ranked = sorted(zip((-flat[near]).tolist(), near.tolist(), strict=True))
        # Hypotheses with one context have one future, so only the best of them can win.
        kept: dict[tuple[int, ...], tuple[float, Hypothesis]] = {}
        for cost, index in ranked[: 2 * self.size]:
            parent, token = divmod(index, scores.shape[1])
            new = self.hypotheses[parent]
            if token != BLANK:
                context = (*new.context[1:], token)
                new = Hypothesis(context, (*new.tokens, token), (*new.frames, self.frame))
            if new.context not in kept:
                if len(kept) < self.size:
                    kept[new.context] = (-cost, new)
            elif (rival := kept[new.context])[1].tokens == new.tokens:
                kept[new.context] = (np.logaddexp(rival[0], -cost), rival[1])
        self.keep(list(kept.values()))


def advance(model: Transducer, beams: Sequence[FrameBeam], encoded: Sequence[Tensor]) -> None:
    """Take each beam through its utterance's next (frames, dim) of encoder output."""
    # Windows run on into the next utterance, or into this padding, and are then cut short.
    acoustic = model.to_joint(torch.cat([*encoded, encoded[0].new_zeros(WINDOW, model.config.dim)]))
    windows = acoustic.unfold(0, WINDOW, 1).transpose(1, 2)
    active, row = [], 0
    for beam, frames in zip(beams, encoded, strict=True):
        active.append((beam, row - beam.frame, beam.frame + len(frames)))
        row += len(frames)
    while active := [(beam, shift, end) for beam, shift, end in active if beam.frame < end]:
        rows = [(b.frame + shift, *h.context) for b, shift, _ in active for h in b.hypotheses]
        index = torch.from_numpy(np.array(rows)).to(acoustic.device)
        logits = model.join(windows[index[:, 0]], model.predict(index[:, None, 1:]))
        logits[:, :, BLANK] -= model.config.blank_penalty
        log_probs = logits.log_softmax(2, dtype=torch.float32).cpu().numpy()
        for beam, _, end in active:
            count = len(beam.hypotheses)
            beam.consume(log_probs[:count, : end - beam.frame])
            log_probs = log_probs[count:]
