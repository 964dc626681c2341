import errno
import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from pocketsphinx import Decoder
from typer.testing import CliRunner

from asrbench.align.aligner import Aligner, AlignmentFailed
from asrbench.align.clips import align_clips
from asrbench.align.pronounce import pronunciations
from asrbench.cli import app
from asrbench.data.audio import decode
from asrbench.data.manifest import write_manifest
from asrbench.errors import AsrbenchError
from tests.data.files import jsonl, load, write, write_audio


@pytest.fixture(scope="module")
def speech():
    """Synthetic clips, with the synthesiser's own word times."""
    clips = load(Path(str(files("asrbench"))) / "demo/manifest.jsonl").clips
    return [clip for clip in clips if 2 < clip.duration_s < 6][:4]


@pytest.fixture(scope="module")
def aligner():
    return Aligner()


@pytest.fixture(scope="module")
def lookup():
    return Decoder(lm=None, loglevel="FATAL").lookup_word


def run(*arguments):
    return CliRunner().invoke(app, ["align", *map(str, arguments)], catch_exceptions=False)


def end_errors(aligner, clips):
    return [
        abs(ours.end - theirs.end)
        for clip in clips
        for ours, theirs in zip(
            aligner.align(*decode(clip.source), " ".join(word.word for word in clip.words)),
            clip.words,
            strict=True,
        )
    ]


def test_word_ends_match_the_synthesisers(aligner, speech):
    assert np.median(end_errors(aligner, speech)) < 0.03


def test_word_ends_match_the_montreal_forced_aligners(aligner, real_data):
    assert np.median(end_errors(aligner, load(real_data / "word-times").clips)) <= 0.02


def test_an_alignment_does_not_depend_on_earlier_clips(speech):
    forwards, backwards = (
        [outcome.clip.words for outcome in align_clips(clips)] for clips in (speech, speech[::-1])
    )
    assert forwards == backwards[::-1]


def test_unknown_words_and_markup_keep_their_place(aligner, speech):
    clip = speech[0]
    tokens = clip.text.split()
    longest = max(tokens, key=len)
    misspelt = [token[0] + token if token == longest else token for token in tokens]
    words = aligner.align(*decode(clip.source), "[noise] - " + " ".join(misspelt))
    assert [word.word for word in words] == misspelt
    expected = [word.end for word in aligner.align(*decode(clip.source), clip.text)]
    assert [word.end for word in words] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("token", "spoken"),
    [
        ("42", "forty two"),
        ("1995,", "nineteen ninety five"),
        ("$500", "five hundred dollars"),
        ("$2.50", "two dollars and fifty cents"),
        ("21st", "twenty first"),
        ("3.5%", "three point five percent"),
        ("007", "oh oh seven"),
        ("“Café”", "cafe"),
        ("don’t", "don't"),
        ("moonfish", "moon fish"),
        ("XQB", "x q b"),
    ],
)
def test_pronunciations(lookup, token, spoken):
    assert " ".join(map(lookup, spoken.split())) in pronunciations(token, lookup)


def test_what_cannot_be_aligned_fails(aligner, speech):
    samples, rate = decode(speech[0].source)
    noise = np.random.default_rng(0).normal(0, 0.1, len(samples)).astype("f4")
    for audio, text in (
        (samples, speech[0].text * 20),
        (samples, "привет"),
        (samples * 0, speech[0].text),
        (samples[:10], speech[0].text),
        (noise, speech[0].text),
    ):
        with pytest.raises(AlignmentFailed):
            aligner.align(audio, rate, text)


def test_the_command_marks_its_times_lists_failures_and_keeps_every_clip(tmp_path, speech):
    samples, rate = decode(speech[0].source)
    write_audio(tmp_path / "in/call.wav", np.concatenate([np.zeros(3 * rate), samples]), rate)
    row = {"audio_filepath": "call.wav", "offset": 3, "text": speech[0].text, "room": "car"}
    rows = [{"id": "good"}, {"id": "german", "language": "de"}, {"id": "mute", "text": None}]
    manifest = jsonl(tmp_path / "in/m.jsonl", *(row | extra for extra in rows))
    out = tmp_path / "out/timed.jsonl"
    output = run(manifest, "--out", out).stdout
    assert "failed: german: its language is de" in output
    assert "failed: mute: it has no transcript" in output
    assert "for 1 of 3 clips" in output
    assert json.loads(out.read_text().splitlines()[0])["audio_filepath"] == "../in/call.wav"
    good, german, _ = load(out).clips
    assert good.columns["word_times"] == "machine (pocketsphinx)"
    assert (good.columns["room"], good.source.offset_s, good.text) == ("car", 3, speech[0].text)
    assert good.words[1].end == pytest.approx(speech[0].words[1].end, abs=0.05)
    assert german.words is None
    assert "word_times" not in german.columns
    assert "--force" in run(manifest, "--out", manifest).stderr
    assert run(jsonl(manifest, row | {"language": "de"}), "--out", out, "--force").exit_code == 3
    assert len(load(out).clips) == 3


def test_audio_from_a_command_is_saved_beside_the_manifest(tmp_path, speech):
    write_audio(tmp_path / "in/a.wav", *decode(speech[0].source))
    write(tmp_path / "in/wav.scp", "u1 cat a.wav |\n")
    write(tmp_path / "in/text", f"u1 {speech[0].text}\n")
    run(tmp_path / "in", "--out", tmp_path / "timed.jsonl", "--allow-commands")
    (clip,) = load(tmp_path / "timed.jsonl").clips
    assert Path(clip.source.path).parent.name == "timed.audio"
    assert len(clip.words) == len(speech[0].text.split())


def test_a_manifest_that_cannot_be_replaced_is_kept(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "calls.jsonl").write_text("kept")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(AsrbenchError, match="No space"):
        write_manifest([], path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]
