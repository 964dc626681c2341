"""`warmup: auto`, on engines and a fake GPU whose cost for a new shape is known."""

from collections import Counter

import pytest
from pytest import approx

from tests.harness.test_cuda import FAKE_TORCH

PLANNING = """
from collections import Counter

class Planning(Adapter):
    '''10 ms for each second of audio, and `extra` for the first calls at each shape.'''
    batches, met = True, Counter()

    def transcribe(self, audio, decoding):
        seconds = len(audio[0]) / 16_000
        shape = eval(self.options.get("shape", "0"))
        extra = self.options.get("extra", [1.5])[self.met[shape] :]
        self.met[shape] += 1
        time.sleep(0.01 * sum(map(len, audio)) / 16_000 + (extra[0] if extra else 0))
        return [say(clip) for clip in audio]
"""
DURATIONS = [1, 2, *range(11, 23), 31]


def run(world, options, gpu=True, measure=None, **keys):
    world.clips(DURATIONS, rate=100)
    world.adapters(FAKE_TORCH * gpu + PLANNING, fake_clock=True)
    measure = measure or {"rtf": {"repeats": 2}}
    report = world.run([("Planning", {"options": options})], measure, **keys).report
    return report, [row for row in report.rtf if row.n]


def discarded(world):
    calls = (call for call in world.lines("call") if call.get("role") == "warmup")
    return list(Counter(c["worker"] for c in calls if c["measure"] == "offline").values())


def causes(report):
    return " ".join(warning.cause for warning in report.warnings)


@pytest.mark.parametrize("gpu", [True, False])
def test_a_long_clips_own_path_is_warmed_up_and_its_cost_told_apart(world, gpu):
    report, rows = run(world, {"shape": "seconds > 30"}, gpu)
    assert [row.total_rtf for row in rows] == approx([0.01] * 3)
    assert [row.new_band_ms for row in rows] == [None, approx(0, abs=1e-3), approx(1500)]
    assert "first clip in a band takes 1,500 ms more at >30 s" in causes(report)
    assert "new length" not in causes(report)
    assert report.systems[0].first_call_s == approx(1.52)


def test_a_fixed_count_is_kept_and_misses_that_path(world):
    _, rows = run(world, {"shape": "seconds > 30"}, warmup=3)
    assert rows[-1].median == approx(1.81 / 31) and discarded(world) == [3, 3]
    assert rows[-1].conditions.warmup == "3 calls discarded per worker and setting"


def test_a_gpu_that_plans_for_every_length_is_timed_on_lengths_that_it_has_met(world):
    report, rows = run(world, {"shape": "seconds", "extra": [0.2]})
    assert [row.total_rtf for row in rows] == approx([0.01] * 3)
    assert [row.new_length_ms for row in rows] == [approx(200), approx(200), None]
    assert "A new length takes 200 ms more at 0-3 s, 200 ms more at 10-30 s" in causes(report)


@pytest.mark.parametrize("extra", [[2, 1, 0.5, 0.2, 0.1], [0.5, 3]])
def test_warm_up_goes_on_until_times_settle(world, extra):
    _, rows = run(world, {"shape": "seconds > 30", "extra": extra}, gpu=False)
    assert [row.total_rtf for row in rows] == approx([0.01] * 3)


def test_an_engine_that_never_settles_is_timed_in_the_end(world):
    run(world, {"extra": [0, 1] * 50}, False, {"rtf": {"repeats": 1, "bands": [99]}})
    assert discarded(world) == [10]


@pytest.mark.parametrize(("gpu", "calls"), [(False, [7, 3]), (True, [12, 12])])
def test_little_is_spent_on_an_engine_with_no_cost_for_a_shape(world, gpu, calls):
    report, _ = run(world, {}, gpu)
    assert discarded(world) == calls and "ms more" not in causes(report)


def test_the_largest_batchs_memory_call_warms_up_the_worker_of_the_curve(world):
    measure = {"batch": {"sizes": [2, 4], "clip_s": 15}}
    report, _ = run(world, {"shape": "len(audio)"}, False, measure)
    assert [row.audio_s_per_s for row in report.batch] == approx([100, 100])
    calls = [call for call in world.lines("call") if len(call["clips"]) == 4]
    assert [call.get("role") for call in calls] == ["warmup"] * 3 + [None] * 3
    assert calls[0]["measure"] == "memory" and len({call["worker"] for call in calls}) == 1


@pytest.mark.parametrize("extra", [[], [2, 1]])
def test_further_batch_sizes_take_one_call_unless_a_new_size_has_been_slow(world, extra):
    measure = {"batch": {"sizes": [2, 3, 4, 6, 12], "clip_s": 16, "repeats": 1}}
    report, _ = run(world, {"shape": "len(audio)", "extra": extra}, False, measure)
    assert [row.audio_s_per_s for row in report.batch] == approx([100] * 5)
    calls = (c for c in world.lines("call") if (c.get("role"), c["measure"]) == ("warmup", "batch"))
    counts = sorted(Counter(len(call["clips"]) for call in calls).values())
    assert counts[0] >= 3 if extra else counts[:2] == [1, 1] and sum(counts) <= 7


@pytest.mark.parametrize("fault", ["raise ValueError", "os._exit(1)"])
def test_an_engine_that_fails_on_a_whole_band_loses_only_that_band(world, fault):
    world.clips([1, 2, *range(31, 37)], rate=100)
    world.adapters(
        f"""
        class Short(Right):
            def transcribe(self, audio, decoding):
                if len(audio[0]) > 30 * 16_000:
                    {fault}
                return super().transcribe(audio, decoding)
        """,
        fake_clock=True,
    )
    (row,) = world.run(["Short"], ["accuracy"]).report.accuracy
    assert (row.clips, row.failed) == (2, 6)
    assert sum(failure.get("role") == "warmup" for failure in world.lines("failure")) == 1
