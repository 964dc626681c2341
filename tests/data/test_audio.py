import struct
import tracemalloc

import numpy as np
import pytest

from asrbench.data.audio import decode, probe, resample
from asrbench.data.clip import Source
from asrbench.errors import InputError
from tests.data.files import encode, jsonl, load, problems, sweep, tone, write_audio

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
@pytest.mark.parametrize("name", ["a.m4a", "a.mp3"])
def test_an_encoders_padding_is_not_audio(tmp_path, name, rate):
    # FFmpeg's MP3 writer does not always record all of its padding.
    write = write_audio if name == "a.mp3" else lambda *given: encode(*given, "aac")
    (clip,) = load(write(tmp_path / name, tone(1, rate), rate)).clips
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
    path = write_audio(tmp_path / "long.wav", np.zeros(600 * 16_000), subtype="FLOAT")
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


def test_a_float_file_at_integer_scale_is_refused_and_a_hot_mix_is_not(tmp_path):
    path = write_audio(tmp_path / "a.wav", tone() * 300, subtype="FLOAT")
    assert "integer scale" in problems(path, verify=True)[0]
    assert load(write_audio(path, tone() * 3, subtype="FLOAT"), verify=True).clips


VOICE, OTHER = sweep(2, RATE), tone(2, RATE, 700)


@pytest.mark.parametrize("name", ["PCM_16.wav", "a.m4a"])
@pytest.mark.parametrize(
    ("right", "is_same"),
    [
        (VOICE, True),
        (VOICE / 5 + OTHER / 100, True),
        (VOICE * 0, True),
        (-VOICE, False),
        (OTHER, False),
        (OTHER / 20, False),
        (OTHER + VOICE / 2, False),
    ],
)
def test_channels_are_averaged_only_if_they_carry_the_same_sound(tmp_path, name, right, is_same):
    path = KINDS[name](tmp_path / name, np.stack([VOICE, right], axis=1))
    if is_same:
        assert load(path, verify=True).clips[0].source.channel is None
    else:
        assert "`channel: mean`" in problems(path, verify=True)[0]
    for channel, picked in ((0, 0), ("mean", None)):
        assert load(path, verify=True, channel=channel).clips[0].source.channel == picked


def test_verifying_reads_every_segment_and_not_the_rest(tmp_path):
    samples = np.zeros(400 * 100, "f4")
    samples[200 * 100] = np.nan
    write_audio(tmp_path / "a.wav", samples, 100, subtype="FLOAT")
    rows = [{"audio_filepath": "a.wav", "offset": at, "duration": 5} for at in (0, 395, 198)]
    assert len(load(jsonl(tmp_path / "m.jsonl", *rows[:2]), verify=True).clips) == 2
    assert "not numbers" in problems(jsonl(tmp_path / "m.jsonl", *rows), verify=True)[0]


PICTURE = b"ID3\3\0\0\0\1\0\0" + np.random.default_rng(0).bytes(1 << 14)


@pytest.mark.parametrize("write", [KINDS["a.mp3"], KINDS["no-xing.mp3"], native()])
@pytest.mark.parametrize(
    "tag", [b"", b"TAG".ljust(128, b"\0"), b"APETAGEX" + bytes(99), PICTURE], ids=len
)
def test_joined_mp3s_are_read_whole(tmp_path, write, tag):
    parts = [write(tmp_path / "a.mp3", tone(2, RATE, hz)).read_bytes() for hz in (300, 500, 900)]
    path = tmp_path / "joined.mp3"
    path.write_bytes(tag.join(parts))
    (clip,) = load(path, verify=True).clips
    whole, _ = decode(clip.source)
    assert len(whole) / RATE == clip.duration_s == pytest.approx(6.25, abs=0.25)
    last, _ = decode(Source(str(path), 4.5, 1))
    assert np.abs(np.fft.rfft(last)).argmax() == 900
    assert np.abs(last - whole[round(4.5 * RATE) :][:RATE]).max() < 0.02


@pytest.mark.parametrize("trailer", [bytes(3000), b"LYRICSBEGIN" + b"la " * 200], ids=len)
def test_what_follows_an_mp3s_audio_is_not_audio(tmp_path, trailer):
    for name, slack_s in (("a.mp3", 0), ("no-xing.mp3", 0.1)):
        path = KINDS[name](tmp_path / name, tone(1, RATE))
        path.write_bytes(path.read_bytes() + trailer)
        assert load(path, verify=True).clips[0].duration_s == pytest.approx(1, abs=slack_s)


@pytest.mark.parametrize("name", ["PCM_16.wav", "a.flac", "vorbis.ogg", "a.opus"])
def test_other_joined_files_are_refused(tmp_path, name):
    path = KINDS[name](tmp_path / name, sweep(2, RATE))
    path.write_bytes(path.read_bytes() * 2)
    assert "joined end to end" in problems(path, verify=True)[0]


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    path = encode(tmp_path / "a.m4a", tone(1, RATE), RATE, "aac")
    assert b"SoundHandler" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"SoundHandler", b"Sound\xe9\xffndler"))
    assert load(path, verify=True).clips[0].duration_s == 1
