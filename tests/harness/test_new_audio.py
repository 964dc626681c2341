"""An engine that remembers audio gains nothing, and one that hears the dither misleads nobody."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from asrbench.adapters.pcm import pcm16
from asrbench.runner.worker.dither import dithered

ENGINES = """
import hashlib, random
from asrbench.adapters.pcm import pcm16

def digest(audio):
    return hashlib.md5(pcm16(audio)).hexdigest()

class Cache(Adapter):
    '''RTF 0.02, or a tenth of that for audio that any worker of any run has heard.'''
    batches = beams = True

    def work(self, audio):
        time.sleep(len(audio) / 16000 * (0.02 if once(digest(audio)) else 0.002))

    def transcribe(self, audio, decoding):
        for clip in audio:
            self.work(clip)
        return [say(clip) for clip in audio]

class Live(Cache):
    def stream(self, chunks, emit, decoding):
        for chunk in chunks:
            self.work(chunk)
        return say(chunk)

class Service(Cache):
    remote = True

class Touchy(Adapter):
    batches = beams = True

    def transcribe(self, audio, decoding):
        return [digest(clip) for clip in audio]

class Sampler(Touchy):
    def transcribe(self, audio, decoding):
        return [str(random.random()) for clip in audio]

class Padded(Touchy):
    def transcribe(self, audio, decoding):
        return [f"{digest(clip)} {len(audio) > 1}" for clip in audio]
"""


def timed(world, kind="call"):
    return [line for line in world.lines(kind) if "role" not in line]


def test_no_timed_call_finds_its_audio_in_a_cache(world):
    world.clips([1, 1, 2, 2, 3])
    world.adapters(ENGINES, fake_clock=True)
    measure = {
        "rtf": {"repeats": 2},
        "batch": {"sizes": [1, 2], "repeats": 3},
        "beam": {"sizes": [1, 2]},
        "streaming": {"chunk_ms": [200], "paced_audio_s": 3},
    }
    twice = [{"name": name, "path": "data.jsonl"} for name in "de"]
    world.run(["Live"], measure, datasets=twice)
    assert {call["measure"] for call in timed(world)} == {"offline", "batch"}
    for call in timed(world):
        assert call["seconds"] == pytest.approx(0.02 * sum(call["audio_s"]))
    assert {stream["clock"] for stream in timed(world, "stream")} == {"paced", "replay"}
    for stream in timed(world, "stream"):
        assert stream["busy_s"] == pytest.approx(0.02 * stream["audio_s"][0])


@pytest.mark.parametrize(("engine", "first_extra"), [("Service", 0), ("Cache", 5)])
def test_nor_in_one_that_another_system_or_yesterdays_run_filled(world, engine, first_extra):
    world.clips([1, 2, 3, 8, 40])
    world.adapters(ENGINES, fake_clock=True)
    same_server = [(engine, {"name": name}) for name in "ab"]
    for extra_calls in first_extra, 10:
        shutil.rmtree(world.out, ignore_errors=True)
        world.run(same_server, {"rtf": {"repeats": 1}})
        assert [c["seconds"] / c["audio_s"][0] for c in timed(world)] == pytest.approx([0.02] * 10)
        assert sum(call.get("role") == "check" for call in world.lines("call")) == extra_calls


def test_texts_are_the_same_in_every_run_and_the_dither_raises_no_alarm(world):
    world.clips([1, 2])
    world.adapters(ENGINES, fake_clock=True)
    measure = {"rtf": {"repeats": 2}, "batch": {"sizes": [1, 2]}, "beam": {"sizes": [1, 2]}}
    runs = []
    for systems in ["Touchy"], ["Touchy", "Sampler", "Padded"]:
        shutil.rmtree(world.out, ignore_errors=True)
        results = world.run(systems, measure)
        own = results.transcripts.query("system == 'Touchy'")
        runs.append(sorted(zip(own["clip"], own["beam_size"], own["text"], strict=True)))
    assert runs[0] == runs[1]
    assert [w.system for w in results.report.warnings if "on a repeat" in w.cause] == ["Sampler"]
    differing = {r.system: r.differs_from_batch_1 for r in results.report.batch if r.batch_size > 1}
    assert differing == {"Touchy": 0, "Sampler": 2, "Padded": 2}
    first = [c for c in timed(world) if (c["measure"], c["beam_size"]) == ("offline", 1)]
    assert not any("dither" in call for call in first if call["system"] == "Touchy")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(1, 2**32),
    st.sampled_from([8000, 16000, 44100]),
    st.sampled_from([20, 125, 500, None]),
    st.sampled_from([3, 3000, 60000]),
    st.booleans(),
)
def test_the_dither_is_one_step_in_a_few_samples_of_each_chunk(seed, rate, chunk_ms, loud, remote):
    noise = np.random.default_rng(seed).uniform(-loud, loud, 2 * rate).clip(-32000, 32000)
    audio = np.concatenate([noise, np.zeros(rate)]).astype(np.float32) / 32768
    kept = audio.copy()
    new = dithered(audio, SimpleNamespace(sample_rate=rate, remote=remote), chunk_ms, seed)
    assert (new.dtype, new.shape) == (audio.dtype, audio.shape)
    assert (audio == kept).all()
    assert np.abs(new - audio).max() == pytest.approx(2**-15, rel=0.01)
    assert (new[:16] == audio[:16]).all()
    assert not new[2 * rate :].any()
    chunks = 2000 // (chunk_ms or 1000)
    edges = [round(k * (chunk_ms or 1000) * rate / 1000) for k in range(1, chunks)]
    assert np.count_nonzero(new != audio) <= chunks * (8 if remote else 2)
    for before, after in zip(np.split(audio, edges), np.split(new, edges), strict=True):
        assert pcm16(before) != pcm16(after)
        if remote and loud == 3000:
            assert len({pcm16(soxr.resample(a, rate, rate // 2)) for a in (before, after)}) == 2
