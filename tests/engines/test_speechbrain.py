"""SpeechBrain's three interfaces, on tiny random models."""

import sys

import numpy as np
import pytest

from asrbench.adapters.base import Decoding
from asrbench.adapters.speechbrain import SpeechBrain
from asrbench.errors import InputError
from asrbench.testing import check_adapter
from tests.engines.driving import CLIPS, load, stream, texts

pytest.importorskip("speechbrain")
import torch
from speechbrain.inference import ASR
from speechbrain.utils.dynamic_chunk_training import DynChunkTrainConfig

from tests.engines import speechbrain_models

# These stand-ins raise when any attribute is read, and Hypothesis reads every module's.
for name, module in list(sys.modules.items()):
    if type(module).__name__ == "DeprecatedModuleRedirect":
        del sys.modules[name]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    torch.set_num_threads(1)
    folder = tmp_path_factory.mktemp("speechbrain")
    return {
        kind: speechbrain_models.write(folder / kind, kind) for kind in speechbrain_models.KINDS
    }


@pytest.mark.parametrize("kind", speechbrain_models.KINDS)
def test_it_conforms(models, kind):
    # A random decoder never stops, and the library caps its text by a batch's longest clip.
    audio = [clip[:8000] for clip in CLIPS]
    check_adapter(SpeechBrain, {"model": str(models[kind])}, audio=audio, threads=1)


@pytest.mark.parametrize(
    ("kind", "interface", "beam"),
    [
        ("ctc", ASR.EncoderASR, 1),
        ("attention", ASR.EncoderDecoderASR, 3),
        ("transducer", ASR.EncoderDecoderASR, 1),
    ],
)
def test_it_says_what_the_library_says(models, kind, interface, beam):
    direct = interface.from_hparams(str(models[kind]))
    engine = load(SpeechBrain, models[kind])
    said = [direct.transcribe_batch(torch.tensor(c)[None], torch.ones(1))[0][0] for c in CLIPS]
    assert [texts(engine, [clip], beam_size=beam)[0] for clip in CLIPS] == [s.strip() for s in said]
    assert all(said)
    assert (engine.beams, engine.streams) == (kind != "ctc", False)
    if kind == "attention":
        assert texts(engine, CLIPS) != texts(engine, CLIPS, beam_size=beam)


@pytest.mark.parametrize("kind", ["transducer", "streaming"])
def test_a_transducer_does_not_decode_a_batchs_padding(models, kind):
    engine = load(SpeechBrain, models[kind])
    [alone] = texts(engine, CLIPS[:1])
    beside = texts(engine, [CLIPS[0], np.tile(CLIPS[1], 5)])[0]
    assert 0 < len(beside) == pytest.approx(len(alone), rel=0.3)


@pytest.mark.parametrize(("chunk_ms", "frames", "left"), [(160, 4, 2), (100, 2, 4)])
def test_a_stream_is_the_librarys(models, chunk_ms, frames, left):
    direct = ASR.StreamingASR.from_hparams(str(models["streaming"]))
    config = DynChunkTrainConfig(frames, left)
    clip = np.concatenate(CLIPS)[: 7 * direct.get_chunk_size_frames(config)]
    direct.load_audio = lambda path: torch.tensor(clip)
    direct.hparams.tokenizer_decode_streaming = lambda tokenizer, ids, _: "".join(
        tokenizer.id_to_piece(ids)
    ).replace("▁", " ")
    engine = load(SpeechBrain, models["streaming"], context_ms=300)
    text, shown = stream(engine, clip, chunk_ms)
    assert text == direct.transcribe_file("", config, use_torchaudio_streaming=False).strip() != ""
    assert shown[0][0] == chunk_ms
    settings = engine.describe(Decoding(chunk_ms=chunk_ms))
    assert (settings["effective_chunk_ms"], settings["context_ms"]) == (40 * frames, 320)
    with pytest.raises(InputError, match="only greedily"):
        engine.describe(Decoding(2, chunk_ms))


def test_another_kind_of_model_is_sent_to_its_adapter(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="for the adapter transformers"):
        load(SpeechBrain, tmp_path)
    (tmp_path / "hyperparams.yaml").write_text(
        "modules: {}\npretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer\n"
    )
    with pytest.raises(InputError, match="For Whisper or a speech LLM, use the adapter transf"):
        load(SpeechBrain, tmp_path)
