import shutil
import subprocess
import sys
import unicodedata
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asrbench.data import text
from asrbench.data.audio import decode
from asrbench.data.bands import band_of
from tests.data.files import jsonl, load, problems, summary, tone, write, write_audio


@pytest.fixture
def manifest(tmp_path):
    write_audio(tmp_path / "a.wav", tone(4))
    return lambda *rows: jsonl(
        tmp_path / "m.jsonl", *({"audio_filepath": "a.wav"} | r for r in rows)
    )


def test_a_wrong_duration_is_pointed_out_and_not_used(manifest):
    dataset = load(manifest({"duration": 2, "text": "hi"}))
    assert summary(dataset) == [("a.wav", 4.0, "hi")]
    assert len(decode(dataset.clips[0].source)[0]) == 64_000
    assert "m.jsonl:1: duration says 2 s but the file lasts 4.00 s" in dataset.warnings[0]


def test_an_offset_even_of_zero_cuts_a_segment(manifest):
    path = manifest({"offset": 0, "duration": 2}, {"offset": 1}, {"offset": 3, "duration": 1.4})
    clips = load(path).clips
    assert [clip.id for clip in clips] == ["a.wav@0+2", "a.wav@1", "a.wav@3+1.4"]
    assert [clip.duration_s for clip in clips] == [2, 3, 1]
    assert [len(decode(clip.source)[0]) for clip in clips] == [32_000, 48_000, 16_000]


def test_namesakes_in_two_folders_stay_two_clips(tmp_path, manifest):
    write_audio(tmp_path / "set/a/7.wav", tone(1))
    write_audio(tmp_path / "set/b/7.wav", tone(2))
    path = manifest({"audio_filepath": "set/a/7.wav"}, {"audio_filepath": "set/b/7.wav"})
    assert summary(load(path)) == [("set/a/7.wav", 1, None), ("set/b/7.wav", 2, None)]
    assert summary(load(tmp_path / "set")) == [("a/7", 1, None), ("b/7", 2, None)]


def test_the_two_sides_of_a_call(tmp_path, manifest):
    write_audio(tmp_path / "a.wav", np.stack([tone(), np.zeros(16_000)], axis=1))
    clips = load(manifest({"channel": 0}, {"channel": "B"}, {}), channel=1).clips
    assert [(c.id, bool(decode(c.source)[0].any())) for c in clips] == [
        ("a.wav#0", True),
        ("a.wav#1", False),
        ("a.wav", False),
    ]


def test_columns_words_and_languages(manifest):
    words = [{"word": "hi", "start": 0.5, "end": 1}]
    row = {"id": 7, "text": "hi", "speaker_id": 3, "room": "car", "words": words, "lang": "pt_br"}
    first, second = load(manifest(row, {"text": ""}), language="German").clips
    assert (first.id, first.language, first.words) == ("7", "pt-BR", (("hi", 0.5, 1),))
    assert first.columns == {"room": "car", "speaker": "3", "language": "pt-BR"}
    assert (second.text, second.language) == ("", "de")


def test_every_problem_is_listed_by_line(tmp_path, manifest):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "cut.wav").write_bytes((tmp_path / "a.wav").read_bytes()[:9000])
    expected = [
        ({"audio_filepath": "gone.wav"}, "gone.wav does not exist"),
        ({"audio_filepath": "empty.wav"}, "empty.wav is empty"),
        ({"audio_filepath": "cut.wav"}, "cut.wav is truncated"),
        ({"audio_filepath": "gone.wav"}, "repeated from m.jsonl:1"),
        ({"audio_filepath": "nul\0.wav"}, "cannot be read"),
        ({"offset": 3, "duration": 2}, "out of range"),
        ({"offset": 4}, "out of range"),
        ({"offset": 1, "duration": 0}, "is empty"),
        ({"offset": -1}, "offset must be a number of seconds"),
        ({"offset": float("nan")}, "offset must be a number of seconds"),
        ({"channel": 1}, "no channel 1"),
        ({"text": ["a"]}, "must be text"),
        ({"words": [{"word": "a", "start": 500, "end": 900}]}, "does not fit"),
        ({"audio_filepath": None}, "no audio path"),
    ]
    path = manifest(*(row for row, _ in expected))
    write(path, path.read_text() + '{"text": \n[1]\n')
    causes = [cause for _, cause in expected] + ["not valid JSON", "expected a JSON object"]
    found = {int(problem.split(":")[1]): problem for problem in problems(path)}
    assert len(found) == len(causes)
    for line, cause in enumerate(causes, 1):
        assert cause in found[line]


def test_one_cause_is_said_once(manifest):
    gone = [{"audio_filepath": f"my {word}.wav"} for word in map("".join, permutations("abcdef"))]
    late = [{"offset": 5 + n} for n in range(9)]
    first, second, third = problems(manifest(*gone, *late, {"channel": 1}))
    assert first == (
        "m.jsonl:1: my abcdef.wav does not exist "
        "(720 like this in all, such as m.jsonl:2 and m.jsonl:3)"
    )
    assert "out of range" in second
    assert "(9 like this" in second
    assert "no channel 1" in third


def test_a_datasets_language_overrules_rows_unless_they_differ(manifest):
    def languages(*typed, **spec):
        rows = ({"id": n, "source_lang": language} for n, language in enumerate(typed))
        return [clip.language for clip in load(manifest(*rows), **spec).clips]

    assert languages("en", "en", language="de") == ["de", "de"]
    assert languages("en", "fr", None, 3, language="de") == ["en", "fr", "de", "de"]
    assert languages("English", "fr", where={"language": "en"}) == ["en"]
    assert "'3' is not a language" in problems(manifest({"language": 3}))[0]


def test_packaged_sets(tmp_path):
    quiet = load(tmp_path / "asrbench:no-speech", verify=True)
    assert (len(quiet.clips), quiet.warnings) == (20, [])
    assert {clip.text for clip in quiet.clips} == {""}
    assert {clip.columns["kind"] for clip in quiet.clips} == {"silence", "noise", "tone", "hum"}
    assert all(clip.text for clip in load(tmp_path / "asrbench:demo").clips)
    assert "Did you mean asrbench:no-speech?" in problems(tmp_path / "asrbench:nospeech")[0]


def test_limits_refuse_long_lines_deep_json_and_long_clips(tmp_path, manifest, monkeypatch):
    assert "not valid JSON" in problems(write(tmp_path / "d.jsonl", '{"a":' * 50_000))[0]
    slow = write_audio(tmp_path / "slow.wav", np.zeros(40_000), rate=1)
    assert "limit is 3" in problems(slow)[0]
    monkeypatch.setattr(text, "MAX_LINE_CHARS", 1000)
    assert "at most 1,000 characters" in problems(manifest({"text": "x" * 1000}))[0]


def test_paths_as_other_systems_spell_them(tmp_path, manifest):
    write_audio(tmp_path / unicodedata.normalize("NFD", "mes données/été 1.wav"))
    assert load(manifest({"audio_filepath": "mes données\\été 1.wav"})).clips[0].duration_s == 1


def test_a_missing_file_is_not_replaced_by_a_namesake_above(tmp_path):
    write_audio(tmp_path / "b.wav")
    write_audio(tmp_path / "set/a.wav")
    for order in ("ab", "ba"):
        path = jsonl(tmp_path / "set/m.jsonl", *({"audio_filepath": f"{n}.wav"} for n in order))
        assert "does not exist" in problems(path)[0]


def test_limit_is_a_seeded_sample_over_the_bands(tmp_path, manifest):
    write_audio(tmp_path / "a.wav", np.zeros(4000), rate=100)
    lengths = [1] * 50 + [5] * 10 + [20] * 10 + [35]
    rows = [{"id": n, "offset": 0, "duration": length} for n, length in enumerate(lengths)]

    def chosen(rows, seed=0):
        return {
            clip.id: clip.duration_s for clip in load(manifest(*rows), limit=10, seed=seed).clips
        }

    bands = Counter(band_of(length, (3, 10, 30)) for length in chosen(rows).values())
    assert bands == {0: 2, 1: 1, 2: 6, 3: 1}
    assert chosen(rows) == chosen(rows[::-1]) != chosen(rows, seed=1)
    assert len(load(manifest(*rows), max_duration_s=5).clips) == 60
    assert "every clip is over 0.5 s" in problems(manifest(*rows), max_duration_s=0.5)[0]


@pytest.mark.parametrize("limit", [1, 2, 3, 4, 9, 40, 299])
def test_weights_give_back_the_whole_datasets_audio(tmp_path, manifest, limit):
    write_audio(tmp_path / "a.wav", np.zeros(9000), rate=100)
    lengths = np.random.default_rng(limit).lognormal(1.7, 0.8, 300).clip(0.5, 90).round(2)
    rows = [{"id": n, "offset": 0, "duration": length} for n, length in enumerate(lengths)]
    dataset = load(manifest(*rows), limit=limit)
    assert (len(dataset.clips), dataset.drawn_from) == (limit, 300)
    assert sum(c.weight * c.duration_s for c in dataset.clips) == pytest.approx(sum(lengths))
    if limit >= 4:
        over_30 = [c.weight * c.duration_s for c in dataset.clips if c.duration_s > 30]
        assert sum(over_30) == pytest.approx(sum(lengths[lengths > 30]))
    whole = load(manifest(*rows), limit=300)
    assert (whole.drawn_from, {clip.weight for clip in whole.clips}) == (None, {1})


def test_entities_and_keywords(tmp_path, manifest):
    cells = [["Ada King", 42], '["Ada King", "42"]', "['Ada King', '42']", "Ada King; 42;"]
    path = manifest(*({"id": n, "entities": cell} for n, cell in enumerate(cells)))
    write(tmp_path / "k.txt", "\ufeffAda King\r\n\r\n42\r\n42")
    dataset = load(path, keywords="k.txt")
    assert {clip.entities for clip in dataset.clips} == {("Ada King", "42")}
    assert dataset.keywords == load(path, keywords=["Ada King", 42]).keywords == ["Ada King", "42"]
    assert "gone.txt: cannot be read" in problems(path, keywords="gone.txt")[0]
    assert "entities: null" in problems(manifest({"entities": [{"span": [1]}]}))[0]


def test_include_and_where_pick_clips_and_catch_typos(manifest):
    path = manifest(*({"id": f"{n}-x", "room": room} for n, room in enumerate(["car", "bus", 3])))
    assert [clip.id for clip in load(path, where={"room": ["car", 3]}).clips] == ["0-x", "2-x"]
    assert [clip.id for clip in load(path, include="1-*").clips] == ["1-x"]
    assert "It has: 3, bus, car" in problems(path, where={"room": "cra"})[0]
    assert "matches no id" in problems(path, include="9*")[0]


def test_the_fingerprint_follows_audio_and_references_but_not_location(tmp_path, manifest):
    first = load(manifest({"text": "hi"})).fingerprint()
    moved = shutil.copytree(tmp_path, tmp_path.with_name(tmp_path.name + "-moved"))
    assert load(moved / "m.jsonl").fingerprint() == first
    write_audio(moved / "a.wav", tone(4, hz=441))
    changes = [{"text": "ho"}, {"text": "hi", "offset": 1}, {"text": "hi", "language": "de"}]
    prints = {load(manifest(row)).fingerprint() for row in changes}
    assert len(prints | {first, load(moved / "m.jsonl").fingerprint()}) == 5


def test_loading_imports_nothing_heavy(manifest):
    code = f"""
import pathlib, sys
from asrbench.data.dataset import DatasetSpec, load_dataset
load_dataset(DatasetSpec(name="a", path={str(manifest({}))!r}), pathlib.Path(), verify=True)
print(sorted(sys.modules.keys() & {{"pandas", "scipy", "av", "torch", "pyarrow"}}))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**7))
def test_times_read_the_same_however_they_are_written(ms):
    clock = f"{ms // 3_600_000}:{ms // 60_000 % 60:02}:{ms % 60_000 / 1000:06.3f}"
    for typed in (ms / 1000, f" {ms / 1000} ", f"{ms / 1000}".replace(".", ","), clock):
        assert text.seconds(typed, "t", decimal_comma=True) == pytest.approx(ms / 1000)
