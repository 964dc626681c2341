"""Buffered, cache-aware and re-decoded streams, on tiny random models."""

from types import SimpleNamespace

import numpy as np
import pytest

from asrbench import Decoding


def stream(adapter, clip, chunk_ms, language="en"):
    """The final transcript, and each emission with the samples that had been fed."""
    fed, shown = 0, []

    def chunks():
        nonlocal fed
        for start in range(0, len(clip), 16 * chunk_ms):
            fed = min(start + 16 * chunk_ms, len(clip))
            yield clip[start:fed]

    decoding = Decoding(chunk_ms=chunk_ms, language=language)
    found = adapter.stream(chunks(), lambda text: shown.append((fed, text)), decoding)
    assert fed == len(clip)
    return found, shown


@pytest.mark.parametrize("name", ["parakeet_tdt", "parakeet_rnnt", "parakeet_ctc", "mms"])
def test_a_search_taken_in_parts_is_the_librarys(name, loaded, clips):
    adapter = loaded(name)
    family, (offline,) = adapter.family, adapter.transcribe(clips[:1], Decoding())
    with pytest.importorskip("torch").inference_mode():
        frames = family.frames(clips[0], Decoding())
        for size in 1, 3, 1000:
            search, words = family.search(), family.words()
            for first in range(0, len(frames), size):
                words.add(search(frames[first : first + size], first))
            assert [w[:2] for w in words.all()] == [w[:2] for w in offline.words]
    assert len(offline.words) > 1
    found, shown = stream(adapter, clips[0], 200)
    assert shown[0][0] >= 16 * 960 and found.text.startswith(shown[-1][1])


def test_each_frame_is_decoded_once_with_the_stated_context(loaded):
    """Samples are their own positions, so each frame can tell what was around it."""
    adapter, random = loaded("parakeet_ctc"), np.random.default_rng(0)
    family, seen = adapter.family, []
    family.frames = lambda window, _: [(s, window[0], window[-1] + 1) for s in window[::1280]]
    family.search = lambda: lambda frames, first: seen.extend(enumerate(frames, first)) or []
    for _ in range(60):
        chunk_ms, left, right = (int(ms) for ms in random.integers([10, 0, 0], 900))
        family.settings = SimpleNamespace(left_context_ms=left, right_context_ms=right)
        samples = int(random.integers(1, 60_000))
        seen.clear()
        stream(adapter, np.arange(samples, dtype=np.float32), chunk_ms)
        stated = family.describe_stream(chunk_ms)
        left, right = 16 * stated["context_ms"], 16 * stated["lookahead_ms"]
        assert [(n, at) for n, (at, _, _) in seen] == list(enumerate(range(0, samples, 1280)))
        for _, (at, start, end) in seen:
            assert min(left, at) <= at - start <= left + 16 * chunk_ms + 1280 + right
            assert min(at + 1280 + right, samples) <= end <= at + 1280 + right + 16 * chunk_ms


@pytest.mark.parametrize("name", ["nemotron", "nemotron_multilingual"])
@pytest.mark.parametrize("ahead", [0, 1, 6, 13])
def test_a_cache_aware_stream_is_the_offline_pass_at_that_look_ahead(name, ahead, loaded, clips):
    adapter, chunk_ms = loaded(name), 80 * (ahead + 1)
    # A whole number of steps, so that the offline pass has the same last one.
    clip = np.concatenate(clips)[: 16 * 2240 - 1120]
    found, shown = stream(adapter, clip, chunk_ms, "de")
    adapter.processor.set_num_lookahead_tokens(ahead)
    (offline,) = adapter.transcribe([clip], Decoding(language="de"))
    assert found == offline and shown[-1][1].split() == found.text.split() != []
    assert shown[0][0] < len(clip)
    assert adapter.describe(Decoding(chunk_ms=chunk_ms + 40))["effective_chunk_ms"] == chunk_ms


@pytest.mark.parametrize("width", [1, 2, 7, 14])
def test_a_cache_aware_step_waits_for_no_later_chunk_and_the_tail_is_kept(width, loaded):
    family, fed = loaded("nemotron").family, []
    chunks = (fed.append(n) or np.ones(size, "f") for n, size in enumerate([1280 * width] * 3))
    assert [len(fed) for _ in family._features(chunks, width)] == [1, 2, 3, 3]


def test_an_encoder_decoder_streams_past_its_window(loaded, clips):
    adapter, heard = loaded("moonshine", window_s=1), []
    decode = adapter.family.decode
    adapter.family.decode = lambda audio, how: heard.append(audio[0]) or decode(audio, how)
    found, shown = stream(adapter, clips[0], 400)
    assert max(map(len, heard)) <= 16_000 and found.text == shown[-1][1] != ""
    settled, last = heard[2], heard[-1]
    assert np.array_equal(np.concatenate([settled, last]), clips[0])
