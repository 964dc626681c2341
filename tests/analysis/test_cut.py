"""What is concluded from runs that a time limit cut short."""

import pytest

from asrbench.analysis import trend
from asrbench.analysis.comparability import RunSystem
from asrbench.analysis.compare import compare
from tests.report.logs import Made, made, sentences, versus

CALLS = {"calls": [5.0] * 80}


def test_a_budget_in_doubt_rules_nothing_out():
    near = Made("near", wrong=lambda clip: int(clip.id) % 5, hears=range(20))
    far = Made("far", wrong=9, hears=range(20))
    report, _ = made(near, far, datasets=CALLS, budgets=[{"metric": "wer", "max": 21}])
    assert [row.status for row in report.budgets] == ["unmeasured", "missed"]
    assert set(sentences(report)) >= {
        "Nothing is known to meet the budgets.",
        "Not known to meet the wer budget: near.",
        "Ruled out by the wer budget: far.",
    }


def test_a_system_that_is_known_to_be_worse_does_not_lead_on_the_few_clips_that_all_heard():
    lucky = Made("lucky", wrong=lambda clip: 0 if int(clip.id) < 6 else 4)
    slow = Made("slow", 5, wrong=9, hears=range(6))
    report, _ = made(lucky, Made("good"), slow, datasets=CALLS)
    assert versus(report, "wer", "good").verdict == "better"
    assert [row.system for row in report.headline if row.accuracy != "worse"] == ["good"]
    (pick,) = [row for row in report.deploy if row.goal == "most accurate"]
    assert (pick.system, pick.undecided_with) == ("good", [])


@pytest.mark.parametrize("order", [1, -1])
def test_compare_weighs_a_sample_as_the_whole_dataset(order):
    """Short clips, which are hard, are nine in ten of the dataset and half of the sample."""

    def side(**more):
        system = Made("a", wrong=lambda clip: 5 if clip.duration_s < 3 else 0, **more)
        report, samples = made(system, datasets={"calls": [20.0] * 8 + [1.0] * 72})
        return RunSystem(samples, report, "a")

    lines = compare(*[side(), side(hears=range(16))][::order]).lines
    (line,) = [line for line in lines if line.metric == "wer"]
    assert (line.clips, line.a, line.b) == (16, pytest.approx(45), pytest.approx(45))


@pytest.mark.parametrize(("more_wrong", "shifts"), [(0, []), (5, [3])])
def test_trend_does_not_take_a_larger_sample_for_a_change(more_wrong, shifts):
    def entry(heard, more=0):
        system = Made("a", wrong=lambda clip: int(clip.id) % 4 + more, hears=range(heard))
        report, samples = made(system, datasets=CALLS)
        return trend.of_run("", samples, report)

    found = trend.trend([entry(10)] * 3 + [entry(40, more_wrong)] * 3)
    (series,) = [own for own in found.series if own.metric == "wer"]
    assert abs(series.points[3].value - series.points[2].value) > 1
    assert [shift.run for shift in series.shifts] == shifts
