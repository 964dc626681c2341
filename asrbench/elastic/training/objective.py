"""The transducer loss, with an auxiliary CTC loss that speeds up the first alignments."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchaudio.functional import rnnt_loss

from asrbench.elastic.model import Transducer
from asrbench.elastic.training.augment import augmented
from asrbench.elastic.training.batches import Batch
from asrbench.elastic.training.recipe import Recipe
from asrbench.elastic.vocabulary import BLANK

#: The log-probability that a token loses outside its window. It is finite, so that a wrong word
#: time cannot leave an example with no path.
OUTSIDE_WINDOW = 30.0


def transducer_loss(
    logits: Tensor, tokens: Tensor, frames: Tensor, counts: Tensor, allowed: Tensor | None = None
) -> Tensor:
    """The summed loss of (batch, frames, tokens + 1, vocabulary) logits.

    `allowed` is (batch, frames, tokens): where each token may be emitted. A path only ever takes
    the blank or the next token, so the recursion is given just those two, which is faster and
    lets the constraint in.
    """
    following = F.pad(tokens, (0, 1), value=BLANK)
    choices = torch.stack([torch.full_like(following, BLANK), following], 2)
    log_probs = logits.log_softmax(3, dtype=torch.float32)
    blank, token = log_probs.gather(3, choices[:, None].expand(-1, logits.shape[1], -1, -1)).unbind(
        3
    )
    if allowed is not None:
        token = token - OUTSIDE_WINDOW * F.pad(~allowed, (0, 1))
    return rnnt_loss(
        torch.stack([blank, token], 3),
        torch.ones_like(tokens, dtype=torch.int32),
        frames,
        counts,
        blank=0,
        reduction="sum",
        fused_log_softmax=False,
    )


def emission_windows(spans: Tensor, frames: int, frame_ms: int, max_delay_ms: int) -> Tensor:
    """(batch, frames, tokens): from the frame of a word's start to that of its end plus a delay."""
    starts = torch.arange(frames, device=spans.device)[:, None] * frame_ms
    first_ms, last_ms = (spans[:, None] * 1000).unbind(3)
    return (starts + frame_ms > first_ms) & (starts <= last_ms + max_delay_ms)


class Objective(nn.Module):
    """A batch's loss for each example. The CTC layer is here because no checkpoint needs it."""

    def __init__(self, model: Transducer, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.recipe = model, recipe
        self.ctc = nn.Linear(model.config.dim, len(model.vocabulary))
        # Nine frames in ten are blank. Starting there saves the first hundred steps.
        for layer in (self.ctc, model.output):
            layer.bias.data[BLANK] = math.log(9 * len(model.vocabulary))

    def forward(self, batch: Batch) -> Tensor:
        model, recipe = self.model, self.recipe
        log_mels = augmented(model.front_end, batch, recipe.augment)
        context = model.config.predictor_context
        contexts = F.pad(batch.tokens, (context, 0), value=BLANK).unfold(1, context, 1)
        encoded = model.encode(log_mels, batch.frames, batch.chunk_ms, model.layers(recipe.dropout))
        with torch.autocast("cuda", torch.bfloat16, enabled=log_mels.is_cuda):
            predicted = F.dropout(model.predict(contexts), recipe.dropout)
            logits = model.join(model.to_joint(encoded)[:, :, None], predicted[:, None])
        allowed = None
        if recipe.max_delay_ms is not None:
            frame_ms = model.config.frame_ms
            allowed = emission_windows(batch.spans, batch.width, frame_ms, recipe.max_delay_ms)
        loss = transducer_loss(logits, batch.tokens, batch.frames, batch.token_counts, allowed)
        ctc = F.ctc_loss(
            self.ctc(encoded).log_softmax(2).transpose(0, 1),
            batch.tokens,
            batch.frames,
            batch.token_counts,
            blank=BLANK,
            reduction="sum",
            zero_infinity=True,
        )
        return (loss + recipe.ctc_weight * ctc) / len(logits)
