"""Models that are wrong for the adapter, and the options that change how one runs."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from asrbench import Decoding, InputError, Retry
from asrbench.adapters.ctc import Ctc
from asrbench.adapters.transformers import Transformers
from asrbench.adapters.whisper import Whisper
from asrbench.testing import check_adapter

hf = pytest.importorskip("transformers")


@pytest.mark.parametrize("kind", [Whisper, Ctc])
def test_a_narrow_adapter_names_the_general_one(kind, saved):
    with pytest.raises(InputError, match=r"parakeet_tdt model.*`adapter: transformers`"):
        kind({"model": saved("parakeet_tdt")}).load()


@pytest.mark.parametrize(
    ("files", "model", "said"),
    [
        (["config.json", "model.bin"], ".", "adapter faster-whisper"),
        (["hyperparams.yaml"], ".", "adapter speechbrain"),
        (["config.json", "encoder.onnx"], ".", "adapter onnx-asr"),
        (["a.nemo"], "a.nemo", "adapter nemo"),
        (["model.safetensors"], "model.safetensors", "a folder with a config.json"),
        ([], "./missing", "there is no folder"),
    ],
)
def test_another_engines_model_names_its_adapter(files, model, said, tmp_path):
    for name in files:
        (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=said):
        Transformers({"model": model}, base_dir=tmp_path).load()


def test_a_model_that_is_no_recogniser_is_refused(tmp_path, saved):
    hf.BertConfig().save_pretrained(tmp_path / "bert")
    with pytest.raises(InputError, match="bert model, which this adapter cannot ask"):
        Transformers({"model": "bert"}, base_dir=tmp_path).load()
    hf.AutoModel.from_pretrained(saved("mms")).save_pretrained(tmp_path / "headless")
    with pytest.raises(InputError, match="lacks 2 of a recogniser's weights, such as lm_head"):
        Transformers({"model": "headless"}, base_dir=tmp_path).load()


def test_options_that_a_family_cannot_honour_are_refused(loaded):
    with pytest.raises(InputError, match="keywords: a parakeet_tdt model cannot take them"):
        loaded("parakeet_tdt", keywords=["a"])
    with pytest.raises(InputError, match="word_times: a moonshine model gives none"):
        loaded("moonshine", word_times=True)
    with pytest.raises(InputError, match="MMS cannot load a language's layers in int8"):
        loaded("mms", dtype="int8")


def test_a_language_that_the_model_card_lacks_is_refused(saved, tmp_path):
    shutil.copytree(saved("parakeet_ctc"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "README.md").write_text("---\nlanguage: en\n---\n")
    adapter = Ctc({"model": str(tmp_path)})
    adapter.load()
    with pytest.raises(InputError, match="does not know the language de, only en"):
        adapter.describe(Decoding(language="de"))


def test_a_checkpoint_with_a_language_model_needs_no_kenlm(saved, loaded, clips, tmp_path):
    shutil.copytree(saved("mms"), tmp_path, dirs_exist_ok=True)
    for file in tmp_path.glob("*_config.json"):
        changed = json.loads(file.read_text()) | {"processor_class": "Wav2Vec2ProcessorWithLM"}
        file.write_text(json.dumps(changed))
    adapter = Ctc({"model": str(tmp_path)})
    adapter.load()
    assert adapter.transcribe(clips, Decoding()) == loaded("mms").transcribe(clips, Decoding())


@pytest.mark.parametrize("name", ["parakeet_tdt", "parakeet_ctc", "nemotron"])
def test_it_conforms(name, saved, clips):
    check_adapter(Transformers, {"model": saved(name)}, audio=clips)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("dtype", "mapped"), [("float32", True), ("int8", False)])
def test_int8_lets_go_of_the_float32_weights(dtype, mapped, saved, tmp_path):
    shutil.copytree(saved("parakeet_tdt"), tmp_path, dirs_exist_ok=True)
    adapter = Transformers({"model": str(tmp_path), "dtype": dtype})
    adapter.load()
    assert (str(tmp_path) in Path("/proc/self/maps").read_text()) == mapped


def test_int8_on_a_gpu_is_torchaos(loaded, clips):
    pytest.importorskip("torchao")
    from asrbench.adapters.pretrained.speedups import _with_torchao

    adapter, name = loaded("parakeet_ctc"), "encoder.layers.0.feed_forward1.linear1"
    _with_torchao(adapter.model, {name})
    assert "Int8" in type(adapter.model.get_submodule(name).weight).__name__
    assert adapter.transcribe(clips, Decoding())[0].text


def test_a_call_that_compiled_is_never_a_sample(loaded, clips, monkeypatch):
    monkeypatch.setattr("asrbench.adapters.pretrained.speedups.BACKEND", "eager")
    plain, adapter = loaded("mms"), loaded("mms", compile=True)
    for batch in clips, clips[:1], [np.concatenate(clips), *clips]:
        assert adapter.transcribe(batch, Decoding()) == plain.transcribe(batch, Decoding())
    pytest.importorskip("torch").compiler.reset()
    with pytest.raises(Retry, match="compiled for a new shape"):
        adapter.transcribe(clips, Decoding())
    assert adapter.transcribe(clips, Decoding())[0].text
