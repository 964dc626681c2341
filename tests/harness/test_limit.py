"""`time_limit`, on a clock that moves by what the engines claim to have spent."""

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from asrbench import api
from asrbench.api import Results
from asrbench.cli import app
from asrbench.errors import Exit, InputError
from asrbench.measure.sweep import sweep
from asrbench.results.log import SampleLog
from asrbench.results.records import Call, Loaded, Stream
from asrbench.results.samples import Samples
from asrbench.runner.bench import Bench
from asrbench.runner.deadline import Deadline
from asrbench.runner.job import Job
from asrbench.runner.progress import Progress
from asrbench.runner.provenance import new_log

ENGINES = """
class Engine(Adapter):
    '''Takes `rtf` of each clip's length. It errs on clips whose last digit is in `wrong`.'''
    batches = beams = True

    def load(self):
        time.sleep(1)

    def transcribe(self, audio, decoding):
        time.sleep(decoding.beam_size * self.options["rtf"] * sum(map(len, audio)) / 16_000)
        return [self.text(clip) for clip in audio]

    def stream(self, chunks, emit, decoding):
        for chunk in chunks:
            time.sleep(self.options["rtf"] * len(chunk) / 16_000)
            if len(chunk) > 9:
                text = self.text(chunk)
                emit(text)
        return text

    def text(self, clip):
        words = [say(clip)] * 10
        return " ".join(words[4:] if number(clip) % 10 in self.options["wrong"] else words)
"""
CLIPS = 200
WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india"]


def engine(name, rtf=1.0, wrong=(0,)):
    return "Engine", {"name": name, "options": {"rtf": rtf, "wrong": list(wrong)}}


@pytest.fixture(autouse=True)
def _clips(world):
    texts = [" ".join([WORDS[n % len(WORDS)]] * 10) for n in range(CLIPS)]
    world.clips([4 if n % 3 == 0 else 1 for n in range(CLIPS)], text=texts)
    world.adapters(ENGINES, fake_clock=True)


def spent_s(log):
    streams = (s.due[-1] if s.clock == "paced" else s.busy_s for s in log.all(Stream))
    others = [*log.all(Call), *log.all(Loaded)]
    return sum(streams) + sum(record.seconds for record in others)


def run(world, limit_s, systems, measure, **keys):
    """The results, and the time that they took."""
    job = Job.read(world.suite(systems, measure, **{"warmup": 1, **keys}))
    resumed = world.out.exists()
    log = SampleLog.read(world.out) if resumed else new_log(job)
    world.out.mkdir(exist_ok=True)
    before_s = spent_s(log)
    sweep(Bench(job, log, deadline=Deadline(limit_s, lambda: spent_s(log))), world.out)
    return Results(world.out, Samples(SampleLog.read(world.out))), spent_s(log) - before_s


def heard(results):
    return {row.system: row.clips for row in results.report.accuracy}


def test_a_run_ends_on_time_with_a_figure_for_everything_and_resuming_refines_it(world):
    systems = [engine("a", 0.5), engine("b", 0.8, (0, 1, 2))]
    measure = {"rtf": {}, "batch": {"sizes": [1, 2], "clip_s": 1}}
    measure["streaming"] = {"chunk_ms": [500], "paced_audio_s": 8}
    results, took_s = run(world, 300, systems, measure)
    report = results.report
    assert 260 < took_s <= 310
    assert (report.status, results.exit_code) == ("complete", Exit.OK)
    assert all(row.audio_s_per_s and row.peak_rss_bytes for row in report.batch)
    assert all(row.first_token_ms.n for row in report.streaming)
    assert [row.total_rtf for row in report.headline] == approx([0.5, 0.8])
    assert [(row.speed, row.workers) for row in report.headline] == [("best", 3), ("worse", 3)]
    for row, whole in zip(report.accuracy, [4, 12], strict=True):
        assert row.conditions.durations.sampled == (row.clips, CLIPS) and row.clips < CLIPS
        assert row.wer_interval[0] < whole < row.wer_interval[1]
        assert f"{row.clips} of 200 clips" in report.warnings[0].cause
    assert list(results.coverage["done"][:2]) == list(heard(results).values())

    more, _ = run(world, 5000, systems, measure)
    assert [row.wer for row in more.report.accuracy] == approx([4, 12])
    assert not more.report.coverage and heard(more) == {"a": CLIPS, "b": CLIPS}
    calls = [(c.system, c.measure, *c.clips, c.repeat) for c in more.samples.timed_calls]
    assert len(calls) == len(set(calls))


def test_time_goes_to_the_comparison_that_is_open(world):
    systems = [engine("a"), engine("close", wrong=(1,)), engine("poor", wrong=range(10))]
    results, _ = run(world, 700, systems, ["accuracy"])
    clips = heard(results)
    assert clips["close"] == approx(clips["a"], abs=8) and clips["a"] > 2 * clips["poor"]
    verdicts = {row.system: row for row in results.report.versus if row.metric == "wer"}
    assert (verdicts["poor"].verdict, verdicts["close"].verdict) == ("worse", "undecided")
    assert "--resume" in verdicts["close"].to_settle
    # Having heard less keeps no system out of the ranking.
    assert [row.clips for row in results.report.headline] == [clips["poor"]] * 3


def test_time_goes_to_the_budget_that_is_open_and_doubt_does_not_pass(world):
    systems = [engine("near", wrong=range(5)), engine("far", wrong=())]
    budgets = [
        {"metric": "wer", "max": 22, "system": "near"},
        {"metric": "wer", "max": 60, "system": "far"},
        {"metric": "wer", "max": 2, "system": "near"},
    ]
    results, _ = run(world, 400, systems, {"rtf": {"repeats": 1}}, budgets=budgets)
    near, far, missed = results.report.budgets
    assert near.interval[0] < 22 < near.interval[1] and "does not decide" in near.reason
    assert (near.status, far.status, missed.status) == ("unmeasured", "met", "missed")
    assert results.exit_code == Exit.INCOMPLETE
    assert heard(results)["near"] > 1.5 * heard(results)["far"]


def test_a_rare_band_is_heard_and_counts_for_its_share(world):
    durations = [12 if n == 0 else 1 for n in range(CLIPS)]
    world.clips(
        durations, text=[" ".join([WORDS[n % 9]] * 10 * s) for n, s in enumerate(durations)]
    )
    results, _ = run(world, 80, [engine("a", wrong=())], ["accuracy"])
    (row,) = results.report.accuracy
    assert row.clips < 80 and row.errors == 110
    assert row.wer == approx(100 * 110 / 2110)


def test_what_there_was_no_time_for_meets_no_budget(world):
    world.clips([1] * 30 + [100], text=["alpha"] * 31)
    budgets = [{"metric": "rtf", "max": 5}, {"metric": "audio_s_per_s", "min": 0.1}]
    measure = {"rtf": {}, "batch": {"sizes": [1, 16], "clip_s": 100}}
    results, took_s = run(world, 60, [engine("a")], measure, budgets=budgets)
    report = results.report
    assert took_s <= 66 and report.status == "complete"
    assert [row.status for row in report.budgets] == ["met", *["unmeasured"] * 3]
    assert "77% of d's audio is in bands that it never heard" in str(report.warnings)


def test_a_batch_curve_that_was_cut_short_has_no_knee(world):
    world.clips([1] * 64)
    results, _ = run(world, 60, [engine("a")], {"batch": {"sizes": [1, 2, 4, 64], "repeats": 1}})
    (curve,) = results.report.batch_curves
    assert curve.knee is None and "the time limit left out batch" in curve.verdict


def test_a_beam_that_is_too_slow_leaves_the_time_to_the_systems_own(world):
    results, took_s = run(world, 60, [engine("a")], {"accuracy": {}, "beam": {"sizes": [1, 99]}})
    assert 45 < took_s <= 66 and heard(results)["a"] > 15
    left = {row.measurement: row.done for row in results.report.coverage}
    assert left == {"accuracy": heard(results)["a"], "beam": 0}


def test_throughput_takes_a_sample_and_resuming_the_whole(world):
    measure = {"throughput": {"workers": [1], "batch_size": 2}}
    budgets = [{"metric": "audio_hours_per_compute_hour", "min": 1}]
    for limit_s, whole, status in (200, False, "unmeasured"), (2000, True, "met"):
        results, took_s = run(world, limit_s, [engine("a", 0.5)], measure, budgets=budgets)
        (row,), (budget,) = results.report.throughput, results.report.budgets
        assert took_s < limit_s and (row.clips == CLIPS, budget.status) == (whole, status)
        assert row.audio_hours_per_compute_hour == approx(2, rel=0.01)


def test_budgets_on_streams_are_judged_by_their_intervals(world):
    measure = {"streaming": {"chunk_ms": [500], "paced_audio_s": 2}}
    budgets = [{"metric": "compute_rtf", "max": 0.7}, {"metric": "final_delay_ms", "max": 100}]
    budgets += [{"metric": "final_delay_ms.p95", "max": 900}]
    results, _ = run(world, 40, [engine("a", 0.5)], measure, budgets=budgets)
    assert [row.status for row in results.report.budgets] == ["met", "missed", "unmeasured"]


@pytest.mark.parametrize(("paced_audio_s", "status"), [(2, "met"), (100, "unmeasured")])
def test_a_first_token_budget_waits_for_the_paced_streams_alone(world, paced_audio_s, status):
    measure = {"streaming": {"chunk_ms": [500], "paced_audio_s": paced_audio_s}}
    budgets = [{"metric": "first_token_ms.p95", "max": 900}]
    results, _ = run(world, 100, [engine("a", 0.5)], measure, budgets=budgets)
    assert "streaming" in {row.measurement for row in results.report.coverage}
    assert [row.status for row in results.report.budgets] == [status]


def test_a_suite_that_fits_is_measured_whole(world):
    world.clips([1, 2, 4])
    keys = {"time_limit": "1s", "budgets": [{"metric": "rtf", "max": 1.01}]}
    results = api.run(world.suite([engine("a")], ["rtf"], **keys), world.out, time_limit="1h")
    report = results.report
    assert report.time_limit_s == 3600
    assert (report.coverage, report.warnings, results.exit_code) == ([], [], Exit.OK)
    assert [row.n for row in report.rtf[:2]] == [6, 3]


def test_start_up_that_outlasts_the_limit_is_said_to(world):
    results, _ = run(world, 1, [engine("a", 0.01)], ["accuracy"])
    assert heard(results)["a"] and "went past it" in results.report.warnings[0].cause


def test_an_engine_that_hangs_fails_and_leaves_the_others_their_time(world):
    world.clips([1] * 8)
    world.adapters(
        """
        class Hangs(Adapter):
            def transcribe(self, audio, decoding):
                time.sleep(600)
        """
    )
    results, _ = run(world, 8, ["Hangs", "Right"], ["accuracy"])
    assert heard(results) == {"Hangs": 0, "Right": 8}
    assert "time limit" in results.report.failures[0].message
    assert results.exit_code == Exit.INCOMPLETE


@pytest.mark.parametrize("typed", ["soon", "0", "-5min", "5 MiB", True])
def test_a_limit_that_is_no_time_is_refused(world, typed):
    with pytest.raises(InputError, match=r"time_limit.*such as 90s"):
        Job.read(world.suite(["Right"], ["rtf"], time_limit=typed))
    suite = world.suite(["Right"], ["rtf"])
    done = CliRunner().invoke(app, ["run", str(suite), f"--time-limit={typed}"])
    assert done.exit_code == 2 and "--time-limit" in done.output


def test_ray_takes_no_limit(world):
    with pytest.raises(InputError, match="--time-limit none"):
        api.run(world.suite(["Right"], ["rtf"], time_limit="5min"), world.out, ray="local")


def test_the_time_left_is_that_of_the_whole_run(world):
    world.clips([1, 2] * 10)
    measure = {"rtf": {}, "batch": {"sizes": [1, 4]}}
    measure["streaming"] = {"chunk_ms": [500], "paced_audio_s": 8}
    job = Job.read(world.suite([engine("a", 0.9), engine("b", 0.4)], measure, warmup=1))
    log, ends = new_log(job), []

    class Listener(Progress):
        def expect(self, left_s):
            self.left_s = left_s

        def advance(self):
            if (left_s := self.left_s()) is not None:
                ends.append(spent_s(log) + left_s)

    world.out.mkdir()
    sweep(Bench(job, log, Listener()), world.out)
    assert len(ends) > 100 and np.array(ends) == approx(spent_s(log), rel=0.2)
