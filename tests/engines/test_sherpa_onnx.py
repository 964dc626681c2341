import shutil

import pytest

from asrbench.adapters.base import Decoding
from asrbench.adapters.sherpa_onnx import SherpaOnnxOffline as Offline
from asrbench.adapters.sherpa_onnx_streaming import SherpaOnnxStreaming as Streaming
from asrbench.errors import InputError
from asrbench.testing import check_adapter
from tests.engines.driving import load, stream, texts

sherpa_onnx = pytest.importorskip("sherpa_onnx")
tones = pytest.importorskip("tests.engines.tones")

CLIPS = [tones.speech(2, ONE=0.4, THR=1.0, EE=1.2), tones.speech(0.7, TWO=0.5)]
SAID = ["ONE THREE", "TWO"]
CTC = {"family": "nemo_ctc", "quantization": "int8"}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sherpa")
    tones.transducer(folder / "offline")
    tones.transducer(folder / "streaming", streaming=True)
    tones.nemo_ctc(folder / "ctc")
    tones.sherpa_whisper(folder / "whisper")
    return folder


@pytest.mark.parametrize(
    ("kind", "model", "options"),
    [(Offline, "offline", {}), (Offline, "ctc", CTC), (Streaming, "streaming", {})],
)
def test_it_conforms_and_hears_a_batch(models, kind, model, options):
    check_adapter(kind, {"model": str(models / model), **options}, audio=CLIPS, threads=1)
    assert texts(load(kind, models / model, **options), [*CLIPS, CLIPS[0][:0]]) == [*SAID, ""]


def test_tokens_and_times_are_the_librarys(models):
    files = [str(models / "offline" / f"{part}.onnx") for part in ("encoder", "decoder", "joiner")]
    direct = sherpa_onnx.OfflineRecognizer.from_transducer(
        *files, str(models / "offline/tokens.txt")
    )
    heard = direct.create_stream()
    heard.accept_waveform(16_000, CLIPS[0])
    direct.decode_stream(heard)
    engine = load(Offline, models / "offline")
    [result] = engine.transcribe(CLIPS[:1], Decoding())
    assert result.text == heard.result.text.strip()
    assert [word.word for word in result.words] == ["ONE", "THREE"]
    assert [word.start for word in result.words] == heard.result.timestamps[:2]
    assert [word.start for word in result.words] == pytest.approx([0.4, 1.0], abs=0.05)
    assert {str(file) for file in engine.files()} > set(files)
    assert engine.build(Decoding()).config.model_config.num_threads == 1


def test_whisper_hears_every_window_in_its_own_code_for_the_language(models):
    engine = load(Offline, models / "whisper", family="whisper")
    clips = [tones.speech(70), tones.speech(1)]
    assert texts(engine, clips) == ["yes yes yes yes", "yes"]
    assert texts(engine, clips[1:], language="nb-NO") == ["ja"]
    assert not (engine.batches or engine.word_times or engine.beams)
    with pytest.raises(InputError, match="does not know the language de, only en, no"):
        engine.describe(Decoding(language="de"))


@pytest.mark.parametrize(("kind", "model"), [(Offline, "offline"), (Streaming, "streaming")])
def test_a_keyword_wins_a_close_call(models, kind, model):
    clip = [tones.speech(1, TWO=0.4)]
    assert texts(load(kind, models / model), clip, beam_size=4) == ["TWO"]
    boosted = load(kind, models / model, keywords=["too"])
    assert texts(boosted, clip, beam_size=4) == ["TOO"]
    with pytest.raises(InputError, match="only in a beam search"):
        boosted.describe(Decoding())


def test_a_stream_shows_words_when_the_model_has_heard_them(models):
    engine = load(Streaming, models / "streaming", endpointing_ms=400)
    text, shown = stream(engine, tones.speech(25.1, ONE=0.4, THR=19.9, EE=20.2, TWO=24.9), 10)
    assert text == "ONE THREE TWO"
    settings = engine.describe(Decoding(chunk_ms=10))
    assert settings["effective_chunk_ms"] == tones.STEP_MS
    # The first tone is in the second step.
    assert next(at for at, text, _ in shown if text) == 2 * tones.STEP_MS + settings["lookahead_ms"]
    ends = [(at, text) for at, text, final in shown if final]
    assert [text for _, text in ends] == ["ONE", "ONE THREE"]
    assert ends[0][0] == 3 * tones.STEP_MS + settings["lookahead_ms"]


@pytest.mark.parametrize(
    ("kind", "model", "options", "problem"),
    [
        (Offline, "streaming", {}, "streams. Use the adapter sherpa-onnx-streaming"),
        (Streaming, "offline", {}, "does not stream. Use the adapter sherpa-onnx-offline"),
        (Offline, "offline", {"family": "wisper"}, "Did you mean whisper"),
        (Offline, "ctc", {}, "no file fits the encoder .* model.int8.onnx. Set options.family"),
        (Offline, "offline", {"family": "nemo_ctc"}, "several files fit"),
        (Offline, "offline", {"params": {"num_threads": 2}}, "set `threads` instead"),
        (Offline, "offline", {"params": {"blank_penalti": 2}}, "Did you mean blank_penalty"),
        (Offline, "offline", {"keywords": ["Zoë"]}, "cannot write 'ZOË'"),
        (Offline, "ctc", CTC | {"keywords": ["one"]}, "cannot boost"),
    ],
)
def test_what_would_end_the_process_is_refused(models, kind, model, options, problem):
    with pytest.raises(InputError, match=problem):
        load(kind, models / model, **options)


@pytest.mark.parametrize("kept", [b"", b"version https://git-lfs.github.com/spec/v1\n", None])
def test_a_file_that_was_not_downloaded_whole_is_named(models, tmp_path, kept):
    encoder = shutil.copytree(models / "offline", tmp_path / "copy") / "encoder.onnx"
    encoder.write_bytes(encoder.read_bytes()[:200] if kept is None else kept)
    with pytest.raises(InputError, match=r"encoder\.onnx is no whole ONNX file"):
        load(Offline, encoder.parent)
