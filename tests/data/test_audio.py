import dataclasses
import json
import struct
import tracemalloc

import numpy as np
import pytest

from asrbench.data.audio import decode, materialise, probe, resample
from asrbench.data.clip import Source
from asrbench.errors import InputError
from tests.data.files import encode, load, problems, sweep, tone, write_audio

RATE = 48_000


def native(**options):
    return lambda path, samples: write_audio(path, samples, RATE, **options)


def encoded(codec, **options):
    return lambda path, samples: encode(path, samples, RATE, codec, **options)


KINDS = {
    **{
        f"{subtype}.wav": native(subtype=subtype)
        for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
    },
    "adpcm.wav": native(subtype="IMA_ADPCM"),
    "gsm.wav": native(subtype="GSM610"),
    "extensible.wav": native(format="WAVEX"),
    "rf64.wav": native(format="RF64"),
    "a.flac": native(),
    "a.aiff": native(),
    "a.au": native(),
    "pcm.sph": native(format="NIST"),
    "ulaw.sph": native(format="NIST", subtype="ULAW"),
    "vorbis.ogg": native(),
    "a.opus": encoded("libopus"),
    "a.mp3": encoded("libmp3lame"),
    "a.m4a": encoded("aac"),
    "faststart.m4a": encoded("aac", movflags="faststart"),
    "a.webm": encoded("libopus"),
    "live.webm": encoded("libopus", live="1"),
    "no-xing.mp3": encoded("libmp3lame", write_xing="0"),
}
STATE_NO_LENGTH = {"live.webm", "no-xing.mp3"}


@pytest.fixture(scope="module", params=KINDS)
def file(request, tmp_path_factory):
    return KINDS[request.param](tmp_path_factory.mktemp("audio") / request.param, sweep(6, RATE))


def test_every_format_decodes_to_its_signal_and_its_probed_length(file):
    samples, rate = decode(Source(str(file)))
    assert (rate, samples.dtype, samples.ndim) == (RATE, np.float32, 1)
    assert len(samples) == probe(str(file)).frames
    assert len(samples) / rate == pytest.approx(6, abs=0.05)
    delay = 1105 if file.name == "no-xing.mp3" else 0  # nothing records the encoder's delay
    assert np.corrcoef(samples[delay:][: 5 * RATE], sweep(5, RATE))[0, 1] > 0.99
    assert load(file, verify=True).clips[0].duration_s == len(samples) / rate


@pytest.mark.parametrize("offset_s", [0, 0.5, 3.25])
def test_a_segment_is_that_part_of_the_whole(file, offset_s):
    whole, _ = decode(Source(str(file)))
    part, _ = decode(Source(str(file), offset_s, 1.5))
    assert len(part) == 1.5 * RATE
    start = round(offset_s * RATE)
    slack = 48 if file.suffix == ".webm" else 0  # its timestamps are whole milliseconds
    shifts = range(max(start - slack, 0), start + slack + 1)
    assert min(np.abs(part - whole[at : at + len(part)]).max() for at in shifts) < 0.02


def test_a_truncated_file_is_found_and_never_decodes_short(file, tmp_path):
    cut = tmp_path / file.name
    cut.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    if file.name in STATE_NO_LENGTH:
        assert load(cut, verify=True).clips[0].duration_s == len(decode(Source(str(cut)))[0]) / RATE
        return
    with pytest.raises(InputError, match="truncated"):
        decode(Source(str(cut)))
    assert "truncated" in problems(cut, verify=True)[0]


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 48_000])
def test_one_second_lasts_one_second(tmp_path, rate):
    (clip,) = load(write_audio(tmp_path / "a.wav", rate=rate)).clips
    samples = resample(*decode(clip.source), 16_000)
    assert (clip.duration_s, len(samples), samples.dtype) == (1.0, 16_000, np.float32)
    assert np.abs(np.fft.rfft(samples)).argmax() == 440


@pytest.mark.parametrize("rate", [8000, 44_100])
@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.mp3", "libmp3lame")])
def test_an_encoders_padding_is_not_audio(tmp_path, name, codec, rate):
    (clip,) = load(encode(tmp_path / name, tone(1, rate), rate, codec)).clips
    assert (clip.duration_s, len(decode(clip.source)[0])) == (1.0, rate)


def test_an_ogg_recording_that_was_never_closed_is_whole(tmp_path):
    path = KINDS["a.opus"](tmp_path / "a.opus", sweep(4, RATE))
    path.write_bytes(path.read_bytes().rpartition(b"OggS")[0])
    (clip,) = load(path, verify=True).clips
    assert len(decode(clip.source)[0]) / RATE == clip.duration_s > 2


@pytest.mark.parametrize("name", ["PCM_16.wav", "a.flac", "a.m4a"])
def test_stereo_is_averaged_across_channels_or_picked(tmp_path, name):
    left, right = tone(1, RATE, 300), tone(1, RATE, 700)
    path = str(KINDS[name](tmp_path / name, np.stack([left, right], axis=1)))
    for channel, expected in ((None, (left + right) / 2), (0, left), (1, right)):
        samples, _ = decode(Source(path, channel=channel))
        assert np.abs(samples[:RATE] - expected).mean() < 0.01
    with pytest.raises(InputError, match="no channel 2"):
        decode(Source(path, channel=2))


@pytest.mark.parametrize("size", [0xFFFF_FFFF, 0x7FFF_F000, 0])
def test_a_wav_written_to_a_pipe_is_not_truncated(tmp_path, size):
    path = write_audio(tmp_path / "a.wav")
    content = bytearray(path.read_bytes())
    content[40:44] = struct.pack("<I", size)
    path.write_bytes(content)
    assert load(path, verify=True).clips[0].duration_s == 1.0
    assert len(decode(Source(str(path)))[0]) == 16_000


def test_a_segment_and_verifying_read_little_of_a_long_file(tmp_path):
    path = write_audio(tmp_path / "long.wav", np.zeros(600 * 16_000, "i2"))
    tracemalloc.start()
    decode(Source(str(path), 500, 1))
    load(path, verify=True).fingerprint()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n" * 9, "cannot be decoded"),
        (b"RIFF\0\0\0\0WAVEfmt ", "truncated inside its header"),
        (b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\n", "sph2pipe"),
    ],
)
def test_what_is_not_audio_names_its_cause(tmp_path, content, cause):
    (tmp_path / "a.wav").write_bytes(content)
    assert cause in problems(tmp_path / "a.wav")[0]


def test_a_file_with_no_samples_or_with_nan_is_refused(tmp_path):
    assert "no audio" in problems(write_audio(tmp_path / "a.wav", np.zeros(0)))[0]
    path = write_audio(tmp_path / "b.wav", np.full(99, np.nan), subtype="FLOAT")
    assert "not numbers" in problems(path, verify=True)[0]


def test_noisy_copies_have_their_ratio_and_follow_the_seed(tmp_path):
    path = write_audio(tmp_path / "a.wav", tone() / 4)
    clean, *noisy = load(path, snr_db=[20, 0]).clips
    assert [(c.id, c.columns["snr"]) for c in (clean, *noisy)] == [
        ("a", "clean"),
        ("a~snr20", "20 dB"),
        ("a~snr0", "0 dB"),
    ]
    assert (noisy[0].dataset, noisy[0].copy_of) == ("set (20 dB noise)", ("set", "a"))
    assert load(path, snr_db=[20, 0], keep_clean=False).clips == noisy
    assert materialise(clean.source, tmp_path / "unused") is clean.source

    def noise(clip, scratch):
        source = Source(**json.loads(json.dumps(dataclasses.asdict(clip.source))))
        return decode(materialise(source, tmp_path / scratch))[0] - decode(clean.source)[0]

    for clip, ratio in zip(noisy, (20, 0), strict=True):
        measured = 10 * np.log10(np.mean((tone() / 4) ** 2) / np.mean(noise(clip, "x") ** 2))
        assert measured == pytest.approx(ratio, abs=0.01)
    assert np.array_equal(noise(noisy[0], "x"), noise(load(path, snr_db=[20]).clips[1], "y"))
    other = load(path, snr_db=[20], seed=1).clips[1]
    assert not np.array_equal(noise(noisy[0], "x"), noise(other, "x"))
    with pytest.raises(ValueError, match="materialise"):
        decode(noisy[0].source)
