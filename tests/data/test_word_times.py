import numpy as np
import pytest

from tests.data.files import jsonl, load, problems, tone, write, write_audio

GRID = """File type = "ooTextFile"
Object class = "TextGrid"

0
1
<exists>
1
"IntervalTier"
"words"
0
1
3
0
0.25
""
0.25
0.75
"café"
0.75
1
"sil"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_textgrid_beside_the_audio(tmp_path, encoding, newline):
    write_audio(tmp_path / "set/a.wav")
    (tmp_path / "set/a.TextGrid").write_bytes(GRID.replace("\n", newline).encode(encoding))
    (clip,) = load(tmp_path / "set").clips
    assert (clip.text, clip.words) == ("café", (("café", 0.25, 0.75),))


def test_a_folder_of_textgrids_keeps_namesakes_apart(tmp_path):
    write_audio(tmp_path / "set/a/7.wav")
    write_audio(tmp_path / "set/b/7.wav")
    write(tmp_path / "grids/a/7.TextGrid", GRID)
    dataset = load(tmp_path / "set", word_times="grids")
    assert [bool(clip.words) for clip in dataset.clips] == [True, False]
    write(tmp_path / "grids/a/7.TextGrid", "not a grid")
    assert "not a readable TextGrid" in problems(tmp_path / "set", word_times="grids")[0]


def test_a_ctm_is_timed_from_the_recording_or_the_utterance(tmp_path):
    write_audio(tmp_path / "call.wav", np.stack([tone(9)] * 2, axis=1))
    segment = {"audio_filepath": "call.wav", "offset": 4, "duration": 2, "text": "x"}
    path = jsonl(
        tmp_path / "m.jsonl",
        *(segment | {"id": name, "channel": channel} for name, channel in (("a", 0), ("b", 1))),
        segment | {"id": "own"},
    )
    ctm = ";; comment\ncall A 1 1 early\ncall A 4.5 0.5 left 0.9\ncall B 5 0.5 right\n"
    write(tmp_path / "w.ctm", ctm + "own 1 0.25 0.5 mine\nown 1 1 0.5 <unk>\n")
    assert [clip.words for clip in load(path, word_times="w.ctm").clips] == [
        (("left", 0.5, 1),),
        (("right", 1, 1.5),),
        (("mine", 0.25, 0.75),),
    ]
    write(tmp_path / "w.ctm", "call A soon 1 word\nother A 1 1 word\n")
    first, second = problems(path, word_times="w.ctm")
    assert first.startswith("w.ctm:1: start must be a number")
    assert "none of the clips" in second


def test_one_side_of_a_call_does_not_take_the_other_sides_words(tmp_path):
    write_audio(tmp_path / "call.wav", np.stack([tone(2)] * 2, axis=1))
    rows = ({"audio_filepath": "call.wav", "channel": channel, "text": "x"} for channel in (0, 1))
    write(tmp_path / "w.ctm", "call B 1 0.5 right\n")
    clips = load(jsonl(tmp_path / "m.jsonl", *rows), word_times="w.ctm").clips
    assert [clip.words for clip in clips] == [None, (("right", 1, 1.5),)]
