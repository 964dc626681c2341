import json
import math
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

from asrbench.elastic import checkpoint
from asrbench.elastic.config import ModelConfig
from asrbench.elastic.training.batches import draw_chunk_ms
from asrbench.elastic.training.processes import Processes
from asrbench.elastic.training.recipe import load_recipe
from asrbench.elastic.training.selection import select
from asrbench.elastic.training.trainer import Trainer
from asrbench.errors import InputError
from tests.elastic.models import TINY

PITCHES = {"low": 300, "mid": 1200, "high": 4000}
RECIPES = Path(__file__).parents[2] / "recipes"
WORD_S = 0.2


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    """A corpus in which each word is a tone of its own pitch."""
    folder, rng, rows = tmp_path_factory.mktemp("tones"), Random(0), []
    seconds = np.arange(int(WORD_S * 16_000)) / 16_000
    for index in range(24):
        words = rng.sample(list(PITCHES), rng.randint(1, 3))
        sounds = [np.sin(2 * np.pi * PITCHES[word] * seconds) for word in words]
        audio = 0.3 * np.concatenate([0 * seconds, *sounds, 0 * seconds])
        soundfile.write(folder / f"{index}.wav", audio, 16_000)
        times = [
            {"word": word, "start": WORD_S * place, "end": WORD_S * (place + 1)}
            for place, word in enumerate(words, 1)
        ]
        row = {"audio_filepath": f"{index}.wav", "text": " ".join(words).upper(), "words": times}
        rows.append(json.dumps(row | {"speaker": f"s{index % 4}"}))
    (folder / "tones.jsonl").write_text("\n".join(rows))
    return folder / "tones.jsonl"


@pytest.fixture
def recipe(tones, tmp_path):
    def write(**changes):
        values = {
            "datasets": [{"name": "tones", "path": str(tones), "splice": 0.5}],
            "model": TINY | {"layers": 1, "joint_dim": 32, "predictor_dim": 8},
            "steps": 6,
            "save_every": 2,
            "batch_size": 4,
            "example_s": 1.2,
        }
        (tmp_path / "recipe.yaml").write_text(json.dumps(values | changes))
        return tmp_path / "recipe.yaml"

    return write


def trainer_for(path, out, resume=False, device="cpu"):
    plan, base_dir = load_recipe(path)
    return Trainer(plan, select(plan, base_dir), out, Processes(torch.device(device)), resume)


def trained(path, out, **options):
    trainer = trainer_for(path, out, **options)
    list(trainer.run())
    return trainer


gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_a_model_learns_to_transcribe_a_held_out_speaker(recipe, tmp_path, device):
    path = recipe(
        steps=250,
        save_every=250,
        batch_size=8,
        warmup_steps=10,
        learning_rate=0.02,
        hold_out=["s0"],
        augment={"mel_masks": 0, "time_masks_per_s": 0},
    )
    trainer = trained(path, tmp_path / "out", device=device)
    assert set(trainer.wer) == {"160 ms", "320 ms", "1200 ms"}
    assert max(trainer.wer.values()) < 15
    assert "s0" not in trainer.method.batches.pools[0].by_speaker
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        "run.json",
        "log.jsonl",
        "model.safetensors",
    }


def test_a_resumed_run_ends_as_an_unbroken_one_does(recipe, tmp_path):
    path = recipe(max_delay_ms=40)
    whole = trained(path, tmp_path / "whole")
    for step in trainer_for(path, tmp_path / "broken").run():
        if step == 3:
            break
    with pytest.raises(InputError, match="--resume"):
        trainer_for(path, tmp_path / "broken")
    resumed = trainer_for(path, tmp_path / "broken", resume=True)
    assert list(resumed.run()) == [3, 4, 5, 6]
    assert resumed.folder.checkpoint.read_bytes() == whole.folder.checkpoint.read_bytes()
    assert resumed.folder.log.read_text() == whole.folder.log.read_text()
    other = trained(recipe(max_delay_ms=40, seed=1), tmp_path / "other")
    assert not torch.equal(other.model.output.weight, whole.model.output.weight)


def test_a_folder_with_other_work_is_left_alone(recipe, tmp_path):
    steps = trainer_for(recipe(), tmp_path / "out").run()
    assert (next(steps), next(steps)) == (1, 2)
    with pytest.raises(InputError, match="a different learning_rate"):
        trainer_for(recipe(learning_rate=0.1), tmp_path / "out", resume=True)
    list(steps)
    with pytest.raises(InputError, match="already trained"):
        trainer_for(recipe(), tmp_path / "out")
    with pytest.raises(InputError, match="holds other files"):
        trainer_for(recipe(), tmp_path)


def test_each_token_of_a_spliced_example_spans_its_own_sound(recipe, tmp_path):
    trainer = trainer_for(recipe(batch_size=40, example_s=3), tmp_path / "out")
    batch = trainer.method.batches[0]
    for row, count in enumerate(batch.token_counts):
        for token, span in zip(batch.tokens[row, :count], batch.spans[row, :count], strict=True):
            start, end = (span * batch.tempo[row] * 16_000).round().int()
            pitch = np.abs(np.fft.rfft(batch.samples[row, start:end].numpy())).argmax() / WORD_S
            assert pitch == PITCHES[trainer.model.vocabulary.spell([token]).strip()]
            assert span[1] <= batch.frames[row] * 0.04


def test_widths_are_drawn_log_uniformly():
    rng = Random(0)
    drawn = Counter(draw_chunk_ms(ModelConfig(), rng) for _ in range(20_000))
    assert sorted(drawn) == list(range(160, 1201, 40))
    for low, high in ((160, 320), (320, 640), (600, 1200)):
        share = sum(count for ms, count in drawn.items() if low <= ms < high) / 20_000
        assert share == pytest.approx(math.log(2) / math.log(1240 / 160), abs=0.015)


def test_torchrun_trains_on_two_processes(recipe, tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += ["--nnodes=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command += ["--local-addr=127.0.0.1", "-m", "asrbench", "train", recipe(), "--device", "cpu"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1
    _, training = checkpoint.load(tmp_path / "checkpoints/recipe/model.safetensors")
    assert training["processes"] == 2


def test_processes_share_out_the_same_examples(recipe, tmp_path):
    whole = trainer_for(recipe(), tmp_path / "out").method.batches
    second = type(whole)(whole.recipe, whole.pools, whole.audio, rank=1, world=2)
    assert torch.equal(second[3].frames, whole[3].frames[1::2])
    assert second[3].chunk_ms == whole[3].chunk_ms


def test_the_librispeech_recipe_takes_a_step_with_subwords(recipe, tmp_path):
    model = {"layers": 1}
    path = recipe(extends=str(RECIPES / "librispeech.yaml"), model=model, steps=1, batch_size=1)
    trainer = trained(path, tmp_path / "out")
    assert {"l", "o", "w", "▁low"} <= set(trainer.model.vocabulary.pieces)
    assert all(w.isfinite().all() for w in load_file(trainer.folder.checkpoint).values())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hold_out": ["nobody"]}, "no dataset has the speaker nobody"),
        ({"max_clip_s": 0.1}, "no clip is left"),
        ({"subwords": 3}, "cannot learn 3 units"),
    ],
)
def test_a_recipe_that_does_not_fit_its_data_is_refused(recipe, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        trainer_for(recipe(**changes), tmp_path / "out")
