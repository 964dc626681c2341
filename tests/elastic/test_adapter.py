"""The packaged checkpoints, through the adapter."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import asrbench
from asrbench import Decoding, Transcript
from asrbench.adapters.elastic import PACKAGED, Elastic
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.elastic import checkpoint
from asrbench.elastic.training.corpus import samples_of
from asrbench.elastic.vocabulary import plain_words
from asrbench.errors import InputError
from asrbench.scoring.errors import count_errors
from tests.elastic.models import SMALL, tiny_model


def loaded(base_dir=None, **options):
    adapter = Elastic(options, base_dir=base_dir)
    adapter.load()
    return adapter


def clips_in(path):
    return load_dataset(DatasetSpec(name="test", path=str(path)), Path()).clips


def wer(clips, transcripts):
    counts = count_errors([c.text.lower() for c in clips], [t.text for t in transcripts]).sum()
    return 100 * counts["errors"] / counts["words"]


def streamed(adapter, clip, chunk_ms, emit=lambda text: None):
    audio, size = samples_of(clip), 16 * chunk_ms
    chunks = (audio[start : start + size] for start in range(0, len(audio), size))
    return adapter.stream(chunks, emit, Decoding(chunk_ms=chunk_ms))


@pytest.fixture(scope="module")
def demo():
    return clips_in(Path(asrbench.__file__).with_name("demo") / "manifest.jsonl")


@pytest.mark.parametrize("name", SMALL)
def test_each_checkpoint_transcribes_the_demos_known_voices(name, demo):
    adapter = loaded(checkpoint=name)
    clips = [clip for clip in demo if clip.columns["voice"] == "seen"][:10]
    assert wer(clips, adapter.transcribe([samples_of(clip) for clip in clips], Decoding())) < 5
    assert "says nothing against a general engine" in adapter.notes[0]


def test_the_checkpoints_are_small():
    sizes = {path.stem: path.stat().st_size for path in PACKAGED.iterdir()}
    assert sizes.pop("parakeet") <= 15e6
    assert sum(sizes.values()) <= 25e6


def test_a_small_model_refuses_a_parakeets_options():
    for options in ({"dtype": "int8"}, {"adapted": False}):
        with pytest.raises(InputError, match="are for a Parakeet"):
            loaded(**options)


def test_a_long_stream_grows_word_by_word_to_the_offline_transcript(demo):
    adapter, clip, partials = loaded(offline_chunk_ms=500), demo[-1], []
    final = streamed(adapter, clip, 500, partials.append)
    assert clip.duration_s > 30
    assert [final] == adapter.transcribe([samples_of(clip)], Decoding())
    assert wer([clip], [final]) < 15
    assert len(set(partials)) > 40
    assert all(final.text.startswith(partial) for partial in partials)


def test_word_times_lie_near_the_true_ones(demo):
    (transcript,) = loaded().transcribe([samples_of(demo[1])], Decoding(beam_size=5))
    for heard, spoken in zip(transcript.words, demo[1].words, strict=True):
        assert heard.word == spoken.word
        assert spoken.start < heard.end < spoken.end + 0.3


def test_silence_and_noise_give_no_words():
    hiss = np.random.default_rng(0).normal(0, 0.01, 80_000).astype(np.float32)
    transcripts = loaded().transcribe([hiss, 0 * hiss, hiss[:0]], Decoding())
    assert [transcript.text for transcript in transcripts] == ["", "", ""]


def test_the_effective_width_and_the_look_ahead_are_reported():
    settings = loaded().describe(Decoding(chunk_ms=500))
    assert (settings["effective_chunk_ms"], settings["lookahead_ms"]) == (480, 40)
    assert "480 or 520 ms" in settings["method"]


def test_a_users_checkpoint_is_found_beside_the_suite(tmp_path):
    (tmp_path / "mine").mkdir()
    checkpoint.save(tiny_model(), tmp_path / "mine/model.safetensors", {})
    for name in ("mine", "mine/model.safetensors"):
        adapter = loaded(tmp_path, checkpoint=name)
        assert adapter.model.vocabulary.pieces == ["▁a", "▁b", "c"]
        assert not adapter.notes


def test_bad_checkpoints_are_explained(tmp_path, monkeypatch):
    (tmp_path / "cut").write_bytes((PACKAGED / "elastic.safetensors").read_bytes()[:50_000])
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT_VERSION", checkpoint.FORMAT_VERSION + 1)
        checkpoint.save(tiny_model(), tmp_path / "newer", {})
    for name, message in ("cut", "damaged"), ("newer", "Upgrade"), ("x", "one of: dedicated-160"):
        with pytest.raises(InputError, match=message):
            loaded(tmp_path, checkpoint=name)


def test_an4_at_320_ms(real_data):
    adapter, clips = loaded(), clips_in(real_data / "an4/etc/an4_test.fileids")
    assert wer(clips, [streamed(adapter, clip, 320) for clip in clips]) <= 5


def test_parakeet_streams_real_speech_with_case_and_punctuation(real_data):
    try:
        adapter = loaded(checkpoint="parakeet")
    except InputError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip(str(error))
    clips = [c for c in clips_in(real_data / "LibriSpeech/test-clean") if 3 < c.duration_s < 8][:6]
    texts = [streamed(adapter, clip, 320).text for clip in clips]
    heard = [Transcript(plain_words(text)) for text in texts]
    assert wer([replace(clip, text=plain_words(clip.text)) for clip in clips], heard) < 12
    assert any(text[0].isupper() and text.endswith(".") for text in texts)
    assert "CC BY 4.0" in adapter.notes[0]
