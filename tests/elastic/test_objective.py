import math

import pytest
import torch
from torchaudio.functional import rnnt_loss

from asrbench.elastic.training.augment import stretch
from asrbench.elastic.training.objective import emission_windows, transducer_loss
from asrbench.elastic.training.optimiser import Muon

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
def test_the_loss_and_its_gradient_equal_torchaudios_on_all_tokens(device):
    torch.manual_seed(0)
    logits = torch.randn(3, 9, 5, 7, requires_grad=True)
    tokens = torch.randint(1, 7, (3, 4))
    frames, counts = torch.tensor([[9, 4, 7], [2, 4, 1]], dtype=torch.int32)
    ours = transducer_loss(*(part.to(device) for part in (logits, tokens, frames, counts))).cpu()
    theirs = rnnt_loss(logits, tokens.int(), frames, counts, blank=0, reduction="sum")
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(loss, logits)[0] for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


def test_constrained_alignment_counts_only_the_paths_inside_the_window():
    # One token, ten frames and even odds: each of the ten paths has a probability of 2 ** -11.
    logits, one = torch.zeros(1, 10, 2, 2), torch.ones(1, dtype=torch.int32)
    allowed = emission_windows(torch.tensor([[[0.07, 0.13]]]), 10, frame_ms=30, max_delay_ms=30)
    assert allowed.flatten().nonzero().flatten().tolist() == [2, 3, 4, 5]
    for window, paths in ((None, 10), (allowed, 4)):
        loss = transducer_loss(logits, one[None].long(), 10 * one, one, window)
        assert float(loss) == pytest.approx(-math.log(paths / 2**11))


def test_a_word_without_times_may_come_anywhere():
    assert emission_windows(torch.tensor([[[0, math.inf]]]), 10, 30, 0).all()


def test_stretching_reads_at_each_rows_rate():
    ramp = torch.arange(1.0, 5).expand(2, 4)[:, :, None]
    stretched = stretch(ramp, torch.tensor([0.5, 1.5]), 5)[:, :, 0]
    assert stretched.tolist() == [[1, 1.5, 2, 2.5, 3], [1, 2.5, 4, 0, 0]]


def test_batched_muon_takes_the_steps_that_torchs_does():
    torch.manual_seed(0)
    ours = [torch.randn(shape) for shape in ((8, 8), (8, 24), (16, 8))]
    theirs = [weight.clone() for weight in ours]
    batched = Muon(ours, weight_decay=0.1)
    batched.param_groups[0]["lr"] = 0.1
    reference = torch.optim.Muon(theirs, 0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for left, right in zip(ours, theirs, strict=True):
            left.grad = torch.randn_like(left)
            right.grad = left.grad.clone()
        batched.step()
        reference.step()
    torch.testing.assert_close(ours, theirs, atol=0.005, rtol=0)  # Torch's works in bfloat16.
