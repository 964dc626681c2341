import gzip
import json

import numpy as np
import pytest

from asrbench.data.audio import decode
from asrbench.data.derived import materialise
from asrbench.scoring.normalize import normalize
from tests.data.files import jsonl, load, problems, summary, tone, write, write_audio


def test_librispeech(tmp_path):
    chapter = tmp_path / "dev/19/198"
    write_audio(chapter / "19-198-0001.flac")
    write(chapter / "19-198.trans.txt", "19-198-0001 THE END\n")
    dataset = load(tmp_path / "dev")
    assert summary(dataset) == [("19-198-0001", 1, "THE END")]
    assert dataset.clips[0].columns == {"speaker": "19", "chapter": "198", "split": "dev"}


def test_sphinx(tmp_path):
    for split in ("test", "train"):
        write_audio(tmp_path / f"an4/wav/x/fash/{split}1.sph", format="NIST")
        write(tmp_path / f"an4/etc/an4_{split}.fileids", f"x/fash/{split}1\n")
        write(tmp_path / f"an4/etc/an4_{split}.transcription", f"<s> A(2) GO </s> ({split}1)\n")
    assert "several splits (test, train)" in load(tmp_path / "an4").warnings[0]
    dataset = load(tmp_path / "an4", where={"split": "test"})
    assert summary(dataset) == [("test1", 1, "A GO")]
    assert (dataset.clips[0].columns["speaker"], dataset.warnings) == ("fash", [])
    write(tmp_path / "an4/etc/an4_test.transcription", "GO (other)\n")
    assert "should end in (test1)" in problems(tmp_path / "an4/etc/an4_test.fileids")[0]


def test_kaldi_with_segments_and_paths_from_the_recipe(tmp_path):
    write_audio(tmp_path / "audio/call 1.wav", tone(5))
    folder = tmp_path / "data/test"
    write(folder / "wav.scp", "call audio/call 1.wav\n")
    write(folder / "segments", "u1 call 0.5 2\nu2 call 3 -1\n")
    write(folder / "text", "u1 hello there\nu2\n")
    write(folder / "utt2spk", "u1 s1\nu2 s2\n")
    dataset = load(folder)
    assert summary(dataset) == [("u1", 1.5, "hello there"), ("u2", 2, "")]
    assert [clip.columns["speaker"] for clip in dataset.clips] == ["s1", "s2"]
    write(folder / "segments", "u1 other 0 1\nu3 call 2 1\n")
    assert [problem.split(": ")[0] for problem in problems(folder)] == [
        "test/segments:1",
        "test/text:2",
        "test/segments:2",
    ]


def test_a_command_runs_only_if_allowed(tmp_path):
    folder = write_audio(tmp_path / "set/a.wav", tone(2)).parent
    write(folder / "wav.scp", "a touch ran; cat a.wav |\n")
    write(folder / "segments", "u1 a 0.5 1\n")
    assert "allow_commands: true" in problems(folder)[0]
    assert not (folder / "ran").exists()
    dataset = load(folder, allow_commands=True)
    samples, _ = decode(materialise(dataset.clips[0].source, tmp_path / "scratch"))
    assert np.allclose(samples, tone(2)[8000:16_000], atol=1e-4)
    before = dataset.fingerprint()
    write_audio(folder / "a.wav", tone(2, hz=100))
    assert dataset.fingerprint() != before
    write(folder / "wav.scp", "a cat gone.wav | cat |\n")
    assert "exited with 1: cat: gone.wav" in problems(folder, allow_commands=True)[0]


RECORDING = {
    "id": "r",
    "sources": [{"type": "file", "channels": [0, 1], "source": "r.wav"}],
    "sampling_rate": 16_000,
}
SUPERVISION = {"id": "s", "recording_id": "r", "start": 1, "duration": 2, "channel": 1}
SUPERVISION |= {"text": "hi", "speaker": "p", "language": "English"}


@pytest.fixture
def lhotse(tmp_path):
    return write_audio(tmp_path / "set/r.wav", np.stack([tone(9)] * 2, axis=1)).parent


def test_lhotse_recordings_and_supervisions(lhotse):
    for kind, record in (("recordings", RECORDING), ("supervisions", SUPERVISION)):
        (lhotse / f"x_{kind}_dev.jsonl.gz").write_bytes(gzip.compress(json.dumps(record).encode()))
    for path in (lhotse, *lhotse.glob("*.gz")):
        (clip,) = load(path).clips
        assert (clip.id, clip.duration_s, clip.text, clip.language) == ("s", 2, "hi", "en")
        assert (clip.source.offset_s, clip.source.channel, clip.columns["speaker"]) == (1, 1, "p")


def test_lhotse_cuts_time_supervisions_from_the_cut_and_words_from_the_recording(lhotse):
    first = SUPERVISION | {"alignment": {"word": [["", 4, 0.5, None], ["hi", 4.5, 1, None]]}}
    cut = {"id": "c", "start": 3, "duration": 6, "recording": RECORDING, "type": "MonoCut"}
    cut["supervisions"] = [first, SUPERVISION | {"id": "t", "start": 4}]
    clips = load(write(lhotse / "cuts.json", json.dumps([cut], indent=2))).clips
    assert [(clip.id, clip.source.offset_s) for clip in clips] == [("c/s", 4), ("c/t", 7)]
    assert clips[0].words == (("hi", 0.5, 1.5),)
    sped_up = cut | {"recording": RECORDING | {"transforms": [{"name": "Speed"}]}}
    found = problems(jsonl(lhotse / "bad.jsonl", sped_up, {"id": "m", "type": "MixedCut"}))
    assert "transforms (Speed)" in found[0]
    assert "has no recording" in found[1]


def test_common_voice(tmp_path):
    write_audio(tmp_path / "de/clips/1.mp3", rate=32_000)
    header = "client_id\tpath\tsentence_id\tsentence\tage\tlocale\tsegment\n"
    write(tmp_path / "de/test.tsv", header + 'abc\t1.mp3\t9\t"Ja."\t\tde\t\n')
    for path in (tmp_path / "de", tmp_path / "de/test.tsv"):
        (clip,) = load(path).clips
        assert (clip.text, clip.language, clip.duration_s) == ('"Ja."', "de", 1)
        assert clip.columns["speaker"] == "abc"


def test_hugging_face_audio_folder(tmp_path):
    write_audio(tmp_path / "set/test/1.wav", tone(1))
    write_audio(tmp_path / "set/train/1.wav", tone(2))
    write(tmp_path / "set/test/metadata.csv", "file_name,transcription,start\n1.wav,one,95\n")
    jsonl(tmp_path / "set/train/metadata.jsonl", {"file_name": "1.wav", "transcription": "two"})
    assert summary(load(tmp_path / "set")) == [("test/1.wav", 1, "one"), ("train/1.wav", 2, "two")]


def test_parquet_with_embedded_audio(tmp_path):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    audio = [write_audio(tmp_path / "a.flac", tone(n)).read_bytes() for n in (1, 2, 3)]
    rows = [{"audio": {"bytes": b, "path": "a.flac"}, "text": "hi", "speaker_id": 4} for b in audio]
    path = tmp_path / "set/data/test-00000-of-00001.parquet"
    path.parent.mkdir(parents=True)
    parquet.write_table(pa.Table.from_pylist(rows), path, row_group_size=2)
    dataset = load(tmp_path / "set", verify=True)
    assert [clip.duration_s for clip in dataset.clips] == [1, 2, 3]
    assert dataset.clips[0].columns == {"speaker": "4", "split": "test"}
    files = [materialise(clip.source, tmp_path / "scratch") for clip in dataset.clips[::-1]]
    assert [len(decode(file)[0]) for file in files] == [48_000, 32_000, 16_000]
    assert dataset.fingerprint() == load(path).fingerprint()
    rows[1]["audio"]["bytes"] = b"junk"
    parquet.write_table(pa.Table.from_pylist(rows), path)
    assert ".parquet:2: its audio cannot be decoded" in problems(path)[0]
    path.write_bytes(b"junk")
    assert "not a readable Parquet file" in problems(path)[0]


def test_audio_with_transcripts_beside_it_or_none(tmp_path):
    for name in ("a.WAV", "b.1.flac", "c.wav"):
        write_audio(tmp_path / "set" / name)
    write(tmp_path / "set/._a.WAV", "a resource fork")
    assert "speed only" in load(tmp_path / "set").warnings[0]
    write(tmp_path / "set/a.txt", "\ufefftwo\r\nlines\r\n")
    write(tmp_path / "set/b.1.lab", "007")
    dataset = load(tmp_path / "set")
    assert summary(dataset) == [("a", 1, "two lines"), ("b.1", 1, "007"), ("c", 1, None)]
    assert "c.wav: no transcript" in dataset.warnings[0]


def test_a_folder_uses_its_one_manifest_and_does_not_choose_between_two(tmp_path):
    folder = write_audio(tmp_path / "set/a.wav").parent
    write(folder / "one.csv", "path,text\na.wav,hi\n")
    assert summary(load(folder)) == [("a.wav", 1, "hi")]
    write(folder / "two.csv", "path,text\na.wav,ho\n")
    assert "holds manifests (one.csv, two.csv)" in problems(folder)[0]
    assert summary(load(folder, format="folder")) == [("a", 1, None)]


@pytest.mark.parametrize(
    "format", ["jsonl", "librispeech", "kaldi", "lhotse", "commonvoice", "csv", "sphinx", "folder"]
)
def test_a_wrong_format_is_an_input_error(tmp_path, format):
    path = write(tmp_path / "set/notes.txt", "nothing of use\n")
    assert problems(path, format=format)
    assert problems(path.parent, format=format)


@pytest.mark.parametrize(
    ("folder", "clips", "words"),
    [
        ("LibriSpeech/test-clean", 184, 3935),
        ("LibriSpeech/test-other", 100, 1908),
        ("an4", 1078, None),
        ("fleurs", 40, None),
        ("word-times", 3, None),
    ],
)
def test_real_corpora_load_as_they_are(real_data, folder, clips, words):
    texts = [clip.text for clip in load(real_data / folder).clips]
    assert len(texts) == clips
    assert all(texts)
    if words:
        assert len(" ".join(normalize(texts, "english", "en")).split()) == words


def test_real_kaldi_and_lhotse_manifests_agree(real_data):
    kaldi, lhotse = (
        load(real_data / "manifests" / name, allow_commands=True) for name in ("kaldi", "lhotse")
    )
    assert len(kaldi.clips) == 38
    assert summary(kaldi) == summary(lhotse)


def test_lhotse_channels_in_files_of_their_own(tmp_path):
    sources = [
        {"type": "file", "channels": [n], "source": write_audio(tmp_path / f"{n}.wav").name}
        for n in (0, 1)
    ]
    path = jsonl(tmp_path / "recordings.jsonl", {"id": "r", "sampling_rate": 1, "sources": sources})
    assert "such as `channel: 0`" in problems(path)[0]
    assert load(path, channel=1, verify=True).clips[0].source.path == str(tmp_path / "1.wav")
    assert "has no channel 2" in problems(path, channel=2)[0]
