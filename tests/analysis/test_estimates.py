"""A figure estimates the whole workload, and says what it covers."""

import pytest

from asrbench.report.document import as_markdown
from asrbench.report.sections.quotes import quotes
from asrbench.report.tables import as_csv, tables
from tests.report.logs import EVERYTHING, Made, made, printed, versus


def test_a_limited_sample_estimates_the_whole_dataset_and_says_so():
    """Of 470 short clips and 30 long ones, 20 of each are heard."""
    report, _ = made(
        Made("good-short", lambda c: 0.1 * c.duration_s, lambda c: 8 * (c.duration_s > 3)),
        Made("good-long", 0.3, lambda c: 3 * (c.duration_s < 3)),
        datasets={"d": [2.0] * 20 + [12.0] * 20},
        clip=lambda _, n: {"weight": 23.5 if n < 20 else 1.5},
        run={"drawn_from": {"d": 500}},
        budgets=[{"metric": "wer", "max": 10}],
    )
    assert [row.wer for row in report.accuracy] == pytest.approx([4.8, 28.2])
    assert [(row.errors, row.words) for row in report.accuracy] == [(160, 400), (60, 400)]
    assert report.production_band == (0, 3)
    assert versus(report, "rtf").baseline_value == pytest.approx((188 + 432) / 1300)
    assert versus(report, "wer").verdict == "worse"
    assert [row.status for row in report.budgets] == ["met", "missed"]
    csv = as_csv(tables(report)["accuracy"])
    for text in printed(report), as_markdown(report), csv, *quotes(report)["Offline"]:
        assert "40 of 500" in " ".join(text.split())


def test_degraded_copies_are_not_pooled_with_their_sources():
    def clip(_, n):
        snr = {"columns": {"snr": "5 dB" if n >= 12 else "clean"}}
        return snr | ({"dataset": "d (noisy)", "copy_of": ("d", str(n - 12))} if n >= 12 else {})

    system = Made("a", wrong=lambda clip: 9 if clip.copy_of else 1, beams=True)
    report, _ = made(
        system, datasets={"d": [5.0] * 24}, clip=clip, slices=["snr"], measure=EVERYTHING
    )
    assert [(row.dataset, row.wer) for row in report.accuracy] == [("d", 10), ("d (noisy)", 90)]
    by_slice = {row.slice: row.wer for row in report.slices}
    assert [by_slice[name] for name in ("all", "band=3-10 s", "snr=5 dB")] == [10, 10, 90]
    assert {row.wer for row in report.batch} == {10}


def test_copies_of_one_clip_count_as_one_in_an_interval():
    def width(copies):
        def clip(_, n):
            return {"dataset": f"copy {n // 20}", "copy_of": ("d", str(n % 20))}

        system = Made("a", wrong=lambda clip: 10 * (int(clip.id) % 20 < 10))
        report, _ = made(system, datasets={"d": [5.0] * 20 * copies}, clip=clip)
        low, high = report.slices[0].wer_interval
        return high - low

    assert width(4) == pytest.approx(width(1), rel=0.1)


def test_a_budget_is_not_met_on_the_clips_that_an_engine_chose():
    budgets = [{"metric": name, "max": 50} for name in ("wer", "rtf.p95", "peak_rss_bytes")]
    report, _ = made(Made("quitter", wrong=0, fails=(0, 3, 6)), budgets=budgets[:2])
    assert [row.status for row in report.budgets] == ["unmeasured"] * 2
    assert report.deploy[0].system is None
    rows = [*report.accuracy, *report.slices, *report.headline, report.rtf[1]]
    assert {row.failed for row in rows} == {3}
    assert "INCOMPLETE: it failed on 3 clips" in quotes(report)["Offline"][0]


def test_chinese_has_one_error_rate_everywhere():
    report, _ = made(
        Made("a", wrong=0, beams=True),
        Made("b", wrong=1, mistake="今天天气很好我们去公司"),
        words=["今天天气很好我们去公园"],
        clip=lambda *_: {"language": "zh"},
        measure=EVERYTHING,
        normalizer="basic",
        budgets=[{"metric": "wer", "max": 10}],
    )
    assert [(row.title, row.status) for row in report.budgets] == [("CER", "met")] * 2
    assert versus(report, "wer").change == pytest.approx(100 / 11)
    lines = [line for own in quotes(report).values() for line in own]
    assert all("CER" in line for line in lines)
    assert "WER" not in printed(report) + " ".join(lines)


def test_a_dataset_with_no_speech_is_judged_by_what_was_invented():
    systems = Made("quiet", wrong=0), Made("talks", wrong=3)
    report, _ = made(*systems, clip=lambda *_: {"text": ""}, measure={"accuracy": {}})
    assert (
        versus(report, "hallucination_rate").change,
        report.accuracy[1].invented_words_per_min,
    ) == (100, 36)
    text = printed(report)
    assert "hallucination rate 100.0 points higher" in text and "Offline" not in text


def test_a_sample_asks_for_no_more_clips_than_the_dataset_has():
    report, _ = made(
        Made("a"), Made("b"), clip=lambda *_: {"weight": 5}, run={"drawn_from": {"calls": 60}}
    )
    assert versus(report, "wer").to_settle == "first hear the clips that `limit` leaves out"
