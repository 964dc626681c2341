"""NeMo, on tiny random models. It needs an environment of its own, which .ci/engines makes."""

import numpy as np
import pytest

from asrbench.adapters.base import Decoding
from asrbench.adapters.nemo import Nemo
from asrbench.errors import InputError
from asrbench.testing import check_adapter
from tests.engines.driving import CLIPS, FIRST, load, stream, texts

pytest.importorskip("nemo")
import torch
from nemo.collections.asr.models import ASRModel
from nemo.collections.asr.parts.utils.streaming_utils import CacheAwareStreamingAudioBuffer

from tests.engines import nemo_models

HEADS = [("ctc", None), ("tdt", None), ("hybrid", "rnnt"), ("hybrid", "ctc")]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    torch.set_num_threads(1)
    folder = tmp_path_factory.mktemp("nemo")
    return {
        "ctc": nemo_models.write(folder / "ctc", "ctc"),
        "tdt": nemo_models.write(folder / "tdt", "tdt"),
        "hybrid": nemo_models.write(folder / "hybrid", "hybrid", "NA"),
        "normalised": nemo_models.write(folder / "normalised", "hybrid"),
    }


def restore(path, decoder=None):
    model = ASRModel.restore_from(str(path)).eval()
    if decoder:
        model.change_decoding_strategy(decoder_type=decoder)
    return model


@pytest.mark.parametrize(("kind", "decoder"), HEADS)
def test_it_conforms(models, kind, decoder):
    options = {"model": str(models[kind].parent), "decoder": decoder, "word_times": True}
    check_adapter(Nemo, options, audio=CLIPS, threads=1)


@pytest.mark.parametrize(("kind", "decoder"), HEADS)
def test_text_and_word_times_are_the_librarys(models, kind, decoder):
    engine = load(Nemo, models[kind], decoder=decoder, word_times=True)
    [result] = engine.transcribe([FIRST], Decoding())
    [direct] = restore(models[kind], decoder).transcribe([FIRST], timestamps=True)
    assert result.text == direct.text.strip() != ""
    assert [word.start for word in result.words] == pytest.approx(
        [word["start"] for word in direct.timestamp["word"] if word["word"].strip()], abs=0.01
    )
    assert engine.streams == (kind == "hybrid")
    assert engine.files() == [models[kind]]


@pytest.mark.parametrize(("kind", "decoder"), HEADS)
def test_a_beam_is_used_and_then_put_away(models, kind, decoder):
    engine = load(Nemo, models[kind], decoder=decoder)
    greedy = texts(engine, [FIRST])
    assert texts(engine, [FIRST], beam_size=4) != greedy == texts(engine, [FIRST])


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("kind", ["ctc", "tdt"])
def test_keywords_are_boosted(models, kind, beam):
    engine = load(Nemo, models[kind], keywords=["Plate"], keyword_weight=5)
    assert "plate" in texts(engine, [FIRST], beam_size=beam)[0]
    assert "plate" not in texts(load(Nemo, models[kind]), [FIRST], beam_size=beam)[0]


def test_a_batch_is_one_pass_of_the_encoder_in_the_wanted_type(models):
    engine, seen = load(Nemo, models["tdt"], dtype="bfloat16"), []
    engine._model.encoder.register_forward_hook(lambda *call: seen.append(call[2][0]))
    texts(engine, CLIPS * 3)
    assert [(len(out), out.dtype) for out in seen] == [(6, torch.bfloat16)]


def library_stream(model, clip, normalised):
    buffer = CacheAwareStreamingAudioBuffer(model, online_normalization=normalised)
    buffer.append_audio(clip)
    caches, tokens, best, said = model.encoder.get_initial_cache_state(), None, None, []
    for step, (features, length) in enumerate(buffer):
        with torch.no_grad():
            tokens, [hypothesis], *caches, best = model.conformer_stream_step(
                features,
                length,
                *caches,
                keep_all_outputs=buffer.is_buffer_empty(),
                previous_hypotheses=best,
                previous_pred_out=tokens,
                drop_extra_pre_encoded=None if step else 0,
            )
        said.append(hypothesis.text.strip())
    return said


@pytest.mark.parametrize(("kind", "decoder"), [*HEADS[2:], ("normalised", "rnnt")])
@pytest.mark.parametrize(("chunk_ms", "right"), [(40, 0), (160, 1), (1000, 3)])
def test_a_stream_is_the_librarys_and_waits_for_nothing(models, kind, decoder, chunk_ms, right):
    engine = load(Nemo, models[kind], decoder=decoder)
    offline = texts(engine, [FIRST])
    text, shown = stream(engine, FIRST, chunk_ms)
    direct = restore(models[kind], decoder)
    direct.encoder.set_default_att_context_size([12, right])
    said = library_stream(direct, np.pad(FIRST, (0, 16_000)), kind == "normalised")
    assert [text for _, text, _ in shown] == said[: len(shown)]
    assert text == shown[-1][1] != ""
    step_ms = 80 * (right + 1)
    # The first step is short by all but one of a frame's eight features.
    assert len(shown) == -(-(len(FIRST) // 160 + 7) // (step_ms // 10))
    for step, (at, _, _) in enumerate(shown, 1):  # by the chunk in which its audio ends
        assert at < step * step_ms + chunk_ms
    assert engine.describe(Decoding(chunk_ms=chunk_ms))["att_context_size"] == [12, right]
    assert texts(engine, [FIRST]) == offline


def test_what_it_cannot_do_is_refused(models, tmp_path):
    with pytest.raises(InputError, match="only a ctc decoder"):
        load(Nemo, models["ctc"], decoder="rnnt")
    with pytest.raises(InputError, match="streams are greedy"):
        load(Nemo, models["hybrid"]).describe(Decoding(2, 160))
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="for the adapter transformers"):
        load(Nemo, tmp_path)
