"""Streaming equals the masked pass, and neither hears more than the stated look-ahead."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Thread, current_thread

import numpy as np
import pytest
import torch

from asrbench.elastic import recognizer
from asrbench.elastic.recognizer import Batcher, Stream, encode, feed_together, transcribe
from asrbench.elastic.streaming import EncoderStream
from tests.elastic.models import VARIANTS, noise, tiny_model

each_variant = pytest.mark.parametrize("variant", VARIANTS)
LENGTHS = (0, 1, 639, 640, 641, 2560, 5121, 20_011)


def assert_same(left, right):
    torch.testing.assert_close(left, right, rtol=0, atol=1e-6)


def cut_at_random(audio, seed):
    return np.split(audio, np.sort(np.random.default_rng(seed).integers(0, len(audio) + 1, 6)))


@each_variant
@pytest.mark.parametrize("chunk_ms", [25, 160, 320, 500, 1200])
def test_streaming_equals_the_masked_pass(variant, chunk_ms):
    model = tiny_model(**VARIANTS[variant])
    for length in (*LENGTHS, 16 * chunk_ms * 3):
        audio = noise(length)
        stream = EncoderStream(model, chunk_ms)
        parts = [stream.feed(torch.tensor(part)) for part in cut_at_random(audio, length)]
        parts.append(stream.feed(torch.zeros(0).double(), last=True))
        assert_same(torch.cat(parts), encode(model, [audio], chunk_ms)[0])


@each_variant
@pytest.mark.parametrize("chunk_ms", [160, 500, None])
def test_batched_equals_alone(variant, chunk_ms):
    model = tiny_model(**VARIANTS[variant])
    clips = [noise(length, length) for length in LENGTHS]
    for clip, batched in zip(clips, encode(model, clips, chunk_ms), strict=True):
        assert_same(batched, encode(model, [clip], chunk_ms)[0])


@each_variant
@pytest.mark.parametrize("chunk_ms", [160, 320, 500])
def test_the_look_ahead_is_exactly_as_stated(variant, chunk_ms):
    model = tiny_model(**VARIANTS[variant] | {"layers": 5})
    config, audio = model.config, noise(32_000)
    end = config.chunk_end(3, chunk_ms)
    horizon = (end * config.frame_ms + config.lookahead_ms) * 16

    def heard(changed_from):
        changed = np.concatenate([audio[:changed_from], np.ones(len(audio) - changed_from)])
        return encode(model, [changed], chunk_ms)[0][:end]

    assert torch.equal(heard(horizon), heard(len(audio)))
    assert (heard(horizon - 16) - heard(len(audio))).abs().max() > 1e-6


@each_variant
@pytest.mark.parametrize("chunk_ms", [160, 200, 500, 1000])
def test_each_fed_chunk_completes_a_step_up_to_the_look_ahead(variant, chunk_ms):
    model = tiny_model(**VARIANTS[variant])
    config, stream, done = model.config, EncoderStream(model, chunk_ms), 0
    for fed in range(1, 8):
        new = len(stream.feed(torch.tensor(noise(16 * chunk_ms, fed))))
        done += new
        assert new or fed * chunk_ms < config.lookahead_ms + config.frame_ms
        assert done == max(0, fed * chunk_ms - config.lookahead_ms) // config.frame_ms


def test_the_convolution_alone_carries_context_over_a_boundary():
    audio = noise(10_000)
    changed = np.concatenate([np.zeros(2000), audio[2000:]])
    for aware in (True, False):
        model = tiny_model(left_frames=0, boundary_aware=aware)
        before, after = (encode(model, [clip], 320)[0][7:] for clip in (audio, changed))
        assert torch.equal(before, after) != aware


def test_a_stream_keeps_a_bounded_state():
    stream = Stream(tiny_model(left_frames=8), 160, beam_size=4)
    encoder, sizes = stream.encoder, []
    for chunk in range(150):
        stream.feed(noise(2560, chunk))
        stepper = encoder.stepper
        held = [encoder.samples, encoder.waiting, *stepper.attention_cache, *stepper.conv_cache]
        sizes.append(sum(t.untyped_storage().size() for t in held))
    assert len(set(sizes[10:])) == 1
    assert len(stream.beam.settled_tokens) > 100
    assert max(len(hypothesis.tokens) for hypothesis in stream.beam.hypotheses) < 40


@pytest.mark.parametrize("parakeet", [False, True])
@pytest.mark.parametrize("beam_size", [1, 4])
def test_streamed_and_batched_transcripts_equal_those_made_alone(beam_size, parakeet):
    model = tiny_model(parakeet=parakeet)
    clips = [noise(length, length) for length in (70_001, 0, 700, 12_345)]
    alone = [transcribe(model, [clip], 320, beam_size)[0] for clip in clips]
    assert len(alone[0].words) > 3
    assert transcribe(model, clips, 320, beam_size) == alone
    for clip, expected in zip(clips, alone, strict=True):
        stream = Stream(model, 320, beam_size)
        for part in cut_at_random(clip, 1):
            stream.feed(part)
        assert stream.finish() == expected


@pytest.mark.parametrize("parakeet", [False, True])
def test_streams_that_step_together_say_what_each_says_alone(parakeet):
    model = tiny_model(parakeet=parakeet)
    clips = [noise(length, length) for length in (30_001, 9000, 21_000)]
    settings = [(320, 1), (160, 3), (500, 1)]
    streams = [Stream(model, *setting) for setting in settings]
    for pieces in zip(*(cut_at_random(clip, 2) for clip in clips), strict=True):
        feed_together(streams, pieces)
    for clip, setting, stream in zip(clips, settings, streams, strict=True):
        assert stream.finish() == transcribe(model, [clip], *setting)[0]


def test_threads_that_wait_for_the_model_are_served_in_one_batch(monkeypatch):
    model, sizes, advance = tiny_model(), [], recognizer._advance
    monkeypatch.setattr(recognizer, "_advance", lambda *a: (sizes.append(len(a[1])), advance(*a)))
    batcher, clips = Batcher(model), [noise(20_000, seed) for seed in range(4)]
    streams = [Stream(model, 320, batcher=batcher) for _ in clips]
    with ThreadPoolExecutor(4) as pool, batcher.turn:
        for stream, clip in zip(streams, clips, strict=True):
            pool.submit(stream.feed, clip)
        while len(batcher.waiting) < 4:
            time.sleep(0.001)
    assert sizes == [4]
    assert [stream.finish() for stream in streams] == transcribe(model, clips, 320)


def test_other_threads_steps_are_all_taken_by_one(monkeypatch):
    model, runners, advance = tiny_model(), set(), recognizer._advance
    monkeypatch.setattr(
        recognizer, "_advance", lambda *a: (runners.add(current_thread()), advance(*a))
    )
    batcher = Batcher(model)
    for _ in range(3):
        thread = Thread(target=Stream(model, 320, batcher=batcher).feed, args=[noise(6000)])
        thread.start()
        thread.join()
    assert len(runners) == 1


def test_long_clips_take_the_streaming_path_to_the_same_result(monkeypatch):
    model = tiny_model()
    clips = [noise(length, length) for length in (30_001, 0, 700)]
    masked = encode(model, clips, 320)
    monkeypatch.setattr(recognizer, "MASKED_FRAMES", 10)
    monkeypatch.setattr(model, "encode", None)
    assert_same(encode(model, clips, 320), masked)
