"""The loss of a token-and-duration transducer (TDT), near the frames that the teacher chose."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from asrbench.elastic.vocabulary import BLANK

#: A token may be emitted from this many frames before the teacher's frame,
EARLY = 2
#: until this many frames after its free delay is over.
LATE = 4
TINY = 1e-300


class Windows(NamedTuple):
    """For each token, the first and last frame that it may take, and the last that is free."""

    first: Tensor
    free: Tensor
    last: Tensor


def windows(
    frames: Sequence[int], spoken: Sequence[bool], ends: Sequence[int], heard: int, delay: int
) -> Windows:
    """The windows of tokens that the teacher emitted at `frames`, in chunks that end at `ends`.

    A token among the last `heard` frames of its chunk waits for the next one, if there is one.
    Punctuation depends on what follows, so it may wait for as long as the next token does.
    """
    at, edges, total = torch.tensor(frames, dtype=torch.long), torch.tensor(ends), ends[-1]
    end = edges[torch.bucketize(at, edges, right=True)]
    waits = (end - at <= heard) & (end < total)
    first = torch.where(waits, end, (at - EARLY).clamp(min=0)).cummax(0).values
    own = torch.maximum(at + delay, first + 1).masked_fill(
        ~torch.tensor(spoken, dtype=torch.bool), total
    )
    free = own.flip(0).cummin(0).values.flip(0)
    return Windows(first, free, (free + LATE).clamp(max=total - 1))


def tdt_loss(
    join: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    acoustic: Tensor,
    predicted: Tensor,
    tokens: Tensor,
    allowed: Windows,
    penalty: float,
) -> Tensor:
    """Minus the log-probability of the tokens, summed over all paths that keep to the windows.

    `acoustic` has a row for each frame, and `predicted` one for each count of tokens so far. Each
    frame by which a token is later than is free costs `penalty`. The windows leave so few nodes of
    the lattice that the forward recursion is one triangular system.
    """
    total, count, device = len(acoustic), len(tokens), acoustic.device
    first, free, last = (part.to(device) for part in allowed)
    times = torch.arange(total, device=device)
    inside = (times >= F.pad(first, (1, 0))[:, None]) & (
        times <= F.pad(last, (0, 1), value=total)[:, None]
    )
    said, time = inside.nonzero().unbind(1)
    nodes = len(said)
    logits, durations = join(acoustic[time], predicted[said])
    choices = torch.stack([torch.full_like(said, BLANK), F.pad(tokens, (0, 1))[said]], 1)
    blank, token = logits.log_softmax(1).gather(1, choices).double().unbind(1)
    token = token - penalty * (time - F.pad(free, (0, 1))[said]).clamp(min=0)
    token = token.masked_fill(time < F.pad(first, (0, 1))[said], -torch.inf)
    # Every path takes each token once, so dividing by its best chance only prevents underflow.
    best = token.new_zeros(count + 1).scatter_reduce(
        0, said, token.detach(), "amax", include_self=False
    )
    lengths = durations.double().softmax(1)
    steps = torch.arange(lengths.shape[1], device=device)

    # Arcs that leave the windows go to a dead node, and those that finish to the end node.
    end, dead = nodes, nodes + 1
    place = torch.full((count + 2, total + len(steps)), dead, device=device)
    place[said, time] = torch.arange(nodes, device=device)
    place[count, total:] = end
    onward = time[:, None] + steps
    targets = torch.cat([place[said[:, None], onward[:, 1:]], place[said[:, None] + 1, onward]], 1)
    chances = torch.cat(
        [blank.exp()[:, None] * lengths[:, 1:], (token - best[said]).exp()[:, None] * lengths], 1
    )
    arcs = chances.new_zeros(nodes, nodes + 2).scatter_add(1, targets, -chances)
    finishing = torch.linalg.solve_triangular(
        arcs[:, :nodes], -arcs[:, end, None], upper=True, unitriangular=True
    )
    return -((finishing[0, 0] + TINY).log() + best[:count].sum()).to(acoustic.dtype)
