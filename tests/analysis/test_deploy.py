import pytest

from tests.report.logs import EVERYTHING, Made, made, sentences, versus

SMALL, LARGE = Made("small", 0.1, 4, beams=True), Made("large", 0.5, 2, beams=True, mib=900)


def picks(*budgets, systems=(SMALL, LARGE)):
    report, _ = made(*systems, measure=EVERYTHING, budgets=list(budgets))
    return {
        (p.use, p.goal): (p.system, p.beam_size, p.chunk_ms or p.batch_size) for p in report.deploy
    }


def test_without_budgets_each_goal_gets_its_best_settings():
    assert picks() == {
        ("offline", "fastest"): ("small", 1, 2),
        ("offline", "most accurate"): ("large", 5, 1),
        ("live", "fastest"): ("large", 1, 200),
        ("live", "most accurate"): ("large", 1, 200),
    }


@pytest.mark.parametrize(
    ("budget", "use", "goal", "expected"),
    [
        ({"metric": "wer", "max": 35}, "offline", "fastest", ("small", 5, 1)),
        ({"metric": "rtf", "max": 0.6}, "offline", "most accurate", ("large", 1, 2)),
        ({"metric": "peak_rss_bytes", "max": "101 MiB"}, "offline", "fastest", ("small", 1, 1)),
        ({"metric": "peak_rss_bytes", "max": "500 MiB"}, "live", "fastest", ("small", 1, 200)),
        ({"metric": "wer", "max": 15}, "live", "fastest", (None, None, None)),
        ({"metric": "word_delay_ms.p95", "max": 100}, "live", "fastest", (None, None, None)),
        ({"metric": "word_delay_ms.p95", "max": 100}, "offline", "fastest", ("small", 1, 2)),
    ],
)
def test_a_budget_is_checked_at_each_candidates_own_settings(budget, use, goal, expected):
    assert picks(budget)[use, goal] == expected


def test_a_gain_from_batching_can_change_who_is_fastest():
    systems = Made("loops", 0.07, ceiling=2), Made("batches", 0.1)
    assert picks(systems=systems)["offline", "fastest"] == ("batches", 1, 2)


def test_the_answer_names_what_the_budgets_rule_out():
    report, _ = made(SMALL, LARGE, budgets=[{"metric": "wer", "max": 30}])
    assert sentences(report)[1:] == [
        "Within the budgets: large, beam 1, batch 1 (RTF 0.50, WER 20%, 901 MiB).",
        "Ruled out by the wer budget: small.",
    ]


def test_a_sentence_gives_speed_errors_memory_and_cost_against_the_baseline():
    old = Made("old", 0.4, 3, mib=199, suite={"price": {"per_machine_hour": 1}})
    new = Made("new", 0.1, 1, mib=499, suite={"price": {"per_machine_hour": 2}})
    report, _ = made(new, old, baseline="old")
    assert sentences(report)[0] == (
        "new against old: 4.0 times as fast; WER 20.0 points lower; 2.5 times the "
        "peak memory; 0.20 an audio hour against 0.40, 0.50 times the cost."
    )
    found = [versus(report, name) for name in ("rtf", "wer", "peak_rss_bytes")]
    assert [row.change for row in found] == pytest.approx([-75, -20, 150])
    assert [row.verdict for row in found] == ["better", "better", "worse"]


def test_identical_systems_are_the_same():
    report, _ = made(Made("a"), Made("b"))
    assert {versus(report, name).verdict for name in ("rtf", "wer", "peak_rss_bytes")} == {"same"}


JUNK = Made("junk", 0.01, 8, delay_s=0.05)


@pytest.mark.parametrize("use", ["offline", "live"])
def test_speed_alone_does_not_recommend_a_useless_engine(use):
    systems = JUNK, Made("quick", 0.1, 2, delay_s=0.2), Made("good", 0.5, 0, delay_s=0.6)
    report, _ = made(*systems, measure={"rtf": {}, "streaming": {"chunk_ms": [200]}})
    (pick,) = [p for p in report.deploy if (p.use, p.goal) == (use, "fastest")]
    assert pick.system == "quick" and [name[:4] for name in pick.passed_over] == ["junk"]
    said = sentences(report)
    claim = {"offline": "Fastest", "live": "Quickest"}[use]
    assert any(line.startswith(f"{claim} usable: quick") for line in said)
    assert f"Faster, but with far too many errors: {pick.passed_over[0]} (WER 80%)." in said


def test_a_budget_on_errors_says_what_is_usable():
    systems = JUNK, Made("good", 0.5, 0)
    assert picks({"metric": "wer", "max": 90}, systems=systems)["offline", "fastest"][0] == "junk"
    assert picks({"metric": "rtf", "max": 9}, systems=systems)["offline", "fastest"][0] == "good"


def test_the_answer_says_when_nothing_is_usable_or_known_to_be():
    report, _ = made(JUNK, Made("other", 0.5, 7))
    assert sentences(report)[-1].startswith("Too many errors to deploy: WER 70% at best")
    report, _ = made(JUNK, Made("other", 0.5), words=[])
    assert sentences(report)[-1].startswith("Accuracy is unknown")
