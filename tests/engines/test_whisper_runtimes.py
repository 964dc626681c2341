"""faster-whisper and whisper.cpp, on whisper-tiny's real weights."""

import ctypes

import numpy as np
import pytest

from asrbench.adapters.base import Decoding
from asrbench.adapters.faster_whisper import FasterWhisper
from asrbench.adapters.whisper_cpp import WhisperCpp
from asrbench.errors import AsrbenchError, InputError
from asrbench.testing import check_adapter
from scripts import convert_whisper
from tests.engines.driving import FIRST, SECOND, load, texts

ctranslate2 = pytest.importorskip("ctranslate2")
pywhispercpp = pytest.importorskip("pywhispercpp.model")
transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    ready = (convert_whisper.DATA / "ggml-whisper-tiny.bin").exists()
    folder = convert_whisper.DATA if ready else tmp_path_factory.mktemp("whisper")
    return dict(
        zip((FasterWhisper, WhisperCpp), convert_whisper.convert(folder=folder), strict=True)
    )


@pytest.fixture
def quick(monkeypatch):
    """Has whisper.cpp encode 5 s of each window rather than 30."""
    search = WhisperCpp._search

    def shortened(self, decoding):
        settings = search(self, decoding)
        settings.audio_ctx, settings.max_tokens, settings.single_segment = 256, 12, True
        return settings

    monkeypatch.setattr(WhisperCpp, "_search", shortened)


def test_whisper_cpp_conforms(converted, quick):
    options = {"model": str(converted[WhisperCpp]), "word_times": True}
    check_adapter(WhisperCpp, options, audio=[FIRST, SECOND], threads=1)


def test_whisper_cpp_reads_a_long_clip_as_the_library_does(converted):
    long = np.concatenate([FIRST, np.zeros(16_000 * 28, np.float32), SECOND])
    engine = load(WhisperCpp, converted[WhisperCpp], word_times=True)
    result, empty = engine.transcribe([long, long[:0]], Decoding(language="en-GB"))
    assert (result.words[0].start, result.words[-1].end) == pytest.approx((0, 32.5), abs=2)
    assert result.text.split() == [word.word for word in result.words]
    assert empty.text == ""
    assert engine.describe(Decoding())["dtype"] == "float16"
    plain = {"language": "en", "temperature_inc": 0.0, "n_max_text_ctx": 0, "n_threads": 1}
    segments = pywhispercpp.Model(str(converted[WhisperCpp]), **plain).transcribe(long)
    assert result.text == " ".join(segment.text for segment in segments)


@pytest.mark.parametrize("kind", [FasterWhisper, WhisperCpp])
def test_keywords_change_the_spelling_and_are_never_cut(converted, kind):
    keywords = ["SHOW ME SCIENCE NEWS FROM TOKYO"] * 3  # Unprompted, it writes in lower case.
    engine = load(kind, converted[kind], keywords=keywords)
    assert texts(engine, [FIRST])[0].startswith(keywords[0])
    assert engine.describe(Decoding())["keywords"] == keywords
    with pytest.raises(InputError, match="prompt holds 223"):
        load(kind, converted[kind], keywords=["Zürich"] * 100)


@pytest.mark.parametrize("kind", [FasterWhisper, WhisperCpp])
def test_languages_take_whispers_codes(converted, kind):
    engine = load(kind, converted[kind])
    codes = [engine.language(Decoding(language=tag)) for tag in ("nb-NO", "fil", "jv", "pt-BR")]
    assert codes == ["no", "tl", "jw", "pt"]
    for unknown in "zu", "yue":  # Only large-v3 has a token for Cantonese.
        with pytest.raises(InputError, match=f"does not know the language {unknown}"):
            engine.describe(Decoding(language=unknown))


def test_whisper_cpp_is_told_the_language(converted, quick):
    engine = load(WhisperCpp, converted[WhisperCpp])
    texts(engine, [FIRST], language="nb")
    assert engine._api.whisper_lang_str(engine._api.whisper_full_lang_id(engine._context)) == "no"


def test_whisper_cpp_does_not_take_a_failure_for_silence(converted, monkeypatch, tmp_path):
    engine = load(WhisperCpp, converted[WhisperCpp])
    with pytest.raises(InputError, match="beam of 8 at most"):
        texts(engine, [FIRST], beam_size=9)
    monkeypatch.setattr("asrbench.adapters.whisper_cpp._WIDEST_BEAM", 9)
    with pytest.raises(AsrbenchError, match="status -4"):
        texts(engine, [FIRST], beam_size=9)
    (tmp_path / "cut.bin").write_bytes(converted[WhisperCpp].read_bytes()[:5_000_000])
    with pytest.raises(InputError, match="cannot load"):
        load(WhisperCpp, tmp_path / "cut.bin")


def test_each_names_the_others_adapter(converted):
    with pytest.raises(InputError, match="for the adapter whisper-cpp"):
        load(FasterWhisper, converted[WhisperCpp])
    with pytest.raises(InputError, match="for the adapter faster-whisper"):
        load(WhisperCpp, converted[FasterWhisper])


def test_faster_whisper_needs_both_a_gpu_and_its_own_cublas(monkeypatch):
    def missing(name):
        raise OSError(name)

    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 0)
    assert "finds no GPU" in FasterWhisper.gpu_problem()
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctypes, "CDLL", missing)
    assert "nvidia-cublas-cu12" in FasterWhisper.gpu_problem()
    monkeypatch.setattr(ctypes, "CDLL", str)
    assert FasterWhisper.gpu_problem() is None
