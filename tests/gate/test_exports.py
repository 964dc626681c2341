import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from asrbench.gate.exports import write_exports
from asrbench.gate.verdict import Check, GateResult, Sides, verdict_of

NAME = "<b>a|b</b> & [x](y) \x1b"


def check(metric, status, unit="", **found):
    return Check(system=NAME, metric=metric, status=status, unit=unit, allowed=5, **found)


SLOWER = {"baseline": 0.1, "candidate": 0.12, "change": 20, "low": 15, "high": 24}
CHECKS = [
    check("rtf", "regression", where="0-3 s", stage="search", stage_ms=4, **SLOWER),
    check("audio_s_per_s", "pass", "x", baseline=50, candidate=50, change=0, low=-1, high=1),
    check("rtf.p95", "inconclusive", where="0-3 s", **SLOWER | {"low": 2, "resolvable": 23}),
    check("peak_cuda_bytes", "skipped", "bytes", reason="no GPU"),
]


def export(folder, checks, failures=()):
    result = GateResult(
        name=NAME,
        verdict=verdict_of(checks, [*failures]),
        blocks=3,
        seconds=12,
        error_rate=0.05,
        conditions={"Boundary": "file-to-text"},
        sides=[Sides(baseline="old", candidate=NAME, shared=["code"], different={"weights": "w"})],
        checks=checks,
        failures=[*failures],
    )
    write_exports(result, folder)
    return result


def test_junit_has_a_case_for_each_check(tmp_path):
    export(tmp_path, CHECKS)
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == [*"5102"]
    assert suite[0].get("classname").startswith("<b>a|b</b> & ")
    assert "search stage" in suite[0].find("failure").get("message")


def test_the_summary_keeps_names_as_text(tmp_path):
    export(tmp_path, CHECKS)
    page = MarkdownIt().enable("table").render((tmp_path / "summary.md").read_text())
    assert page.count("<tr>") == 4
    assert "<b>" not in page
    assert "<a " not in page
    assert "+20.0% (+15.0 to +24.0)" in page


def test_an_inconclusive_gate_says_what_it_could_resolve(tmp_path):
    assert export(tmp_path, CHECKS[1:]).exit_code == 4
    assert "could resolve is 23.0%" in (tmp_path / "summary.md").read_text()


def test_trackers_get_the_candidates_figures_and_smaller_is_always_better(tmp_path):
    export(tmp_path, CHECKS)
    assert json.loads((tmp_path / "bencher.json").read_text()) == {
        f"{NAME} / 0-3 s": [{"measures": {"rtf": {"value": 0.12}, "rtf-p95": {"value": 0.12}}}],
        NAME: [{"measures": {"audio-s-per-s": {"value": 50}, "failures": {"value": 0}}}],
    }
    entries = json.loads((tmp_path / "github-action-benchmark.json").read_text())
    assert [entry["value"] for entry in entries] == pytest.approx([0.12, 1 / 50, 0.12, 0])
    assert [entry["unit"] for entry in entries] == ["RTF"] * 3 + ["failures"]


def test_a_recall_is_tracked_as_its_shortfall(tmp_path):
    export(tmp_path, [check("entity_recall", "pass", "%", baseline=90, candidate=91, change=-1)])
    assert json.loads((tmp_path / "github-action-benchmark.json").read_text())[0]["value"] == 9


def test_a_failed_clip_outranks_a_regression_and_publishes_no_figure(tmp_path):
    assert export(tmp_path, CHECKS, ["it failed"]).exit_code == 3
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//error").text == "it failed"
    tracked = {NAME: [{"measures": {"failures": {"value": 1}}}]}
    assert json.loads((tmp_path / "bencher.json").read_text()) == tracked
    (entry,) = json.loads((tmp_path / "github-action-benchmark.json").read_text())
    assert (entry["unit"], entry["value"]) == ("failures", 1)
