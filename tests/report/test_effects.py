"""What each key of a matrix changes."""

import json

import pytest
from pytest import approx

from asrbench.report.files import write_reports
from asrbench.suite.matrix import Expansion
from tests.report.logs import Made, made, printed


def matrix(truth, keep=lambda name: True, name="tiny", **keys):
    """Systems as a suite expands them. `truth` gives the fields of each from its options."""
    typed = {"name": name, "matrix": {f"options.{key}": own for key, own in keys.items()}}
    systems = Expansion({"systems": [typed]}).data["systems"]
    return [
        Made(own["name"], suite=own, **truth(**own["options"]))
        for own in systems
        if keep(own["name"])
    ]


def truth(dtype, threads):
    """Threads halve the time of float32 alone. int8 is quicker, smaller and less accurate."""
    if dtype == "int8":
        return {"rtf": 0.1, "wrong": 2, "mib": 49}
    return {"rtf": 0.4 / threads, "wrong": 1, "mib": 99}


KEYS = {"dtype": ["float32", "int8"], "threads": [1, 2]}


def test_each_key_is_compared_with_the_others_held_still(tmp_path):
    report, samples = made(Made("other"), *matrix(truth, **KEYS))
    found = {(r.metric, r.key, *r.held.values()): r for r in report.effects}
    for place, change, verdict in [
        (("rtf", "dtype", "1"), -75, "better"),
        (("rtf", "dtype", "2"), -50, "better"),
        (("rtf", "threads", "float32"), -50, "better"),
        (("rtf", "threads", "int8"), 0, "same"),
        (("wer", "dtype", "2"), 10, "worse"),
        (("peak_rss_bytes", "dtype", "1"), -50, "better"),
    ]:
        assert (found[place].change, found[place].verdict) == (approx(change), verdict)
    assert {(r.matrix, r.baseline_setting, r.setting) for r in report.effects} == {
        ("tiny", "float32", "int8"),
        ("tiny", "1", "2"),
    }
    write_reports(report, samples, tmp_path)
    assert len(json.loads((tmp_path / "report.json").read_text())["effects"]) == len(found)
    files = [(tmp_path / f"report.{kind}").read_text() for kind in ("md", "html")]
    for text in printed(report), files[0].partition("<details>")[0], files[1]:
        assert "What each key changes" in text and "tiny, from dtype=float32 threads=1" in text
    assert all("0.25" in text.partition("tiny, from")[2] for text in files)
    assert "dtype=int8, with threads=1: 4.0 times as fast;" in printed(report)


def test_part_of_a_matrix_has_the_steps_that_were_measured():
    report, _ = made(*matrix(truth, lambda name: "int8 threads=1" not in name, **KEYS))
    assert {(r.key, *r.held.values()) for r in report.effects} == {
        ("dtype", "2"),
        ("threads", "float32"),
    }


@pytest.mark.parametrize(
    ("name", "values"), [("a b=c", ["x y=z", "w"]), ("s", ["x" * 99, {"k": 1}])]
)
def test_any_name_and_value_finds_its_matrix(name, values):
    report, _ = made(*matrix(lambda v: {}, name=name, v=values))
    assert {row.matrix for row in report.effects} == {name}


def test_a_suite_without_a_matrix_has_no_such_section():
    report, _ = made(Made("a threads=1"), Made("a threads=2"))
    assert not report.effects and "each key" not in printed(report)
