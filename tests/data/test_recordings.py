"""Transcripts of whole recordings, in datasets and in pairs."""

import numpy as np
import pytest

from asrbench.data.manifest import write_manifest
from asrbench.errors import InputError
from asrbench.scoring.pairing import read_sides
from tests.data.files import load, problems, summary, tone, write, write_audio

SAID = "Turn left at 7 Main. Stop"
NLP = "token|speaker|ts|endTs|punctuation|case|tags|wer_tags\n"
FILES = {
    "srt": "1\n00:00:00,200 --> 00:00:01,500\n{\\an8}<i>Turn left</i> at\n7\n\n"
    "2\n00:00:01,900 --> 00:00:03,000 X1:40\nGUIDE: Main.\n(door closes)\n- [cough] Stop ♪\n",
    "vtt": "WEBVTT\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nNOTE one\ntwo\n\n"
    "intro\n00:00.200 --> 00:01.500 align:start\n<v Guide>Turn&nbsp;left <00:01.000><c>at</c>\n\n"
    "NOTE three\n\n00:01.900 --> 00:03.000\n&gt;&gt; 7 Main. Stop\n",
    "stm": ";; a note\ntalk 1 guide 0 4 <o,f0,male> Turn left {BREATH} at(2) 7 Main. <sil> Stop\n",
    "ctm": ";; a note\ntalk 1 3 .1 [noise]\n"
    + "".join(f"talk 1 {n / 2} 0.4 {word} 0.9\n" for n, word in enumerate(SAID.split())),
    "nlp": NLP + "Turn|0||||UC|[]|[]\nleft|0||||LC|[]|[]\n<inaudible>|0||||LC|[]|[]\n"
    "at|0||||LC|[]|[]\n7|0||||CA|[]|[]\nMain|0|||.|UC|[]|[]\nStop|1||||UC|[]|[]\n",
    "txt": "Turn left at\n7 Main. Stop\n",
}
TIMED = [kind for kind in FILES if kind != "txt"]


def texts(*paths, format=None):
    sides = read_sides(paths[0], paths[1:], format)
    return [{name: utterance.text for name, utterance in side.items()} for side in sides]


def refusal(*paths, format=None):
    with pytest.raises(InputError) as caught:
        texts(*paths, format=format)
    return str(caught.value)


@pytest.mark.parametrize("kind", TIMED)
def test_each_format_in_each_layout_of_a_dataset(tmp_path, kind):
    saved = "\ufeff" + FILES[kind].replace("\n", "\r\n")
    for audio in ("beside/talk.wav", "apart/sph/talk.sph.wav", "apart/sph/talk.flac"):
        write_audio(tmp_path / audio, tone(4))
    beside = write(tmp_path / f"beside/talk.{kind}", saved)
    apart = write(tmp_path / f"apart/text/talk.{kind}", saved)
    alone = write(tmp_path / f"far/away/off/talk.{kind}", saved)
    paths = beside, beside.parent, beside.with_suffix(".wav"), apart, apart.parent, apart.parents[1]
    rooted = load(alone, audio_root=str(beside.parent), format=kind)
    for dataset in (*map(load, paths), rooted):
        assert [(clip.duration_s, clip.text) for clip in dataset.clips] == [(4, SAID)]
        assert dataset.warnings == []
    assert "audio_root" in problems(alone)[0]


@pytest.mark.parametrize("other", FILES)
@pytest.mark.parametrize("kind", TIMED)
def test_any_two_formats_pair_as_files_or_folders(tmp_path, kind, other):
    ref, hyp = (write(tmp_path / f"{n}/talk.{k}", FILES[k]) for n, k in enumerate((kind, other)))
    named = write(tmp_path / f"output.{other}", FILES[other])
    for pair in ((ref, hyp), (hyp, ref), (ref.parent, hyp.parent), (ref, named), (named, ref)):
        said, heard = texts(*pair)
        assert said == heard
        assert list(said.values()) == [SAID]


@pytest.mark.parametrize("kind", TIMED)
def test_a_file_is_never_read_as_another_format(tmp_path, kind):
    content = FILES[kind].replace(" 0 4 ", " 0.0 4.0 ").replace("3 .1", "3.0 0.1")
    hyp = write(tmp_path / "hyp.tsv", f"talk\t{SAID}\n")
    for name in ("talk.txt", "talk"):
        assert texts(write(tmp_path / name, content), hyp) == [{"talk": SAID}] * 2
    assert f"is {kind}" in refusal(write(tmp_path / f"a.{kind}", content), hyp, format="kaldi")
    assert f"b.{kind}:1" in refusal(write(tmp_path / f"b.{kind}", "u1 a b c d e\n"), hyp)


def test_digits_are_not_times_and_unknown_formats_are_refused(tmp_path):
    digits = write(tmp_path / "text", "u1 5 0 2 7\nu2 1 1 4 9\n")
    assert texts(digits, digits)[0] == {"u1": "5 0 2 7", "u2": "1 1 4 9"}
    assert "header" in refusal(write(tmp_path / "a.csv", "id,said\nu1,yes\n"), digits)
    for content in ("[Script Info]\n", "<?xml ?>\n", "[00:00.000 --> 00:02.000] hi\n"):
        assert "Save it as" in refusal(digits, write(tmp_path / "hyp.txt", content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:00:03,000 -> 00:00:04,000\nb\n", ":5: "),
        ("1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:00:0", ":5: "),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\na\n\nb\n", ":6: 'b' is in no cue"),
    ],
)
def test_broken_subtitles_name_the_line(tmp_path, content, cause):
    path = write(tmp_path / "a.srt", content)
    assert cause in refusal(path, path)


def test_rolling_captions_say_each_line_once_and_others_may_repeat(tmp_path):
    def text(*cues):
        blocks = (f"00:0{n}.000 --> 00:0{n + 1}.000\n{cue}\n\n" for n, cue in enumerate(cues))
        path = write(tmp_path / "a.vtt", "WEBVTT\n\n" + "".join(blocks))
        return texts(path, path)[0]["a"]

    assert text(" \none", "one\n ", "one\ntwo", "two\n ", "two\nthree") == "one two three"
    assert text("one\ntwo", "two\nthree", "three\nfour") == "one two three four"
    assert text("No.", "No.", "Why?", "No.") == "No. No. Why? No."


def test_downloaded_subtitles_name_their_language(tmp_path):
    write_audio(tmp_path / "set/talk.wav")
    write(tmp_path / "set/talk.de.vtt", "WEBVTT\n\n00:00.000 --> 00:01.000\nja\n")
    assert [(clip.text, clip.language) for clip in load(tmp_path / "set").clips] == [("ja", "de")]
    write(tmp_path / "set/talk.en.srt", FILES["srt"])
    assert "subtitles in de, en" in problems(tmp_path / "set")[0]
    assert load(tmp_path / "set", language="en-GB").clips[0].text == SAID


STM = """call A ann 0 1 { hi / hello }
call B bob 0.5 2 yes
call A ann 1 2 ignore_time_segment_in_scoring
call A ann 2 3 bye
"""


def test_stm_segments_are_clips_of_their_channels(tmp_path):
    write_audio(tmp_path / "call.wav", np.stack([tone(3), tone(3, hz=99)], axis=1))
    dataset = load(write(tmp_path / "all.stm", STM), verify=True)
    assert [(c.id, c.source.channel, c.columns["speaker"], c.markup) for c in dataset.clips] == [
        ("call@0+1#0", 0, "ann", True),
        ("call@0.5+1.5#1", 1, "bob", False),
        ("call@2+1#0", 0, "ann", False),
    ]
    write_manifest(dataset.clips, tmp_path / "m.jsonl")
    again = load(tmp_path / "m.jsonl")
    assert (summary(again), again.clips[0].markup) == (summary(dataset), True)
    one_side = write(tmp_path / "one.stm", "call 1 ann 0 1 hi\n")
    assert "same sound" in problems(one_side, verify=True)[0]


def test_words_go_to_segments_by_time_or_else_recordings_are_joined(tmp_path):
    ref = write(tmp_path / "ref.stm", STM)
    ctm = "CALL 1 0.2 0.2 hi\nCALL 1 1.2 0.2 noise\nCALL 2 0.2 0.2 yes\nstray 1 0 1 so\n"
    _, heard = texts(ref, write(tmp_path / "hyp.ctm", ctm))
    assert heard == {"call@0+1": "hi", "call@2+1": "", "call@0.5+1.5#1": "yes", "stray": "so"}
    assert texts(ref, ref)[1] == {"call@0+1": "hi", "call@2+1": "bye", "call@0.5+1.5#1": "yes"}
    hyp = write(tmp_path / "hyp.txt", "hi yes bye\n")
    assert "ref.stm:3: this segment is ignored" in refusal(ref, hyp)
    write(ref, STM.replace("ignore_time_segment_in_scoring", ""))
    assert texts(ref, hyp) == [{"call": "{ hi / hello } yes bye"}, {"call": "hi yes bye"}]


def test_folders_pair_by_name_and_a_first_word_is_no_id(tmp_path):
    for name in ("ref/a.srt", "ref/b.srt"):
        write(tmp_path / name, FILES["srt"])
    write(tmp_path / "hyp/A.wav.txt", "a road")
    assert texts(tmp_path / "ref", tmp_path / "hyp") == [{"a": SAID, "b": SAID}, {"a": "a road"}]
    assert texts(tmp_path / "ref", write(tmp_path / "all", "a x\nb y\n"))[1] == {"a": "x", "b": "y"}
    write(tmp_path / "hyp/b.en.vtt", FILES["vtt"])
    assert texts(tmp_path / "ref", tmp_path / "hyp")[1]["b"] == SAID
    write(tmp_path / "other/c.txt", "a road")
    assert "none of its ids" in refusal(tmp_path / "ref", tmp_path / "other")
    turn = write(tmp_path / "turn.srt", FILES["srt"])
    assert texts(turn, write(tmp_path / "h.txt", "turn left"))[1] == {"turn": "turn left"}


def test_earnings_tags_are_entities(tmp_path):
    rows = [
        "We're|0||||UC|['0:CONTRACTION']|['0']",
        "Acme|0||||UC|[]|['1']",
        "Inc|0|||,|UC|[]|['1']",
        "it's|0||||LC|[]|['2']",
        "fiscal|0||||LC|[]|['5']",
        "2020|0|||.|CA|['3:YEAR']|['3', '4', '5']",
    ]
    write_audio(tmp_path / "media/7.wav")
    path = write(tmp_path / "transcripts/nlp_references/7.nlp", NLP + "\n".join(rows))
    write(tmp_path / "transcripts/wer_tags/7.wer_tag.json", '{"2": {"entity_type": "CONTRACTION"}}')
    (clip,) = load(path.parent).clips
    assert clip.text == "We're Acme Inc, it's fiscal 2020."
    assert clip.entities == ("Acme Inc", "fiscal 2020", "2020")
    assert read_sides(path, [path])[0]["7"].entities == clip.entities
