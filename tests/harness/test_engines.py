"""The local adapters, on real models."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from asrbench import Decoding, InputError
from asrbench.adapters.ctc import Ctc
from asrbench.adapters.pocketsphinx import PocketSphinx
from asrbench.adapters.whisper import Whisper
from asrbench.runner.job import DEMO_MANIFEST
from asrbench.runner.worker.pacer import Pacer
from asrbench.runner.worker.timer import Laps

ROWS = [json.loads(line) for line in DEMO_MANIFEST.read_text().splitlines()]


def speech(text):
    row = next(row for row in ROWS if row["text"] == text)
    samples = soundfile.read(DEMO_MANIFEST.parent / row["audio_filepath"], dtype="float32")[0]
    return samples, row["words"]


CONCERTS, CONCERT_WORDS = speech("classical concerts in new york tomorrow")


def loaded(kind, **options):
    for module in kind.requires:
        pytest.importorskip(module)
    adapter = kind(options)
    adapter.load()
    return adapter


@pytest.fixture(scope="module")
def whisper():
    return loaded(Whisper)


@pytest.fixture(scope="module")
def ctc():
    return loaded(Ctc)


def test_a_stream_that_ends_mid_chunk_keeps_its_last_word():
    audio = CONCERTS[: round((CONCERT_WORDS[-1]["end"] + 0.05) * 16_000)]
    got = Pacer(loaded(PocketSphinx), audio, 1000, False, 1e9).run(Decoding(chunk_ms=1000))
    assert len(audio) % 16_000 and got["texts"][0].endswith("tomorrow")
    assert got["words"][0][-1][2] == pytest.approx(CONCERT_WORDS[-1]["end"], abs=0.1)


def test_whisper_hears_speech_that_starts_after_31_s(whisper):
    late = np.concatenate([np.zeros(31 * 16_000, np.float32), CONCERTS])
    long, short = whisper.transcribe([late, CONCERTS], Decoding())
    assert "new york" in long.text.lower()
    assert [short] == whisper.transcribe([CONCERTS], Decoding())


def test_whisper_streams_past_its_window(whisper):
    gap = np.zeros(28 * 16_000, np.float32)
    audio = np.concatenate([CONCERTS, gap, CONCERTS])
    got = Pacer(whisper, audio, 15_000, False, 1e9).run(Decoding(chunk_ms=15_000))
    assert got["texts"][0].lower().count("new york") == 2
    assert "growing window" in whisper.describe(Decoding(chunk_ms=500))["method"]


def test_whisper_marks_every_stage_and_passes_the_beam_on(whisper, monkeypatch):
    laps, asked, generate = Laps(lambda: None), [], whisper.model.generate
    monkeypatch.setattr(whisper, "stage", laps.mark)
    monkeypatch.setattr(whisper.model, "generate", lambda **k: asked.append(k) or generate(**k))
    whisper.transcribe([CONCERTS, CONCERTS], Decoding(beam_size=2, language="en-GB"))
    assert laps.seconds.keys() == {*whisper.stages, "unmarked"} and laps.open == ["unmarked"]
    assert [(k["num_beams"], k["language"], len(k["input_features"])) for k in asked] == [
        (2, "en", 2)
    ]


@pytest.mark.parametrize(("tag", "code"), [("nb-NO", "no"), ("fil-PH", "tl"), ("jv", "jw")])
def test_whisper_is_told_a_language_by_its_own_code(whisper, tag, code):
    assert whisper.language(Decoding(language=tag)) == code


def test_whisper_takes_keywords_and_times_words():
    adapter = loaded(Whisper, keywords=["tomorrow"], word_times=True)
    (found,) = adapter.transcribe([CONCERTS], Decoding())
    assert "tomorrow" in found.text and [w.word for w in found.words] == found.text.split()
    assert found.words[1].end == pytest.approx(CONCERT_WORDS[1]["end"], abs=0.25)


def test_whisper_with_no_generation_config_keeps_its_language_and_long_form(whisper, tmp_path):
    shutil.copytree(whisper.path, tmp_path, dirs_exist_ok=True)
    (tmp_path / "generation_config.json").unlink()
    adapter = loaded(Whisper, model=str(tmp_path))
    late = np.concatenate([np.zeros(31 * 16_000, np.float32), CONCERTS])
    assert "new york" in adapter.transcribe([late], Decoding())[0].text.lower()
    assert adapter.language(Decoding(language="de")) == "de"


def test_whisper_finishes_text_that_fills_its_decoder(whisper, monkeypatch):
    monkeypatch.setattr(whisper.family, "_room", 9)
    monkeypatch.setattr(whisper.model.generation_config, "max_length", 9)
    gap = np.zeros(2 * 16_000, np.float32)
    (found,) = whisper.transcribe([np.concatenate([CONCERTS, gap, CONCERTS])], Decoding())
    assert found.text.lower().count("new york") == 2


def test_an_english_only_whisper_refuses_german():
    adapter = loaded(Whisper, model="openai/whisper-tiny.en")
    assert "new york" in adapter.transcribe([CONCERTS], Decoding())[0].text.lower()
    with pytest.raises(InputError, match="does not know the language de, only en"):
        adapter.describe(Decoding(language="de"))


def test_the_effective_dtype_and_revision_are_described():
    settings = loaded(Whisper, dtype="bfloat16").describe(Decoding())
    assert settings["dtype"] == "bfloat16" and len(settings["revision"]) == 40


def test_ctc_keeps_doubled_letters_and_times_words(ctc):
    padded, _ = ctc.transcribe([CONCERTS[:40_000], CONCERTS], Decoding())
    (alone,) = ctc.transcribe([CONCERTS], Decoding())
    assert alone.text.startswith("CLASSICAL") and padded.words[-1].end <= 2.52
    assert alone.words[0].end == pytest.approx(CONCERT_WORDS[0]["end"], abs=0.15)


def test_real_speech_through_the_whole_harness(world, real_data):
    pytest.importorskip("transformers")
    datasets = [
        {
            "name": "clean",
            "path": str(real_data / "LibriSpeech/test-clean"),
            "include": "5683-32865-001*",
        }
    ]
    systems = [(name, {"adapter": name}) for name in ("pocketsphinx", "whisper", "ctc")]
    rows = world.run(systems, ["accuracy"], datasets=datasets, warmup=0).report.accuracy
    assert [row.wer < limit for row, limit in zip(rows, [50, 20, 20], strict=True)] == [True] * 3
    assert [row.conditions.dtype for row in rows] == [None, "float32", "float32"]
