import re

import pytest

from tests.report.logs import Made, made, sentences, versus

STREAMING = {"streaming": {"chunk_ms": [200]}}


def by_name(rows):
    return {row.configuration: row for row in rows}


def test_the_front_holds_those_that_nothing_beats_on_both_axes():
    report, _ = made(Made("poor", 0.3, 4), Made("right", 0.2, 1), Made("fast", 0.1, 3))
    assert [
        (r.system, r.rtf, r.error_rate, r.speed, r.accuracy, r.pareto) for r in report.headline
    ] == [
        ("fast", pytest.approx(0.1), 30, "best", "worse", "yes"),
        ("right", pytest.approx(0.2), 10, "worse", "best", "yes"),
        ("poor", pytest.approx(0.3), 40, "worse", "worse", "no"),
    ]
    assert sentences(report)[2:] == [
        "Fastest: fast, batch 1 (RTF 0.10, WER 30%, 101 MiB).",
        "Most accurate: right, batch 1 (RTF 0.20, WER 10%, 101 MiB).",
    ]


def test_a_gap_that_workers_disagree_on_is_undecided():
    report, _ = made(Made("a"), Made("b", workers=(1.3, 1.0, 1.2)))
    assert [row.speed for row in report.headline] == ["undecided", "undecided"]
    assert [row.pareto for row in report.headline] == ["yes", "undecided"]
    assert re.match(
        r"Fastest: undecided between a and b; about \d+ `rtf.repeats`", sentences(report)[1]
    )


@pytest.mark.parametrize(("rtf", "standing"), [(0.12, "undecided"), (1.0, "best")])
def test_one_worker_decides_only_a_wide_gap(rtf, standing):
    systems = Made("a", workers=(1,)), Made("b", rtf, workers=(1,))
    report, _ = made(*systems, measure={"rtf": {"repeats": 1}})
    assert report.headline[0].speed == standing
    assert ("`rtf.repeats` of 3" in sentences(report)[0]) == (standing == "undecided")


def test_every_measured_beam_size_is_ranked():
    systems = Made("small", 0.1, 4, beams=True), Made("large", 0.5, 2, beams=True)
    report, _ = made(*systems, measure={"rtf": {}, "beam": {"sizes": [1, 5]}})
    assert [(r.configuration, r.speed, r.accuracy) for r in report.headline] == [
        ("small, beam 1", "best", "worse"),
        ("small, beam 5", "worse", "worse"),
        ("large, beam 1", "worse", "worse"),
        ("large, beam 5", "worse", "best"),
    ]


def test_each_dataset_is_ranked_on_all_its_clips_unless_a_band_is_named():
    datasets = {"a": [1.0] * 20 + [8.0] * 3, "b": [6.0] * 4}
    report, _ = made(Made("x"), datasets=datasets)
    assert [(r.datasets, r.clips, r.words) for r in report.headline] == [
        (["a"], 23, 230),
        (["b"], 4, 40),
    ]
    row = made(Made("x"), datasets=datasets, production_band=[0, 3])[0].headline[0]
    assert (row.band_s, row.clips) == ((0, 3), 20)


def test_datasets_that_disagree_each_get_their_own_answer():
    narrow = Made("narrow", wrong=lambda clip: 10 * (clip.dataset == "b"))
    datasets = {"a": [5.0] * 12, "b": [5.0] * 12}
    report, _ = made(narrow, Made("broad", wrong=2), datasets=datasets)
    best = {(p.dataset, p.system) for p in report.deploy if p.goal == "most accurate"}
    assert best == {("a", "narrow"), ("b", "broad")}
    assert [versus(report, "wer", dataset=name).change for name in "ab"] == [20, -80]


def test_a_few_long_recordings_do_not_hide_a_plain_gap():
    report, _ = made(Made("a", wrong=5), Made("b", 0.2, 0), datasets={"d": [4.0] * 60 + [90.0] * 3})
    assert [(r.clips, r.speed, r.accuracy) for r in report.headline] == [
        (63, "best", "worse"),
        (63, "worse", "best"),
    ]


def test_faster_is_about_total_time():
    spiky = Made("spiky", lambda clip: 0.05 if int(clip.id) % 5 < 2 else 0.002)
    report, _ = made(Made("steady", 0.005), spiky, datasets={"d": [3.0] * 20})
    steady, spiky = report.headline
    assert (steady.system, steady.speed) == ("steady", "best")
    assert (spiky.total_rtf, spiky.call_ms.median) == pytest.approx((0.0212, 6), rel=0.02)
    assert "spiky against steady: takes 4.2 times as long (" in sentences(report)[0]


def test_a_verdict_from_two_speakers_holds_for_them_and_says_so():
    report, _ = made(
        Made("good"),
        Made("bad", wrong=lambda clip: 5 + 2 * (int(clip.id) % 2)),
        datasets={"d": [5.0] * 200},
        clip=lambda _, n: {"columns": {"speaker": f"s{n % 2}"}},
    )
    row = versus(report, "wer")
    assert (row.change, row.verdict, row.speakers) == (50, "worse", 2)
    assert sum("holds for these 2 speakers" in line for line in sentences(report)) == 2


def test_an_undecided_error_rate_says_how_many_clips_would_settle_it():
    def world(clips):
        other = Made("b", wrong=lambda clip: (0, 2, 2, 1, 0, 2)[int(clip.id) % 6])
        return versus(made(Made("a"), other, datasets={"d": [5.0] * clips})[0], "wer")

    row = world(18)
    more = int(re.fullmatch(r"about (\d+) more clips would settle it", row.to_settle)[1])
    assert (row.verdict, world(18 + more).verdict) == ("undecided", "worse")


def test_a_plain_gap_in_word_delay_is_decided_from_few_clips_with_no_interval():
    late = Made("late", delay_s=5, wrong=lambda clip: 10 * (int(clip.id) >= 5))
    report, _ = made(Made("quick"), late, measure=STREAMING)
    assert [(r.speed, r.word_delay_p95_interval) for r in report.live_headline] == [
        ("best", None),
        ("worse", None),
    ]
    assert versus(report, "word_delay_ms").change == pytest.approx(4700)


def test_an_engine_is_not_ranked_first_on_the_clips_that_it_chose():
    tries = Made("tries", 0.2, lambda clip: 2 if int(clip.id) % 3 else 5)
    report, _ = made(
        tries, Made("quitter", 0.1, 0, fails=range(0, 24, 3)), datasets={"d": [3.0] * 24}
    )
    assert [(r.speed, r.accuracy) for r in report.headline] == [("undecided", "undecided")] * 2
    assert "It failed on 8 clips." in sentences(report)[0]


def test_a_system_that_a_ranking_lacks_says_why():
    systems = Made("all"), Made("files", streams=False), Made("digits", suite={"datasets": ["b"]})
    said = sentences(
        made(*systems, datasets={"a": [5.0] * 6, "b": [1.0] * 6}, measure=STREAMING)[0]
    )
    assert "Not here: files (the adapter does not stream)." in said
    assert said.count("Not here: digits (not given this dataset).") == 1


def test_an_empty_production_band_says_so():
    report, _ = made(Made("x"), production_band=[10, 30])
    assert sentences(report) == ["Nothing to rank: no clips in this band."]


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
    assert "9 clips that all finished" in sentences(report)[-1]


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
    assert sentences(report)[-1] == "Cannot keep up: slow, 200 ms chunks."


def test_without_word_times_the_delay_is_null_with_the_fix():
    (row,) = made(Made("x"), measure=STREAMING, timed=False)[0].live_headline
    assert (row.word_delay_p95_ms, row.error_rate) == (None, 10)
    assert "no word times: the run ended before aligning" in row.reasons["word_delay_p95_ms"]


def test_a_dataset_that_the_baseline_lacks_has_one_of_its_own():
    systems = Made("a", suite={"datasets": ["x"]}), Made("b"), Made("c", 0.3)
    report, _ = made(*systems, datasets={"x": [5.0] * 6, "y": [5.0] * 6})
    assert versus(report, "rtf", dataset="y").baseline == "b"
    assert any(line.startswith("c against b: takes 3.0 times") for line in sentences(report))
