import pytest
from pytest import approx

from asrbench.measure.batch import buckets
from asrbench.measure.batch_rows import shape

BATCHED = """
import numpy as np

class Batched(Adapter):
    batches = True
    sizes = set()

    def transcribe(self, audio, decoding):
        size = len(audio)
        if size > self.options.get("most", 99):
            raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")
        np.ones(size * self.options.get("mib", 0) * 2**20, np.uint8)
        time.sleep(max(size, 4) * 0.1 if size in self.sizes else 9)
        self.sizes.add(size)
        return [say(c) if size < 8 or number(c) != 2 else "padded" for c in audio]
"""
MIB = 2**20


def test_the_curve_uses_the_same_nearest_clips_at_every_size(world):
    world.clips([0.2, 5, *[1] * 7, 2])
    world.adapters(BATCHED, fake_clock=True)
    report = world.run(["Batched"], {"batch": {"clip_s": 1.3}}).report
    rows = report.batch
    assert [row.audio_s_per_s for row in rows] == [
        *map(approx, [9 / 3.2, 9 / 1.6, 11.25, 11.25]),
        None,
    ]
    assert [row.differs_from_batch_1 for row in rows] == [0, 0, 0, 1, None]
    assert [row.wer for row in rows] == [0, 0, 0, 12.5, None]
    assert [row.padding_waste for row in rows[:4]] == approx([0, 10, 25, 43.75])
    assert [row.mode for row in rows[:2]] == ["streaming", "offline"]
    assert "16 distinct clips" in rows[4].reasons["row"]
    assert (rows[3].conditions.durations.min_s, rows[3].conditions.durations.max_s) == (1, 2)
    assert (report.batch_curves[0].knee, report.batch_curves[0].saturates_at) == (4, 4)
    assert rows[0].peak_cuda_bytes is None and "no GPU" in rows[0].reasons["peak_cuda_bytes"]


def test_memory_comes_from_a_fresh_worker_for_each_size(world):
    world.clips([0.1] * 4)
    world.adapters(BATCHED, fake_clock=True)
    measure = {"batch": {"sizes": [1, 4], "repeats": 1}}
    rows = world.run([("Batched", {"options": {"mib": 50}})], measure).report.batch
    grown = [(row.peak_rss_bytes - row.loaded_rss_bytes) / MIB for row in rows]
    assert grown == approx([50, 200], abs=10)


def test_out_of_memory_is_a_result_and_the_ceiling_is_found(world):
    world.clips([0.1] * 8)
    world.adapters(BATCHED, fake_clock=True)
    spec = {"sizes": [2, 4, 8], "repeats": 1, "find_max": True, "host_limit_gib": 8}
    report = world.run(
        [("Batched", {"options": {"most": 6}}), "Right"], {"batch": spec | {"max_size": 8}}
    ).report
    assert report.status == "complete"
    assert [row.out_of_memory for row in report.batch] == [False, False, True] + [False] * 3
    assert [curve.largest_fitting for curve in report.batch_curves] == [6, None]
    assert report.batch[3].mode == "sequential"


def test_a_host_limit_bounds_the_search(world):
    world.clips([0.1] * 2)
    world.adapters(BATCHED, fake_clock=True)
    spec = {"sizes": [2], "repeats": 1, "find_max": True, "host_limit_gib": 0.7}
    report = world.run([("Batched", {"options": {"mib": 200}})], {"batch": spec}).report
    assert report.batch_curves[0].largest_fitting == 3


@pytest.mark.parametrize(
    ("speeds", "expected"),
    [([1, 2, 4, 8], (None, None)), ([1, 2, 2.2, 2.25], (2, 4)), ([5, 4, 3, 2], (1, 1))],
)
def test_knee_and_saturation(speeds, expected):
    assert shape(list(zip([1, 2, 4, 8], speeds, strict=True))) == expected


def test_every_batch_is_full_and_distinct():
    for count in range(1, 20):
        keys = [str(i) for i in range(count)]
        for size in range(1, count + 1):
            found = buckets(keys, size)
            assert {len(set(batch)) for batch in found} == {size}
            assert {key for batch in found for key in batch} == set(keys)


def test_a_size_that_fits_a_fresh_worker_is_not_the_ceiling(world):
    world.clips([0.1] * 2)
    world.adapters(
        """
        class Fragmented(Right):
            sizes = set()

            def transcribe(self, audio, decoding):
                if len(audio) == 2 and 1 in self.sizes:
                    raise MemoryError
                self.sizes.add(len(audio))
                return super().transcribe(audio, decoding)
        """
    )
    measure = {"accuracy": {}, "batch": {"sizes": [2], "repeats": 1}}
    (row,) = world.run(["Fragmented"], measure).report.batch
    assert not row.out_of_memory and row.wer == 0


@pytest.mark.parametrize(("passes", "own_calls"), [(3, 0), (1, 4)])
def test_a_batch_of_one_reuses_the_passes_over_every_clip(world, passes, own_calls):
    world.clips([1, 2, 9])
    world.adapters(BATCHED, fake_clock=True)
    measure = {"rtf": {"repeats": passes}, "batch": {"sizes": [1, 2], "clip_s": 1}}
    one, two = world.run(["Batched"], measure).report.batch
    timed = [call for call in world.lines("call") if "role" not in call]
    assert sum(c["measure"] == "batch" and len(c["clips"]) == 1 for c in timed) == own_calls
    assert (one.n, one.clips, one.audio_s_per_s) == (6, 2, approx(3 / 0.8))
    assert (two.n, two.differs_from_batch_1, two.audio_s_per_s) == (3, 0, approx(3 / 0.4))
