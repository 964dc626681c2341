import json

import pytest
from typer.testing import CliRunner

from asrbench.cli import app
from tests.data.files import jsonl, write

FILES = {
    "a.tsv": "u1\tthe cat sat\nu2\tNA\nu3\t\n",
    "saved.tsv": '\ufeffu1\t"the cat sat"\t\r\n\t\t\r\nu2\tNA\r\nu3\r\n',
    "header.tsv": "Results\n\nText\tID\nthe cat sat\tu1\nNA\tu2\n\tu3\n",
    "a.csv": "u1,the cat sat\nu2,NA\nu3,\n",
    "header.csv": "id;text\nu1;the cat sat\nu2;NA\nu3;\n",
    "text": "u1 the cat sat\nu2  NA\nu3\n",
    "a.trn": "the cat sat (u1)\n<s> NA </s> (u2)\n (u3)\n",
    "trn.txt": "the cat sat (u1)\nNA (u2)\n(u3)\n",
    "a.jsonl": '{"id": "u1", "text": "the cat sat"}\n{"id": "u2", "text": "NA"}\n'
    '{"id": "u3", "text": ""}',
}


def run(*arguments):
    return CliRunner().invoke(app, ["score", *map(str, arguments)], catch_exceptions=False)


def refusal(*arguments):
    result = run(*arguments)
    assert result.exit_code == 2
    return result.stderr


def score(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


@pytest.mark.parametrize("name", FILES)
def test_every_format_on_either_side(tmp_path, name):
    file = write(tmp_path / name, FILES[name])
    other = write(tmp_path / "other.tsv", "u3\tso\nu2\tNA\nu1\tthe bat\n")
    kinds = ("words", "errors", "substitutions", "deletions", "insertions", "wer")
    for pair in ((file, other), (other, file)):
        assert [score(*pair)[kind] for kind in kinds] == [4, 3, 1, 1, 1, 75]


def test_nothing_is_dropped(tmp_path):
    ref = write(tmp_path / "ref", "u1 [noise] um\nu2 not heard\nu3 fine\n")
    hyp = write(tmp_path / "hyp", "u1 thank you kindly\nu3 fine\nu9 stray\n")
    result = score(ref, hyp)
    assert (result["insertions"], result["deletions"], result["words"]) == (3, 2, 3)
    assert (result["missing"], result["unscored"]) == (["u2"], ["u9"])
    assert "'u2' is missing" in run(ref, hyp).stderr
    assert score(ref, write(hyp, ""))["wer"] == 100
    assert score(write(ref, "u1\n"), write(hyp, "u1 hello\n"))["wer"] is None


def test_one_nemo_file_holds_both_sides_and_each_row_its_language(tmp_path):
    row = {"audio_filepath": "a.wav", "text": "forty two", "pred_text": "42"}
    path = jsonl(tmp_path / "out.jsonl", row, row | {"offset": 1, "language": "de"})
    result = score(path, path)
    assert (result["errors"], result["words"], result["normalizer"]) == (2, 4, "spoken")
    jsonl(path, row, {"audio_filepath": "b.wav", "text": "never decoded"})
    assert "'text' here, 'pred_text' above" in refusal(path, path)


def test_other_scripts_need_no_option(tmp_path):
    hindi = write(tmp_path / "hi", "u1 मुझे हिंदी पसंद है\n")
    assert score(hindi, hindi)["words"] == 4
    ref, hyp = (
        write(tmp_path / "ref", "u1 今天，很好。\n"),
        write(tmp_path / "hyp", "u1 今天很坏\n"),
    )
    output = run(ref, hyp).stdout
    assert output.startswith("CER 25.00%")
    assert "好 -> 坏" in output


def test_speakers_a_baseline_and_the_listing(tmp_path):
    ids = [f"s{speaker}-{n}" for speaker in range(8) for n in range(5)]
    ref, hyp, old = (
        write(tmp_path / name, "".join(f"{i} red {text} blue\n" for i in ids))
        for name, text in (("ref", "green cup"), ("hyp", "green cap"), ("old", "grin cap"))
    )
    utt2spk = write(tmp_path / "utt2spk", "".join(f"{i} {i[:2]}\n" for i in ids))
    output = run(ref, hyp, "--baseline", old, "--speakers", utt2spk).stdout
    assert output == run(ref, hyp, "--baseline", old, "--speaker-pattern", "^[^-]+").stdout
    assert "resampling 8 speakers" in output
    assert "baseline's 50.00%: -25.00 points of WER [-25.00, -25.00], better" in output
    assert "hyp: red green *cap* blue" in output
    assert "40  cup -> cap" in output


def test_lines_without_ids_are_paired_only_on_request(tmp_path):
    ref, hyp = write(tmp_path / "r.txt", "the cat sat\n"), write(tmp_path / "h.txt", "the cat\n")
    assert "--format lines" in refusal(ref, hyp)
    assert score(ref, hyp, "--format", "lines")["words"] == 3
    assert "has 2 lines" in refusal(ref, write(hyp, "a\nb\n"), "--format", "lines")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("h.tsv", "u1\ta\nu1\tb\n", "h.tsv:2: the id 'u1' is also on line 1"),
        ("h.tsv", "x1\ta\n", "none of its ids"),
        ("h.tsv", "u1\t0.9\ta\n", "3 columns"),
        ("h.tsv", "u1\ta\nu2 lost its tab\n", "h.tsv:2: expected an id, a tab"),
        ("h.tsv", "a b\tu1\n", "which column is the id"),
        ("h.trn", "a (u1)\nb\n", "h.trn:2: no id"),
        ("h.jsonl", '{"id": "u1", "output": "a"}', "no text. The fields are: id, output"),
    ],
)
def test_bad_hypotheses_name_the_cause(tmp_path, name, content, cause):
    assert cause in refusal(write(tmp_path / "ref", "u1 a\n"), write(tmp_path / name, content))


@pytest.mark.parametrize(
    ("split", "errors", "words"), [("test-clean", 1921, 52_576), ("test-other", 5029, 52_343)]
)
def test_published_counts(real_data, split, errors, words):
    files = (real_data / "scoring" / f"{split}.{side}.tsv" for side in ("ref", "hyp"))
    result = score(*files, "--normalizer", "none")
    assert (result["errors"], result["words"]) == (errors, words)


def test_recall_and_inventions_are_printed(tmp_path):
    ref = write(tmp_path / "ref.tsv", "u1\tgive twelve aspirin\nu2\t\nu3\t\n")
    hyp = write(tmp_path / "hyp.tsv", "u1\tGive 20 aspirin.\nu2\tAspirin, thanks\nu3\t\n")
    output = run(ref, hyp, "--keywords", write(tmp_path / "words.txt", "Aspirin\n")).stdout
    assert "Entity recall 100.00%  1 of 1; keyword false alarms: 1" in output
    assert "Number recall 0.00%  0 of 1" in output
    assert (
        "Hallucination rate 50.00%  1 of 2 utterances with no speech; invented words: 2" in output
    )


def test_one_long_file_gets_an_interval_and_a_plot(tmp_path):
    ref = write(tmp_path / "ref.tsv", "call\t" + "red green blue " * 200)
    hyp = write(tmp_path / "hyp.tsv", "call\t" + "red green blue " * 150 + "red grin blue " * 50)
    output = run(ref, hyp, "--plot", tmp_path / "along.svg").stdout
    assert "resampling 12 stretches" in output and "▁▁▁▁▁▁▁▁▁███  0% to 34%  call" in output
    low, high = score(ref, hyp)["wer_interval"]
    assert low < 3 and high > 14
    assert "Words from the start" in (tmp_path / "along.svg").read_text()
    short = write(tmp_path / "short.tsv", "call\tred\n")
    assert "nothing to plot" in refusal(short, short, "--plot", tmp_path / "no.png")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def other(text): ...", "has no function called tidy"),
        ("def tidy(text) oops", "cannot import ./mine.py:tidy: SyntaxError"),
        ("def tidy(text): return text.split()", "returned list, not str"),
        ("def tidy(text): return 1 / 0", "failed on 'a-b C': ZeroDivisionError"),
    ],
)
def test_a_users_normalizer(tmp_path, monkeypatch, source, cause):
    monkeypatch.chdir(tmp_path)
    files = write(tmp_path / "ref.tsv", "u1\ta-b C\n"), write(tmp_path / "hyp.tsv", "u1\ta b c\n")
    arguments = *files, "--normalizer", "./mine.py:tidy"
    assert "there is no file" in refusal(*arguments)
    write(tmp_path / "mine.py", "def tidy(text): return text.replace('-', '  ')")
    assert [score(*arguments)[count] for count in ("errors", "words")] == [1, 3]
    write(tmp_path / "mine.py", source)
    assert cause in refusal(*arguments)
