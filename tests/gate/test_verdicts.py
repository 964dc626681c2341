"""Gates of engines whose truth is known, on a simulated bench."""

import pytest

from asrbench.results.records import Call
from tests.gate.simulated import Engine, Machine, corpus, garbling, simulate

SHORT = corpus([1 + i % 5 * 0.1 for i in range(200)])
RTF, WER = "rtf (0-3 s)", "wer (d)"


def slowed(factor):
    return Engine(cost=lambda call: 0.01 * call.d * factor(call))


@pytest.mark.parametrize("seed", range(3))
def test_one_clip_in_fifty_that_always_stalls_fails_and_is_named(seed):
    ran = simulate(SHORT, new=slowed(lambda call: 30 if call.i % 50 == 7 else 1), seed=seed)
    assert (ran.regressed, ran.blocks) == ({RTF}, 3)
    assert ran.checks[RTF].change == pytest.approx(58)
    assert set(ran.checks[RTF].slow_clips) == {"d/c7", "d/c57", "d/c107", "d/c157"}


def test_one_slow_clip_in_a_thousand_is_heard_before_any_pass():
    ran = simulate(corpus([2] * 1000), new=slowed(lambda call: 101 if call.i == 500 else 1))
    assert ran.regressed == {RTF}
    assert ran.checks[RTF].low <= 10.001


def test_a_slow_clip_within_the_margin_passes_with_its_true_share():
    ran = simulate(SHORT, new=slowed(lambda call: 5 if call.i == 7 else 1))
    assert (ran.verdict, ran.checks[RTF].change) == ("pass", pytest.approx(2))


def test_a_stall_that_keeps_to_one_side_fails_though_no_clip_repeats_it():
    ran = simulate(SHORT, new=slowed(lambda call: 30 if call.calls % 50 == 0 else 1))
    assert ran.regressed == {RTF}
    assert ran.checks[RTF].change == pytest.approx(58, abs=12)
    assert not ran.checks[RTF].slow_clips


@pytest.mark.parametrize("seed", range(3))
def test_stalling_three_times_as_often_as_the_baseline_fails(seed):
    old, new = (slowed(lambda c, p=p: 30 if c.rng.random() < p else 1) for p in (0.02, 0.06))
    assert simulate(SHORT, old, new, seed=seed).regressed == {RTF}


@pytest.mark.parametrize("side", ["old", "new"])
def test_a_hiccup_is_run_again_and_leaves_no_trace(side):
    left = [200]
    ran = simulate(SHORT, **{side: slowed(lambda c: left.pop() if left and c.calls == 9 else 1)})
    assert (ran.verdict, ran.checks[RTF].change) == ("pass", pytest.approx(0, abs=1e-6))
    assert ran.checks[RTF].baseline == pytest.approx(0.01)
    calls = ran.log.all(Call)
    assert len({call.clips[0] for call in calls}) == 200
    assert ran.blocks == {"old": 3, "new": 4}[side]


def test_a_hiccup_of_the_baseline_does_not_hide_the_candidates_stalls():
    left = [500]
    old = slowed(lambda call: left.pop() if left and call.calls == 9 else 1)
    ran = simulate(SHORT, old, slowed(lambda call: 30 if call.calls % 50 == 0 else 1))
    assert ran.regressed == {RTF}


@pytest.mark.parametrize("seed", range(2))
def test_a_few_garbled_clips_never_pass_and_fail_given_the_time_asked_for(seed):
    def gate(limit_s):
        slow = {"cost": lambda call: 0.7}
        new = Engine(**slow, text=garbling(lambda call: call.i % 50 == 7))
        return simulate(corpus([3.5] * 500), Engine(**slow), new, seed=seed, limit_s=limit_s)

    ran = gate(300)
    assert ran.verdict != "pass"
    if ran.verdict == "inconclusive":
        assert 100 < ran.more_s < 700
        assert gate(1.25 * (ran.seconds + ran.more_s)).regressed == {WER}


def test_a_large_dataset_passes_on_a_sample_and_a_short_limit_says_what_it_needs():
    clips, engine = corpus([4] * 3000), Engine(cost=lambda call: 0.1)
    ran = simulate(clips, engine, engine)
    assert ran.verdict == "pass"
    assert 570 < ran.checks[WER].heard < 1100
    machine = Machine()
    short = simulate(clips, engine, engine, machine, limit_s=40)
    assert short.verdict == "inconclusive"
    assert short.seconds + short.more_s == pytest.approx(0.2 * 600, rel=0.25)
    assert machine.said[1] == "new: repeat 1 of at least 3, figures measured"
    assert machine.said[-1].endswith(", still undecided on rtf (3-10 s) and wer (d)")


def test_invented_text_on_silence_fails():
    clips = corpus([2] * 20, text=lambda i: "")
    ran = simulate(clips, new=Engine(text=lambda call: "thanks for watching"))
    assert ran.regressed == {"hallucination_rate (d)"}
    assert ran.checks["hallucination_rate (d)"].change == 100


def test_invented_text_fails_where_it_is_too_little_to_move_wer():
    clips = corpus([20] * 200, text=lambda i: "" if i < 4 else "word " * 40)
    ran = simulate(clips, new=Engine(text=lambda call: call.clip.text or "thanks"))
    assert ran.regressed == {"hallucination_rate (d)"}
    assert ran.checks[WER].change < 0.1


def test_lost_entities_fail():
    clips = corpus([20] * 40, text=lambda i: "word " * 400 + "Oslo", entities=lambda i: ("Oslo",))
    new = Engine(text=lambda call: call.clip.text.replace("Oslo", "also", call.i < 4))
    ran = simulate(clips, new=new)
    assert ran.regressed == {"entity_recall (d)"}
    recall = ran.checks["entity_recall (d)"]
    assert (recall.baseline, recall.candidate, recall.change) == pytest.approx((100, 90, 10))


@pytest.mark.parametrize(
    ("new", "regressed"),
    [
        (slowed(lambda call: 5 if call.batch == 4 else 1), "audio_s_per_s (batch 4)"),
        (Engine(text=garbling(lambda call: call.batch == 16)), "wer (batch 16)"),
        (Engine(fails=lambda c: c.batch == 16 and "out of memory"), "audio_s_per_s (batch 16)"),
        (slowed(lambda call: 1.2 if call.beam == 2 else 1), "rtf (beam 2)"),
        (Engine(text=garbling(lambda call: call.beam == 5)), "wer (beam 5)"),
    ],
)
def test_every_batch_size_and_beam_size_is_gated(new, regressed):
    ran = simulate(SHORT[:40], new=new, measure=["rtf", "batch", "beam"])
    assert regressed in ran.regressed
    assert {ran.checks[label].where for label in ran.regressed} == {ran.checks[regressed].where}


def test_when_time_is_short_it_goes_to_what_looks_like_a_regression():
    old, new = slowed(lambda call: 6), slowed(lambda call: 30 if call.batch > 1 else 6)
    ran = simulate(SHORT[:40], old, new, measure=["rtf", "batch"], limit_s=40)
    assert ran.regressed == {"audio_s_per_s (batch 2)"}
    assert ran.checks["audio_s_per_s (batch 16)"].change == pytest.approx(400)
    assert ran.checks["audio_s_per_s (batch 16)"].blocks == 1


def test_a_batch_that_fits_on_neither_side_is_skipped():
    engine = Engine(fails=lambda call: call.batch >= 8 and "out of memory")
    ran = simulate(SHORT[:40], engine, engine, measure=["batch"])
    statuses = [ran.checks[f"audio_s_per_s (batch {size})"].status for size in (4, 8, 16)]
    assert (ran.verdict, statuses) == ("pass", ["pass", "skipped", "skipped"])


def test_loading_time_is_listed_and_fails_nothing():
    ran = simulate(SHORT[:20], new=Engine(load_s=3.5))
    load = ran.checks["load_time_s"]
    assert (ran.verdict, load.status, load.change) == ("pass", "not gated", 3)


def test_a_limited_sample_is_weighted():
    """The long clips are half of the sample, and 1% of the words that it stands for."""
    clips = corpus([2] * 10 + [20] * 10, weight=lambda i: 990 if i < 10 else 1)
    ran = simulate(clips, new=Engine(text=garbling(lambda call: call.i == 15)))
    assert (ran.verdict, ran.checks[WER].change) == ("pass", pytest.approx(0.1))


def test_a_degraded_copy_is_gated_apart_from_its_source():
    noisy = corpus([2] * 20, "noisy", copy_of=lambda i: ("d", f"c{i}"), id=lambda i: f"n{i}")
    wrong = garbling(lambda call: call.clip.dataset == "noisy" and call.i == 3)
    ran = simulate(corpus([2] * 20) + noisy, new=Engine(text=wrong))
    assert (ran.regressed, ran.checks["wer (noisy)"].change) == ({"wer (noisy)"}, 5)
    assert ran.checks[WER].change == 0


def test_chinese_is_gated_by_characters():
    clips = corpus([2] * 10, text=lambda i: "今天的天气真的很不错", language=lambda i: "zh")
    ran = simulate(clips, new=Engine(text=lambda call: "今天的天气真的很不对"), normalizer="auto")
    assert (ran.regressed, ran.checks["cer (d)"].change) == ({"cer (d)"}, pytest.approx(10))
