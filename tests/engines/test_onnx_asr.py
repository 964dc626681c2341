import pytest

from asrbench.adapters.base import Decoding
from asrbench.adapters.onnx_asr import OnnxAsr
from asrbench.errors import InputError
from asrbench.testing import check_adapter
from tests.engines.driving import load, texts

onnx_asr = pytest.importorskip("onnx_asr")
tones = pytest.importorskip("tests.engines.tones")

CLIPS = [tones.speech(2, ONE=0.4, THR=1.0, EE=1.2), tones.speech(0.7, TWO=0.5)]
KALDI = {"model_type": "kaldi-rnnt"}


@pytest.fixture(scope="module")
def transducer(tmp_path_factory):
    return tones.transducer(tmp_path_factory.mktemp("onnx-asr") / "am").parent


def test_it_conforms_and_says_what_the_library_says(transducer):
    check_adapter(OnnxAsr, {"model": str(transducer), **KALDI}, audio=CLIPS, threads=1)
    engine = load(OnnxAsr, transducer, **KALDI)
    direct = onnx_asr.load_model("kaldi-rnnt", transducer).recognize(CLIPS)
    assert texts(engine, CLIPS) == direct == ["ONE THREE", "TWO"]
    assert texts(engine, [CLIPS[0][:0]]) == [""]
    assert len(engine.files()) == 4
    assert engine._model.asr._encoder.get_session_options().intra_op_num_threads == 1


@pytest.mark.parametrize("window_s", [None, 3])
def test_word_times_are_seconds_in_the_clip(transducer, window_s):
    engine = load(OnnxAsr, transducer, window_s=window_s, **KALDI)
    [result] = engine.transcribe([tones.speech(9, ONE=2.9, TWO=5.5, THR=8, EE=8.2)], Decoding())
    assert [word.word for word in result.words] == ["ONE", "TWO", "THREE"]
    assert [word.start for word in result.words] == pytest.approx([2.9, 5.5, 8], abs=0.05)


def test_whisper_hears_every_window_in_its_own_code_for_the_language(tmp_path):
    engine = load(OnnxAsr, tones.optimum_whisper(tmp_path))
    clips = [tones.speech(40), tones.speech(1)]
    assert texts(engine, clips) == ["yes yes", "yes"]
    assert texts(engine, clips[1:], language="nb") == ["ja"]
    assert not engine.word_times
    with pytest.raises(InputError, match="does not know the language de"):
        engine.describe(Decoding(language="de"))


def test_a_model_on_the_hub_is_downloaded_in_the_wanted_files_alone(tmp_path, monkeypatch):
    from huggingface_hub.utils import filter_repo_objects

    there = tones.optimum_whisper(tmp_path / "hub")
    (there / "onnx/encoder_model_fp16.onnx").write_text("not wanted")
    (there / "onnx/encoder_model.onnx_data").write_text("weights")
    snapshot = tmp_path / "snapshots/abc123"

    def download(name, revision, allow_patterns):
        assert (name, revision) == ("someone/whisper", "v1")
        names = [str(file.relative_to(there)) for file in there.rglob("*.*")]
        for file in filter_repo_objects(names, allow_patterns=allow_patterns):
            (snapshot / file).parent.mkdir(parents=True, exist_ok=True)
            (snapshot / file).write_bytes((there / file).read_bytes())
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    engine = load(OnnxAsr, "someone/whisper", revision="v1")
    assert engine.describe(Decoding())["revision"] == "abc123"
    assert snapshot / "onnx/encoder_model.onnx_data" in engine.files()
    assert not list(snapshot.rglob("*fp16*"))


def test_what_is_wrong_is_said(transducer):
    with pytest.raises(InputError, match=r"set options\.model_type to one of: kaldi-rnnt"):
        load(OnnxAsr, transducer)
    with pytest.raises(InputError, match="for the adapter sherpa-onnx-offline"):
        load(OnnxAsr, transducer / "am")
    with pytest.raises(InputError, match=r"int8\.onnx"):
        load(OnnxAsr, transducer, quantization="int8", **KALDI)
