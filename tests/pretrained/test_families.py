"""Each family on a tiny random model, against calling the library directly."""

import math

import numpy as np
import pytest

from asrbench import Decoding, InputError
from asrbench.adapters.pieces import windows
from asrbench.runner.worker.timer import Laps

hf = pytest.importorskip("transformers")

FRAMED = {
    "parakeet_tdt": hf.AutoModelForTDT,
    "parakeet_rnnt": hf.AutoModelForRNNT,
    "nemotron": hf.AutoModelForRNNT,
    "nemotron_multilingual": hf.AutoModelForRNNT,
    "parakeet_ctc": hf.AutoModelForCTC,
}
GRANITE = "<s><|audio|>can you transcribe the speech into a written format?"
PLAIN = {"sampling_rate": 16_000, "padding": True, "return_tensors": "pt"}
PROMPTED = {
    "moonshine": lambda p, clips: p(clips, **PLAIN),
    "moonshine_streaming": lambda p, clips: p(clips, **PLAIN),
    "canary": lambda p, clips: p.apply_transcription_request(clips, source_language="de"),
    "cohere": lambda p, clips: p(clips, language="de", sampling_rate=16_000),
    "qwen3": lambda p, clips: p.apply_transcription_request(clips, language="German"),
    "granite": lambda p, clips: p([GRANITE] * 2, clips, padding_side="left", return_tensors="pt"),
    "voxtral": lambda p, clips: p.apply_transcription_request(clips, "m", "de", 16_000, "wav"),
}
GERMAN = Decoding(language="de-DE")


def texts(adapter, clips, decoding=GERMAN):
    return [found.text for found in adapter.transcribe(clips, decoding)]


def marked(adapter, clips):
    laps = Laps(lambda: None)
    adapter.stage = laps.mark
    found = adapter.transcribe(clips, GERMAN)
    assert laps.seconds.keys() == {*adapter.stages, "unmarked"} and laps.open == ["unmarked"]
    return found


@pytest.mark.parametrize("name", FRAMED)
def test_a_model_of_frames_reads_as_in_the_library(name, saved, loaded, clips):
    model = FRAMED[name].from_pretrained(saved(name))
    processor = hf.AutoProcessor.from_pretrained(saved(name))
    prompt = {"language": "de-DE"} if "multilingual" in name else {}
    adapter = loaded(name)
    for clip, ours in zip(clips, marked(adapter, clips), strict=True):
        found = model.generate(**processor(clip, sampling_rate=16_000, **prompt))
        (text,) = processor.batch_decode(
            getattr(found, "sequences", found), skip_special_tokens=True
        )
        assert ours.text == text.strip() != ""
        assert [word.word for word in ours.words] == text.split()
        if name != "parakeet_ctc":
            _, (tokens,) = processor.decode(found.sequences, durations=found.durations)
            starts = [t["start"] for t in tokens[1:] if t["token"][:1] == " " and t["token"][1:]]
            assert {round(s, 3) for s in starts} <= {round(w.start, 3) for w in ours.words}
        assert 0.3 < ours.words[-1].end < len(clip) / 16_000 + 0.4
    assert adapter.word_times and not adapter.beams


@pytest.mark.parametrize("name", PROMPTED)
def test_a_generative_model_reads_as_in_the_library(name, saved, loaded, clips):
    model = hf.AutoModelForSpeechSeq2Seq.from_pretrained(saved(name))
    processor = hf.AutoProcessor.from_pretrained(saved(name))
    adapter, inputs = loaded(name), PROMPTED[name](processor, clips)
    prompt = inputs.get("input_ids", inputs.get("decoder_input_ids", [[0]]))
    limits = [math.ceil(30 * len(clip) / 16_000) + 16 for clip in clips]
    plain = {"return_format": "transcription_only"} if name == "qwen3" else {}

    def direct(beams):
        rows = model.generate(**inputs, num_beams=beams, max_new_tokens=max(limits))
        return [
            processor.decode(
                ids[len(prompt[0]) :][:most], skip_special_tokens=True, **plain
            ).strip()
            for ids, most in zip(rows, limits, strict=True)
        ]

    greedy = direct(1)
    assert [found.text for found in marked(adapter, clips)] == greedy and all(greedy)
    assert texts(adapter, clips, Decoding(3, language="de")) == direct(3) != greedy
    assert adapter.beams and not adapter.word_times


@pytest.mark.parametrize("name", ["canary", "cohere", "qwen3", "nemotron_multilingual"])
def test_the_language_reaches_the_model_or_is_refused(name, loaded, clips):
    adapter = loaded(name)
    assert texts(adapter, clips[1:]) != texts(adapter, clips[1:], Decoding())
    with pytest.raises(InputError, match="does not know the language bo"):
        adapter.prepare(Decoding(language="bo"))


@pytest.mark.parametrize("name", ["qwen3", "granite"])
def test_keywords_reach_the_prompt(name, loaded, clips):
    adapter = loaded(name, keywords=["zed", "quux"])
    prompt = adapter.family.inputs(clips[1:], GERMAN)["input_ids"][0]
    assert "zed quux" in adapter.processor.tokenizer.decode(prompt, skip_special_tokens=True)


def test_a_frames_length_is_found_where_the_config_does_not_tell(saved, loaded, clips):
    adapter, processor = (
        loaded("wav2vec2_bert"),
        hf.AutoProcessor.from_pretrained(saved("wav2vec2_bert")),
    )
    logits = adapter.model(**processor(clips[0], sampling_rate=16_000, return_tensors="pt")).logits
    assert texts(adapter, clips[:1]) == processor.batch_decode(logits.argmax(-1))
    assert adapter.family.stride == 640 == pytest.approx(len(clips[0]) / logits.shape[1], rel=0.05)


def test_mms_takes_each_languages_vocabulary_and_layers(saved, loaded, clips):
    adapter = loaded("mms")
    for tag, code in ("ru", "rus"), ("en-GB", "eng"), ("ru", "rus"):
        (text,) = texts(adapter, clips[1:], Decoding(language=tag))
        choice = {"target_lang": code, "ignore_mismatched_sizes": True}
        model = hf.AutoModelForCTC.from_pretrained(saved("mms"), **choice)
        processor = hf.AutoProcessor.from_pretrained(saved("mms"), target_lang=code)
        logits = model(**processor(clips[1], sampling_rate=16_000, return_tensors="pt")).logits
        assert [text] == processor.batch_decode(logits.argmax(-1))
        assert text.isascii() == (code == "eng")
    with pytest.raises(InputError, match="only eng, rus"):
        adapter.prepare(GERMAN)


@pytest.mark.parametrize("name", ["parakeet_tdt", "moonshine"])
def test_long_audio_is_cut_in_a_pause_and_all_of_it_is_heard(name, loaded, clips):
    adapter = loaded(name, window_s=2)
    long = np.concatenate([clips[0], np.zeros(4000, np.float32), clips[1]])
    first, second = windows(long, 16_000, 2)
    assert len(clips[0]) < len(first) < len(clips[0]) + 4000
    assert np.array_equal(np.concatenate([first, second]), long)
    (whole,) = adapter.transcribe([long], Decoding())
    parts = [adapter.transcribe([piece], Decoding())[0] for piece in (first, second)]
    assert whole.text == f"{parts[0].text} {parts[1].text}"
    if adapter.word_times:
        assert whole.words[-1].end == pytest.approx(len(first) / 16_000 + parts[1].words[-1].end)
    assert "2 s at most" in adapter.describe(Decoding())["long_form"]


@pytest.mark.parametrize(("looping", "calls"), [(False, 3), (True, 1)])
def test_text_that_fills_the_decoder_is_finished_but_a_loop_is_not(looping, calls, loaded):
    import torch

    adapter, heard = loaded("moonshine"), []

    def generate(input_values, max_new_tokens, **_):
        heard.append(input_values.shape[1])
        ids = np.random.default_rng(0).integers(5, 7 if looping else 50, 4 if looping else 99)
        return torch.tensor(np.resize(ids, (1, max_new_tokens + 1)))

    adapter.model.generate = generate
    adapter.transcribe([np.ones(10 * 16_000, np.float32)], Decoding())
    assert len(heard) == calls and sum(heard[-2:]) == 10 * 16_000


@pytest.mark.parametrize("name", [*FRAMED, *PROMPTED])
def test_each_family_runs_in_int8_and_on_a_moment_of_silence(name, loaded):
    adapter = loaded(name, dtype="int8")
    assert any("quantized" in type(layer).__module__ for layer in adapter.model.modules())
    (found,) = adapter.transcribe([np.zeros(100, np.float32)], Decoding())
    assert isinstance(found.text, str) and adapter.describe(Decoding())["dtype"] == "int8"


@pytest.mark.parametrize("name", ["parakeet_tdt", "parakeet_ctc", "moonshine"])
def test_a_batch_that_was_begun_reads_the_same_and_needs_no_more_features(name, loaded, clips):
    adapter = loaded(name, window_s=1)
    expected = texts(adapter, clips)
    finish = adapter.begin_batch(clips, GERMAN)
    adapter.family.features = None
    assert [found.text for found in finish()] == expected
