"""Our Parakeet against transformers' own, and its integer products."""

import platform

import numpy as np
import pytest
import torch

from asrbench.adapters.base import Decoding
from asrbench.adapters.transformers import Transformers
from asrbench.elastic.config import ParakeetConfig
from asrbench.elastic.masked import Masked
from asrbench.elastic.parakeet import search
from asrbench.elastic.parakeet.model import Parakeet
from asrbench.elastic.parakeet.products import product
from asrbench.elastic.recognizer import encode, transcribe
from asrbench.elastic.vocabulary import Vocabulary
from asrbench.errors import InputError
from tests.elastic.models import noise, pretrained, tiny_parakeet

x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 needs an x86 CPU")


def their_features(samples):
    return pretrained()[1].feature_extractor(samples, sampling_rate=16_000, return_tensors="pt")


@torch.no_grad()
def test_without_its_updates_it_is_the_pretrained_model():
    theirs, processor, _ = pretrained()
    ours = tiny_parakeet(dtype=torch.float32, merged=False)
    inputs = their_features(noise(32_000))
    mels = inputs["input_features"][:, :200]
    x = ours.front_end(torch.nn.functional.pad(mels, (0, 0, 7, 0)))
    # Their convolutions pad each stage with zeros, so the first frame alone differs.
    expected = theirs.encoder.subsampling(mels) * ours.base.input_scale
    torch.testing.assert_close(x[:, 1:], expected[:, 1:], rtol=1e-3, atol=1e-4)

    context = Masked(ours.config, ours.shape, expected, torch.tensor([25]), None)
    encoded = ours.layers(updated=False)(context.extend(expected), context)[:25]
    torch.testing.assert_close(
        encoded, theirs.encoder(mels).last_hidden_state[0], rtol=1e-3, atol=1e-4
    )

    beam = ours.new_beam(1)
    search.advance(ours.decoder, [beam], [encoded])
    whole = torch.ones(1, 200, dtype=torch.bool)
    said = theirs.generate(mels, attention_mask=whole, max_new_tokens=75).sequences
    assert len(beam.text()) > 5
    assert beam.text() == processor.batch_decode(said, skip_special_tokens=True)[0].strip()


def test_its_log_mels_are_the_pretrained_models_but_early():
    front_end = tiny_parakeet().front_end
    audio = noise(16_000)
    ours = front_end.raw_log_mels(front_end.pad(torch.tensor(audio)[None]))[0]
    ours = (ours - ours.mean(0)) / ours.std(0)
    theirs = their_features(np.concatenate([np.zeros(40), audio[:-40]]))["input_features"][0, :100]
    assert np.corrcoef(ours[1:98].flatten(), theirs[1:-2].flatten())[0, 1] > 0.99


def test_merged_updates_give_what_training_saw():
    audio = [noise(20_000)]
    apart, merged = (encode(tiny_parakeet(merged=m), audio, 320)[0] for m in (False, True))
    torch.testing.assert_close(apart, merged)
    untrained = Parakeet(tiny_parakeet().config, torch.zeros(0).double(), "float32")
    untrained.front_end.load_state_dict(tiny_parakeet().front_end.state_dict())
    assert (encode(untrained, audio, 320)[0] - merged).abs().max() > 0.01


def test_an_hour_of_silence_leaves_the_features_finite():
    front_end, state = tiny_parakeet(dtype=torch.float32).front_end, None
    for _ in range(60):
        features, state = front_end.log_mels(front_end.pad(torch.zeros(1, 960_000)), state)
    assert features.abs().max() < 5


@x86
def test_an_int8_product_is_close_and_treats_each_row_alone():
    torch.manual_seed(0)
    weight, bias, x = torch.randn(48, 64), torch.randn(48), torch.randn(6, 64)
    x[0] *= 1000
    x.requires_grad_()
    y, exact = product(weight, bias, "int8", trains=True)(x), x @ weight.T + bias
    assert ((y - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.03
    assert torch.equal(product(weight, bias, "int8")(x[3:4].detach()), y[3:4])
    pull = torch.randn_like(y)
    ours, true = (torch.autograd.grad(z, x, pull)[0] for z in (y, exact))
    assert (ours - true).norm() / true.norm() < 0.03


@pytest.mark.parametrize("precision", ["bfloat16", pytest.param("int8", marks=x86)])
def test_narrow_products_stay_near_float32(precision):
    audio = [noise(20_000)]
    exact, narrow = (
        encode(tiny_parakeet(p, torch.float32), audio, 320)[0] for p in ("float32", precision)
    )
    assert 0 < (narrow - exact).norm() / exact.norm() < 0.15


def test_word_times_rise_and_lie_in_the_clip():
    words = transcribe(tiny_parakeet(), [noise(32_000, 0)], 320, beam_size=3)[0].words
    starts = [word.start for word in words]
    assert len(words) > 3
    assert starts == sorted(starts)
    assert all(word.start < word.end <= 2 for word in words)


def test_a_beam_sums_a_text_over_its_durations():
    """Token 1 is likelier than 2, but its chance is spread over paths that are each less likely."""

    class Scripted:
        max_symbols, to_joint = 5, staticmethod(lambda x: x)

        def predict(self, states, tokens):
            return torch.tensor(tokens).float()[:, None, None]

        def join(self, acoustic, predicted):
            rows = [
                {
                    (0, 0): ([0.01, 0.55, 0.44], [0, 0.99, 0.01, 0]),
                    (1, 1): ([1, 0, 0], [0, 0.34, 0.33, 0.33]),
                }.get((int(frame), int(said)), ([1, 0, 0], [0, 0, 0, 1]))
                for frame, said in zip(acoustic, predicted, strict=True)
            ]
            return (torch.tensor(part).float().log() for part in zip(*rows, strict=True))

    beam = search.DurationBeam(Vocabulary(["▁a", "▁b"]), 80, 3, search.Place(torch.zeros(1, 1)))
    search.advance(Scripted(), [beam], [torch.arange(3.0)[:, None]])
    assert beam.hypotheses[0].tokens == (2,)
    assert beam.text() == "a"


def test_another_kind_of_model_is_refused_as_a_base(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(InputError, match=r"not a Parakeet TDT model.*whisper"):
        Parakeet(ParakeetConfig(base=str(tmp_path)), torch.zeros(0))


@torch.no_grad()
def test_words_are_timed_as_the_transformers_adapter_times_them():
    """Otherwise a delay measured against the base model would hold a difference of convention."""
    adapter = Transformers({"model": pretrained()[2]})
    adapter.load()
    audio = noise(32_000).astype(np.float32)
    (expected,) = adapter.transcribe([audio], Decoding())
    encoded = pretrained()[0].encoder(**their_features(audio)).last_hidden_state[0]
    ours = tiny_parakeet(dtype=torch.float32)
    beam = ours.new_beam(1)
    ours.advance([beam], [encoded])
    found, wanted = (
        np.array([(w.start, w.end) for w in said.words if w.start < 1.6][:-1])
        for said in (beam.transcript(), expected)
    )
    assert len(wanted) > 2
    assert (wanted[:, 1] - wanted[:, 0]).max() > 0.1
    np.testing.assert_allclose(found, wanted)
