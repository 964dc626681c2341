import shutil

import numpy as np
import pytest
import soundfile
from pydantic import ValidationError

from asrbench.data.audio import decode, resample
from asrbench.data.derived import materialise
from asrbench.data.spec import DatasetSpec
from tests.data.files import load, problems, sweep, tone, write_audio

RATE = 16_000


def heard(clip, scratch):
    return resample(*decode(materialise(clip.source, scratch)), RATE)


def decibels(signal, noise):
    return 10 * np.log10(np.mean(signal**2) / np.mean(noise**2))


def copy_of(tmp_path, samples, how, seed=0, rate=RATE):
    path = write_audio(tmp_path / "a.wav", samples, rate, subtype="FLOAT")
    (clip,) = load(path, degrade=[how], keep_clean=False, seed=seed).clips
    return clip


def test_each_copy_is_a_dataset_of_its_own(tmp_path):
    write_audio(tmp_path / "cafe.wav")
    degrade = ["phone", "opus", "reverb", {"noise": "cafe.wav", "snr_db": 5, "phone": True}]
    clean, *copies = load(write_audio(tmp_path / "a.wav"), snr_db=[20], degrade=degrade).clips
    assert [(c.id, c.dataset, c.columns.get("snr")) for c in (clean, *copies)] == [
        ("a", "set", "clean"),
        ("a~snr20", "set (20 dB noise)", "20 dB"),
        ("a~phone", "set (phone)", None),
        ("a~opus_12_kbps", "set (opus 12 kbps)", None),
        ("a~0.5_s_reverb", "set (0.5 s reverb)", None),
        ("a~5_dB_cafe_phone", "set (5 dB cafe, phone)", "5 dB"),
    ]
    assert {clip.copy_of for clip in copies} == {("set", "a")}
    assert materialise(clean.source, tmp_path / "unused") is clean.source
    with pytest.raises(ValueError, match="materialise"):
        decode(copies[0].source)
    spec = DatasetSpec(name="a", path="a", degrade=degrade)
    assert DatasetSpec.model_validate_json(spec.model_dump_json()) == spec


@pytest.mark.parametrize("noise_s", [None, 0.3, 9])
def test_noise_has_its_ratio_and_follows_the_seed(tmp_path, noise_s):
    how = {"snr_db": 5}
    if noise_s:
        write_audio(tmp_path / "noises/cafe.flac", sweep(noise_s, 44_100), 44_100)
        how["noise"] = "noises"
    first, again, other = (
        heard(copy_of(tmp_path, tone() / 4, how, seed), tmp_path / str(n)) - tone() / 4
        for n, seed in enumerate((0, 0, 1))
    )
    assert decibels(tone() / 4, first) == pytest.approx(5, abs=0.01)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    power = np.abs(np.fft.rfft(first)) ** 2
    assert (power[:600].sum() > 0.95 * power.sum()) == bool(noise_s)


def test_noise_is_added_though_most_of_its_file_is_silent(tmp_path):
    write_audio(tmp_path / "door.wav", np.pad(tone(0.1), (0, 60 * RATE)))
    clip = copy_of(tmp_path, tone() / 8, {"noise": "door.wav", "snr_db": 10})
    assert decibels(tone() / 8, heard(clip, tmp_path) - tone() / 8) == pytest.approx(10, abs=0.01)


def test_a_phone_line_is_8_khz_mu_law(tmp_path):
    clip = copy_of(tmp_path, (tone(hz=1000) + tone(hz=6000)) / 2, "phone")
    info = soundfile.info(materialise(clip.source, tmp_path).path)
    assert (info.samplerate, info.subtype, info.duration) == (8000, "ULAW", 1)
    assert decibels(tone() / 2, heard(clip, tmp_path) - tone(hz=1000) / 2) > 25


@pytest.mark.parametrize("codec", ["opus", "mp3"])
def test_a_codec_keeps_time_and_loses_more_at_fewer_bits(tmp_path, codec):
    clean = np.random.default_rng(0).normal(0, 0.02, RATE).astype("f4") + sweep(1, RATE)
    low, high = (
        decibels(clean, heard(copy_of(tmp_path, clean, how), tmp_path) - clean)
        for how in ({"codec": codec, "kbps": kbps} for kbps in (8, 64))
    )
    assert 5 < low < high - 1


def test_reverberation_dies_away_in_its_time_or_follows_a_response(tmp_path):
    click = np.zeros(RATE, "f4")
    click[100] = 0.5
    room = heard(copy_of(tmp_path, click, {"reverb": 0.6}), tmp_path)
    assert room.argmax() == 100
    assert decibels(room[200:1800], room[5000:6600]) == pytest.approx(30, abs=1)
    write_audio(tmp_path / "hall.wav", np.array([0, 0, 0.8, 0, 0, 0.4]))
    hall = heard(copy_of(tmp_path, click, {"reverb": "hall.wav"}), tmp_path)
    assert np.flatnonzero(hall > 0.01).tolist() == [100, 103]


@pytest.mark.parametrize(("rate", "frames"), [(8000, 50), (44_100, 30_001)])
@pytest.mark.parametrize("how", ["phone", "opus", "mp3", "reverb", {"snr_db": -20}])
def test_copies_keep_their_length_and_never_clip(tmp_path, how, rate, frames):
    for n, clean in enumerate((2 * tone(1, rate)[:frames], np.zeros(frames))):
        clip = copy_of(tmp_path, clean, how, rate=rate)
        samples, at = decode(materialise(clip.source, tmp_path / str(n)))
        assert len(samples) == round(clip.duration_s * at)
        assert np.abs(samples).max() <= 1


def test_the_fingerprint_follows_the_noise_but_not_its_place(tmp_path):
    def fingerprint(folder, how):
        return load(folder / "a.wav", degrade=[how]).fingerprint()

    here, noisy = tmp_path / "here", {"noise": "n.wav", "snr_db": 5}
    for name in ("a.wav", "n.wav"):
        write_audio(here / name)
    there = shutil.copytree(here, tmp_path / "there")
    assert fingerprint(here, noisy) == fingerprint(there, noisy)
    write_audio(there / "n.wav", tone(hz=99))
    prints = {fingerprint(here, how) for how in (noisy, {"snr_db": 5}, "phone", "opus", "mp3")}
    assert len(prints | {fingerprint(there, noisy)}) == 6


def test_bad_degradations_name_the_cause(tmp_path):
    path = write_audio(tmp_path / "a.wav")
    write_audio(tmp_path / "flat.wav", np.zeros(99))
    assert "noise file gone does not" in problems(path, degrade=[{"noise": "gone", "snr_db": 1}])[0]
    assert "flat.wav is silent" in problems(path, degrade=[{"reverb": "flat.wav"}])[0]
    for degrade, cause in (
        (["phon"], "Did you mean phone"),
        ([{"noise": "cafe.wav"}], "needs its ratio"),
        ([{"codec": "mp3", "kbps": 12}], "multiple of 8"),
        ([{}], "changes nothing"),
        (["opus", {"codec": "opus", "kbps": 12}], "twice"),
    ):
        with pytest.raises(ValidationError, match=cause):
            load(path, degrade=degrade)
