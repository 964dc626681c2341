import pytest
from pydantic import ValidationError

from asrbench.analysis.budgets import check_budgets, exit_code
from asrbench.results.capacity import LoadLimitRow, LoadRow
from asrbench.results.rows import AccuracyRow, BatchRow, RtfRow, Spread, StreamingRow
from asrbench.suite.budgets import Budget
from asrbench.suite.gating import GateSpec
from tests.gate.reports import conditions, report


def row(kind, system="a", **fields):
    return kind(system=system, conditions=conditions(), **fields)


def stream(chunk_ms, p95, **fields):
    delay = Spread(n=9, median=p95, p95=p95)
    return row(StreamingRow, dataset="d", chunk_ms=chunk_ms, first_token_ms=delay, **fields)


REPORT = report(
    systems=("a", "b"),
    accuracy=[row(AccuracyRow, dataset="d", wer=10), row(AccuracyRow, "b", dataset="d", wer=30)],
    rtf=[
        row(RtfRow, dataset="d", band_s=(0, 3), p95=0.4, wer=20),
        row(RtfRow, dataset="d", band_s=(3, 10), p95=0.2, wer=5),
        row(RtfRow, dataset="d", band_s=(10, None), reasons={"row": "no clips in this band"}),
    ],
    streaming=[
        stream(100, 5, keeps_up=False),
        stream(200, 80, wer=40),
        stream(500, None, paced_chunks=9, chunks_without_token=9),
    ],
    batch=[
        row(BatchRow, batch_size=1, mode="streaming", peak_rss_bytes=2**30, audio_s_per_s=50),
        row(BatchRow, batch_size=8, mode="offline", out_of_memory=True),
    ],
)


@pytest.mark.parametrize(
    ("budget", "statuses", "code"),
    [
        ({"metric": "wer", "max": "30%"}, ["met", "met"], 0),
        ({"metric": "wer", "max": 29.9}, ["met", "missed"], 1),
        ({"metric": "wer", "max": 15, "system": "a", "band_s": [0, 3]}, ["missed"], 1),
        ({"metric": "wer", "max": 15, "system": "a", "chunk_ms": 200}, ["missed"], 1),
        ({"metric": "rtf.p95", "max": 0.3, "system": "a"}, ["missed", "met"], 1),
        ({"metric": "rtf.p95", "max": 0.3, "band_s": [3, 10]}, ["met", "skipped"], 0),
        ({"metric": "rtf.p95", "max": 9, "system": "a", "band_s": [10, None]}, ["unmatched"], 2),
        ({"metric": "rtf.p95", "max": 9, "system": "a", "band_s": [0, 5]}, ["unmatched"], 2),
        ({"metric": "rtf.p95", "max": 9, "system": "b"}, ["unmatched"], 2),
        ({"metric": "wer", "max": 99, "system": "c"}, ["unmatched"], 2),
        ({"metric": "peak_cuda_bytes", "max": 1, "batch_size": 1}, ["unmatched"] * 2, 2),
        (
            {"metric": "first_token_ms.p95", "max": "0.1 s", "system": "a"},
            ["missed", "met", "missed"],
            1,
        ),
        ({"metric": "peak_rss_bytes", "max": "1 GiB", "system": "a"}, ["met", "missed"], 1),
        ({"metric": "peak_rss_bytes", "max": "1GB", "system": "a"}, ["missed", "missed"], 1),
        ({"metric": "audio_s_per_s", "min": 60, "system": "a", "batch_size": 1}, ["missed"], 1),
    ],
)
def test_a_budget_checks_every_row_that_it_selects(budget, statuses, code):
    rows = check_budgets([Budget(**budget)], REPORT)
    assert [row.status for row in rows] == statuses
    assert exit_code(rows) == code


def test_a_search_is_checked_at_the_level_that_it_found():
    def level(streams, p95):
        held = {"stable": True, "p95_bounds_ms": (p95, p95), "delay_ms": Spread(n=99, p95=p95)}
        return row(LoadRow, traffic="streams", level=streams, searched=True, **held)

    limit = row(LoadLimitRow, traffic="streams", p95_budget_ms=500, most=4, verdict="")
    searched = report(load=[level(4, 400), level(5, 900)], load_limits=[limit])
    rows = check_budgets([Budget(metric="delay_ms.p95", max=500, system="a")], searched)
    assert [(row.value, row.status) for row in rows] == [(400, "met")]


def test_an_unmatched_budget_says_why_and_outranks_a_missed_one():
    budgets = [
        Budget(metric="wer", max=1, system="a"),
        Budget(metric="rtf.p95", max=1, system="a", band_s=(10, None)),
        Budget(metric="rtf.p95", max=1, system="a", band_s=(0, 5)),
    ]
    rows = check_budgets(budgets, REPORT)
    assert rows[1].reason == "no clips in this band"
    assert "d, 0-3 s; d, 3-10 s" in rows[2].reason
    assert exit_code(rows) == 2


def test_a_figure_lost_to_an_interrupted_run_is_not_the_suites_fault():
    rows = check_budgets([Budget(metric="wer", max=1)], report(status="incomplete"))
    assert exit_code(rows) == 3


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ({"metric": "rtf.", "max": 1}, "rtf.median or rtf.p95"),
        ({"metric": "memory", "max": 1}, "peak_rss_bytes"),
        ({"metric": "wer"}, "give `max`"),
        ({"metric": "wer", "max": "5 ms"}, "not a number"),
        ({"metric": "wer", "max": True}, "not a number"),
        ({"metric": "rtf.p95", "max": "0,3"}, "not a number"),
        ({"metric": "rtf.p95", "max": 1, "chunk_ms": 200}, "not measured per chunk_ms"),
    ],
)
def test_a_bad_budget_is_refused(budget, message):
    with pytest.raises(ValidationError, match=message):
        Budget(**budget)


def test_tolerances_are_set_per_metric():
    spec = GateSpec(
        margin="2%", metrics={"rtf.p95": "10%", "wer": False, "rtf": {"floor": "1.5 ms"}}
    )
    assert spec.tolerance("rtf.p95") == (0.1, 0.2)
    assert spec.tolerance("rtf") == (0.02, 1.5)
    assert "rtf.p95" in spec.gated
    assert "wer" not in spec.gated
    assert GateSpec(defaults=False, metrics=["rtf"]).gated == ["rtf"]
    assert GateSpec.model_validate(spec.model_dump(mode="json")) == spec


@pytest.mark.parametrize("gate", [{"margin": 0.05}, {"margin": "-1%"}, {"metrics": {"rtf": 5}}])
def test_a_margin_needs_its_percent_sign(gate):
    with pytest.raises(ValidationError, match=r"such as 5%|negative"):
        GateSpec(**gate)
