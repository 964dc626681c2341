"""Starting values for the prefixes and taps, fitted to the teacher one layer at a time.

Each fit is local, so needs no pass backward through the model. In a minute or two it brings the
student as near to the teacher as many steps of training would.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from asrbench.elastic.context import Prefix, Together
from asrbench.elastic.parakeet.layer import SCORE_UNIT, SHIFT_UNIT, Layer
from asrbench.elastic.parakeet.model import Parakeet
from asrbench.elastic.training.adaptation.examples import Example
from asrbench.elastic.training.adaptation.objective import student_input, teacher_input

#: A prefix is fitted by Adam, in this many passes over the examples, from this rate down to zero.
PASSES, RATE = 3, 0.06
#: At first, a prefix weighs as much as this many typical frames.
UNSEEN_FRAMES = 64
#: The share of each variance that is added to it, for a least-squares fit that is stable.
RIDGE = 0.01


@torch.no_grad()
def calibrate(model: Parakeet, examples: Sequence[Example]) -> None:
    """Set the prefixes and taps of a model that has not been trained."""
    teachers = [teacher_input(model, piece) for example in examples for piece in example.pieces]
    students = [student_input(model, example) for example in examples]
    whole, chunked = (
        Together([context for _, context in side], [len(x) for x, _ in side])
        for side in (teachers, students)
    )
    # The teacher's row for each of the student's, which include copies of the look-ahead.
    real = torch.cat([context.valid.flatten() for _, context in teachers]).nonzero()[:, 0]
    rows = real.split([context.frames for _, context in students])
    twins = torch.cat([r[context.source] for r, (_, context) in zip(rows, students, strict=True)])
    theirs, ours = (torch.cat([x for x, _ in side]) for side in (teachers, students))
    for layer in model.blocks:
        assert isinstance(layer, Layer)
        theirs, ours = _calibrate_layer(layer, theirs, whole, ours, chunked, twins)


def _calibrate_layer(
    layer: Layer, theirs: Tensor, whole: Together, ours: Tensor, chunked: Together, twins: Tensor
) -> tuple[Tensor, Tensor]:
    """Fit the layer, and return the teacher's output and the student's."""
    count = len(theirs)

    def attend(qkv: Tensor) -> Tensor:
        wanted = layer.attend(whole, None, qkv[:count])
        if "prefix" in layer.updates:
            _fit_prefix(layer, chunked, qkv[count:], wanted[twins])
        found = layer.attend(chunked, layer.mixing_of(layer.updates), qkv[count:])
        return torch.cat([wanted, found])

    def convolve(x: Tensor) -> Tensor:
        wanted = layer.convolve(whole, None, x[:count])
        _fit_taps(layer, chunked, x[count:], wanted[twins])
        found = layer.convolve(chunked, layer.mixing_of(layer.updates), x[count:])
        return torch.cat([wanted, found])

    both = layer.around(torch.cat([theirs, ours]), attend, convolve, layer.products)
    return both[:count], both[count:]


def _fit_prefix(layer: Layer, chunked: Together, qkv: Tensor, wanted: Tensor) -> None:
    heads, _, slots = layer.updates["scores"].shape
    by_head = qkv.unflatten(1, (3, heads, -1))
    centre, spread = by_head.mean(0), by_head.std(0).mean(2, keepdim=True)
    query = centre[0][:, None]
    typical = layer.positions(query, UNSEEN_FRAMES, UNSEEN_FRAMES).mean(2, keepdim=True)
    typical += math.log(UNSEEN_FRAMES / slots)
    # What is fitted is in units of the frames' spread. The keys start apart, or they stay alike.
    moves, gains = qkv.new_zeros(slots, *centre.shape), qkv.new_zeros(heads, 1, slots)
    moves[:, 1].normal_(0, 0.2)

    def prefix() -> Prefix:
        moved = spread * moves
        # Queries have a large mean, through which a key's move would swamp its score.
        shared = query @ moved[:, 1].permute(1, 2, 0) * query.shape[2] ** -0.5
        return Prefix((centre + moved).flatten(1), typical + 2 * gains - shared)

    parts = qkv.split(chunked.rows), wanted.split(chunked.rows)
    steps = PASSES * list(zip(chunked.contexts, *parts, strict=True))
    optimiser = torch.optim.Adam(
        [moves.requires_grad_(), gains.requires_grad_()], betas=(0.9, 0.98)
    )
    for step, (context, heard, target) in enumerate(steps):
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / len(steps))
        with torch.enable_grad():
            F.mse_loss(context.attend(0, heard, layer.positions, prefix()), target).backward()
        optimiser.step()
        optimiser.zero_grad()
    rows, scores = prefix()
    layer.updates["prefix"].copy_((rows / layer.units["attention_in"])[:, wanted.shape[1] :])
    layer.updates["scores"].copy_(scores / SCORE_UNIT)


def _fit_taps(layer: Layer, chunked: Together, x: Tensor, wanted: Tensor) -> None:
    """By least squares, for each channel. Frames that can read all they need keep their taps."""
    windows = F.pad(chunked.windows(layer.index, x), (0, 0, 0, 1), value=1)
    misfit = wanted - layer.convolve(chunked, None, x)
    for future in range(len(layer.updates["taps"]) - 1):
        chosen = chunked.future == future
        read = windows[chosen].permute(2, 0, 1).contiguous()
        gram = read.mT @ read
        gram.diagonal(dim1=1, dim2=2).mul_(1 + RIDGE).add_(1e-6)
        change = torch.linalg.solve(gram, read.mT @ misfit[chosen].T[..., None])[..., 0].T
        layer.updates["taps"][future] = change[:-1] / layer.units["taps"]
        layer.updates["shifts"][future] = change[-1] / SHIFT_UNIT
