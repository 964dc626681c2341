"""Adapting a pretrained model to stream, on audio that has no text."""

import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from asrbench.adapters.base import Decoding
from asrbench.adapters.elastic import Elastic
from asrbench.elastic import checkpoint
from asrbench.elastic.recognizer import encode, transcribe
from asrbench.elastic.training.adaptation.calibration import calibrate
from asrbench.elastic.training.adaptation.examples import LONGEST_PIECE, Example, cut
from asrbench.elastic.training.adaptation.loss import Windows, tdt_loss, windows
from asrbench.elastic.training.adaptation.objective import student_input, teach
from asrbench.elastic.training.recipe import load_recipe
from asrbench.errors import InputError
from tests.elastic.models import noise, pretrained, tiny_parakeet
from tests.elastic.test_training import gpu, trained, trainer_for


def over_every_path(logits, durations, tokens, allowed, penalty):
    """The probability of the tokens, by walking each path of (frames, tokens + 1, ...) logits."""
    chance, length = logits.softmax(2), durations.softmax(2)

    def onward(t, u):
        if t >= len(logits):
            return float(u == len(tokens))
        if u < len(tokens) and t > allowed.last[u]:
            return 0.0
        total = sum(chance[t, u, 0] * length[t, u, d] * onward(t + d, u) for d in (1, 2))
        if u < len(tokens) and t >= allowed.first[u]:
            said = chance[t, u, tokens[u]] * math.exp(-penalty * max(0, t - allowed.free[u]))
            total += sum(said * length[t, u, d] * onward(t + d, u + 1) for d in (0, 1, 2))
        return total

    return onward(0, 0)


def join(acoustic, predicted):
    return torch.tanh(acoustic + predicted).mul(3).split([4, 3], -1)


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_loss_and_its_gradient_are_those_of_the_sum_over_paths(count, seed):
    torch.manual_seed(seed)
    acoustic = torch.randn(6, 7, dtype=torch.float64, requires_grad=True)
    predicted, tokens = torch.randn(count + 1, 7).double(), torch.randint(1, 4, (count,))
    first = torch.randint(0, 5, (count,)).sort().values
    allowed = Windows(first, first + 1, (first + 2).clamp(max=5))
    loss = tdt_loss(join, acoustic, predicted, tokens, allowed, 0.5)
    true = -over_every_path(*join(acoustic[:, None], predicted), tokens, allowed, 0.5).log()
    torch.testing.assert_close(loss, true)
    torch.testing.assert_close(*(torch.autograd.grad(x, acoustic) for x in (loss, true)))


def test_punctuation_may_wait_for_the_next_word():
    allowed = windows([1, 4, 20, 24], [True, False, True, False], [40], heard=3, delay=2)
    assert allowed.first.tolist() == [0, 2, 18, 22]
    assert allowed.free.tolist()[:3] == [3, 22, 22]
    assert allowed.last.tolist() == [7, 26, 26, 39]


def test_a_token_near_the_end_of_its_chunk_waits_for_the_next_unless_there_is_none():
    allowed = windows([3, 4, 6, 7, 13], [True] * 5, [3, 7, 11, 14], heard=3, delay=2)
    assert allowed.first.tolist() == [1, 7, 7, 7, 11]
    assert allowed.free.tolist() == [5, 8, 8, 9, 15]


def test_a_long_recording_is_cut_in_its_pauses_and_nothing_is_lost():
    audio = np.random.default_rng(0).integers(-9000, 9000, 28 * 16_000).astype(np.int16)
    for second in (9, 19):
        audio[second * 16_000 :][:8000] = 0
    pieces = list(cut(audio, 0, len(audio)))
    assert [piece.stop // 16_000 for piece in pieces] == [9, 19, 28]
    assert np.array_equal(np.concatenate([audio[piece] for piece in pieces]), audio)
    assert max(piece.stop - piece.start for piece in pieces) <= LONGEST_PIECE


@pytest.fixture
def recipe(tmp_path):
    """A recipe beside its base model, and a manifest that has no text."""
    (tmp_path / "base").symlink_to(pretrained()[2])
    for n in range(6):
        soundfile.write(tmp_path / f"{n}.wav", noise(9000 + 1500 * n, n) / 4, 16_000)
    rows = (json.dumps({"audio_filepath": f"{n}.wav", "speaker": f"s{n}"}) for n in range(6))
    (tmp_path / "calls.jsonl").write_text("\n".join(rows))

    def write(**changes):
        values = {
            "datasets": [{"name": "calls", "path": "calls.jsonl"}],
            "model": {"base": "base", "rank": 4},
            "steps": 4,
            "save_every": 2,
            "example_s": 1,
        }
        (tmp_path / "recipe.yaml").write_text(json.dumps(values | changes))
        return tmp_path / "recipe.yaml"

    return write


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_the_student_nears_its_teacher_and_is_saved_as_differences(recipe, tmp_path, device):
    path = recipe(steps=40, save_every=40, warmup_steps=2, learning_rate=0.005, dtype="float32")
    trainer = trainer_for(path, tmp_path / "out", device=device)
    examples = trainer.method.batches[0].to(torch.device(device))
    before = trainer.objective(examples).item()
    list(trainer.run())
    assert trainer.objective(examples).item() < 0.95 * before

    saved = tmp_path / "out" / "model.safetensors"
    assert all(".updates." in name or name.startswith("front_end.") for name in load_file(saved))
    model, audio = checkpoint.load(saved, device, "float32")[0], [noise(12_000)]
    torch.testing.assert_close(
        encode(model, audio, 320), encode(trainer.model, audio, 320), atol=0.05, rtol=0
    )
    adapter = Elastic({"checkpoint": "out", "dtype": "float32"}, device, base_dir=tmp_path)
    adapter.load()
    assert adapter.transcribe(audio, Decoding()) == transcribe(model, audio, 1200)
    assert adapter.describe(Decoding(chunk_ms=320))["lookahead_ms"] == 240
    assert "tokenizer.json" in {file.name for file in adapter.files()}


def test_a_resumed_adaptation_ends_as_an_unbroken_one_does(recipe, tmp_path):
    path = recipe(hold_out=["s0"])
    whole = trained(path, tmp_path / "whole")
    assert set(whole.wer) == {"160 ms", "320 ms", "1200 ms"}
    assert min(whole.wer.values()) > 0
    for step in trainer_for(path, tmp_path / "broken").run():
        if step == 3:
            break
    trained(path, tmp_path / "broken", resume=True)
    first, second = (load_file(tmp_path / run / "model.safetensors") for run in ("whole", "broken"))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_without_adapted_the_adapter_is_the_teacher(recipe, tmp_path):
    trainer = trained(recipe(dtype="float32", learning_rate=0.05), tmp_path / "out")
    adapter = Elastic(
        {"checkpoint": "out", "dtype": "float32", "adapted": False}, base_dir=tmp_path
    )
    adapter.load()
    clips = [noise(length).astype(np.float32) for length in (20_000, 9000)]
    taught = teach(trainer.model, [torch.tensor(clip) for clip in clips]).beams
    assert adapter.transcribe(clips, Decoding()) == [beam.transcript() for beam in taught]
    assert taught[0].text() != transcribe(trainer.model, clips, None)[0].text
    assert not adapter.abilities()["streams"]


def test_a_recipe_goes_on_from_a_checkpoint_that_fits(recipe, tmp_path):
    first = trained(recipe(), tmp_path / "first").model.state_dict()
    second = trainer_for(recipe(start_from="first", seed=1), tmp_path / "second")
    torch.testing.assert_close(second.model.state_dict(), first, rtol=1e-3, atol=1e-6)
    list(second.run())
    training = checkpoint.read(second.folder.checkpoint)[0]["training"]
    assert (training["recipe"]["seed"], training["started_from"]["recipe"]["seed"]) == (1, 0)
    for start, model, message in [
        ("first", {"base": "base", "rank": 2}, "has the rank 4, and model.rank is 2"),
        ("parakeet", {"base": "base"}, "has the base nvidia/"),
        ("nowhere", {"base": "base"}, "start_from: there is no file"),
    ]:
        with pytest.raises(InputError, match=message):
            trainer_for(recipe(start_from=start, model=model), tmp_path / "third")
        assert not (tmp_path / "third").exists()


def test_an_epoch_hears_each_clip_once(recipe, tmp_path):
    plan = trainer_for(recipe(steps=6), tmp_path / "out").method.batches.plan
    heard = Counter(piece.start for step in plan for example in step for piece in example.pieces)
    assert len(heard) == 6
    assert max(heard.values()) - min(heard.values()) <= 1


def test_each_epoch_draws_every_clip_in_a_new_order(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("asrbench.elastic.training.adaptation.examples.POOL_STEPS", 1)
    plan = trainer_for(recipe(steps=12, batch_size=1), tmp_path / "out").method.batches.plan
    starts = [piece.start for (example,) in plan for piece in example.pieces]
    assert len(set(starts[:6])) == len(set(starts[6:12])) == 6
    assert starts[:6] != starts[6:12]


def test_a_steps_examples_are_of_like_cost(recipe, tmp_path):
    batches = trainer_for(recipe(steps=50), tmp_path / "out").method.batches
    costs = np.array([[batches._cost(example) for example in step] for step in batches.plan])
    assert np.abs(costs[:, 0] - costs[:, 1]).mean() < costs.std() / 4
    assert abs(np.corrcoef(range(50), costs[:, 0])[0, 1]) < 0.5


@torch.no_grad()
def test_calibration_alone_brings_the_student_nearer_on_audio_that_it_has_not_heard():
    model = tiny_parakeet(dtype=torch.float32, merged=False)
    for weight in model.parameters():
        weight.zero_()
    *heard, new = (Example([torch.tensor(noise(25_600, n)).float()], 160) for n in range(12))
    wanted = teach(model, new.pieces).hidden[-1]

    def misfit():
        return (model.layers()(*student_input(model, new))[: len(wanted)] - wanted).square().mean()

    before = misfit()
    calibrate(model, heard)
    assert misfit() < 0.9 * before


def test_a_parakeet_of_format_1_gives_what_it_gave_and_can_be_trained_on(recipe, tmp_path):
    """The stored files are a tiny base model, a checkpoint of it, and what that release encoded."""
    stored = Path(__file__).with_name("stored") / "format-1"
    with safe_open(stored / "checkpoint.safetensors", "pt") as file:
        header = json.loads(file.metadata()[checkpoint.HEADER_KEY])
    header["config"]["base"] = str(stored / "base")
    path = tmp_path / "old.safetensors"
    metadata = {checkpoint.HEADER_KEY: json.dumps(header)}
    save_file(load_file(stored / "checkpoint.safetensors"), path, metadata)
    model = checkpoint.load(path, precision="float32")[0]
    expected = load_file(stored / "encoded.safetensors")["320 ms"]
    torch.testing.assert_close(encode(model, [noise(20_000)], 320)[0], expected, rtol=0, atol=1e-3)

    onward = recipe(start_from=path.name, model={"base": str(stored / "base")})
    config = trained(onward, tmp_path / "out").model.config
    assert (config.rank, config.prefix, config.lookahead_ms) == (2, 0, 80)


def test_a_key_of_the_other_kind_of_recipe_is_refused(recipe):
    with pytest.raises(InputError, match="subwords"):
        load_recipe(recipe(subwords=100))
