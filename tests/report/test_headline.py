import pytest

from asrbench.report.sections.answer import answer
from tests.report.logs import Made, made

STREAMING = {"streaming": {"chunk_ms": [200]}}


def by_name(rows):
    return {row.configuration: row for row in rows}


def findings(report):
    return [line for section in answer(report) for line in section.findings]


def test_the_front_holds_those_that_nothing_beats_on_both_axes():
    report, _ = made(Made("poor", 0.3, 4), Made("right", 0.2, 1), Made("fast", 0.1, 3))
    assert [
        (r.system, r.rtf, r.error_rate, r.speed, r.accuracy, r.pareto) for r in report.headline
    ] == [
        ("fast", pytest.approx(0.1), 30, "best", "worse", "yes"),
        ("right", pytest.approx(0.2), 10, "worse", "best", "yes"),
        ("poor", pytest.approx(0.3), 40, "worse", "worse", "no"),
    ]
    assert findings(report) == ["Fastest: fast (RTF 0.10).", "Most accurate: right (WER 10%)."]


def test_a_gap_that_workers_disagree_on_is_undecided():
    report, _ = made(Made("a"), Made("b", workers=(1.3, 0.9, 1.1)))
    assert [row.speed for row in report.headline] == ["undecided", "undecided"]
    assert [row.pareto for row in report.headline] == ["yes", "undecided"]
    assert findings(report)[0].startswith("Fastest: undecided between a and b")


def test_two_workers_decide_nothing_however_wide_the_gap():
    two = (1.0, 1.0)
    report, _ = made(
        Made("a", workers=two), Made("b", 1.0, workers=two), measure={"rtf": {"repeats": 2}}
    )
    assert {row.speed for row in report.headline} == {"undecided"}
    assert "a and b had fewer" in answer(report)[0].caveats[0]


def test_other_beam_sizes_are_ranked_only_if_they_were_in_every_pass():
    systems = Made("small", 0.1, 4, beams=True), Made("large", 0.5, 2, beams=True)
    report, _ = made(*systems, measure={"rtf": {}, "beam": {"sizes": [1, 5]}})
    assert [row.configuration for row in report.headline] == ["small", "large"]
    report, _ = made(*systems, measure={"rtf": {}, "beam": {"sizes": [1, 5], "repeats": 3}})
    assert [(r.configuration, r.speed, r.accuracy) for r in report.headline] == [
        ("small, beam 1", "best", "worse"),
        ("small, beam 5", "worse", "worse"),
        ("large, beam 1", "worse", "worse"),
        ("large, beam 5", "worse", "best"),
    ]


def test_the_band_with_most_audio_leads_and_pools_the_datasets():
    datasets = {"a": [1.0] * 20 + [8.0] * 3, "b": [6.0] * 4}
    (row,) = made(Made("x"), datasets=datasets)[0].headline
    assert (row.band_s, row.datasets, row.clips, row.words) == ((3, 10), ["a", "b"], 7, 70)
    assert row.conditions.durations.total_s == 48
    (row,) = made(Made("x"), datasets=datasets, production_band=[0, 3])[0].headline
    assert (row.band_s, row.clips) == ((0, 3), 20)


def test_an_empty_production_band_says_so():
    report, _ = made(Made("x"), production_band=[10, 30])
    assert findings(report) == ["Nothing to rank: no clips in this band."]


def test_systems_are_compared_on_the_clips_that_all_finished():
    report, _ = made(
        Made("a", fails=(0, 1)), Made("b", fails=(1, 2)), Made("broken", fails=range(10))
    )
    rows = by_name(report.headline)
    assert [(rows[name].clips, rows[name].clips_left_out, rows[name].n) for name in "ab"] == [
        (9, 2, 27)
    ] * 2
    assert rows["broken"].rtf is None
    assert "finished 2 of the 10" in rows["broken"].reasons["row"]
    assert "9 clips that all finished" in answer(report)[0].caveats[0]


def test_datasets_that_only_some_systems_get_are_ranked_apart():
    report, _ = made(
        Made("all"),
        Made("digits", suite={"datasets": ["b"]}),
        datasets={"a": [5.0] * 9, "b": [1.0] * 6},
    )
    assert sorted((r.datasets, r.system, r.clips) for r in report.headline) == [
        (["a"], "all", 9),
        (["b"], "all", 6),
        (["b"], "digits", 6),
    ]


def test_live_configurations_rank_by_lasting_word_delay():
    report, _ = made(Made("late", delay_s=0.9), Made("soon", wrong=3), measure=STREAMING)
    assert [
        (r.system, round(r.word_delay_p95_ms), r.timed_words, r.error_rate, r.clock, r.speed)
        for r in report.live_headline
    ] == [("soon", 500, 84, 30, "replay", "best"), ("late", 1100, 108, 10, "replay", "worse")]


def test_one_remote_system_puts_everyone_on_the_paced_clips():
    report, _ = made(Made("local"), Made("remote", remote=True), measure=STREAMING)
    assert {
        (r.clock, r.clips, round(r.word_delay_p95_ms), r.speed) for r in report.live_headline
    } == {("paced", 7, 550, "undecided")}


def test_delays_closer_than_word_times_are_undecided():
    report, _ = made(Made("a"), Made("b", delay_s=0.305), measure=STREAMING)
    assert {row.speed for row in report.live_headline} == {"undecided"}


def test_an_engine_that_cannot_keep_up_is_never_ranked():
    report, _ = made(
        Made("slow", wrong=0, delay_s=0, keeps_up=False), Made("ok"), measure=STREAMING
    )
    ok, slow = report.live_headline
    assert (slow.keeps_up, slow.word_delay_p95_ms, slow.error_rate, slow.pareto) == (
        False,
        None,
        None,
        None,
    )
    assert ok.clips == 12
    assert findings(report)[-1] == "Cannot keep up: slow, 200 ms chunks."


def test_without_word_times_the_delay_is_null_with_the_fix():
    (row,) = made(Made("x"), measure=STREAMING, timed=False)[0].live_headline
    assert (row.word_delay_p95_ms, row.error_rate) == (None, 10)
    assert "asrbench align" in row.reasons["word_delay_p95_ms"]
