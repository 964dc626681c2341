"""Later passes over a few clips, against whole passes, in seeded simulations and a run."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from asrbench.analysis import paired
from asrbench.analysis.passes import completed
from asrbench.measure.repeats import FEWEST, needed, noise_of


def calls_of(seconds, first_workers=0):
    clip, repeat = np.nonzero(~np.isnan(seconds))
    worker = np.where(repeat, 100 + repeat, np.broadcast_to(first_workers, len(seconds))[clip])
    own = {"clip": clip, "repeat": repeat, "worker": worker, "dataset": "d", "band": 0}
    return pd.DataFrame(own | dict.fromkeys(["seconds", "rtf"], seconds[clip, repeat]))


def table_of(calls):
    return calls.pivot(index="clip", columns="repeat", values="seconds").to_numpy()


def simulate(worker_noise, noise, trials, clips=200):
    """The mean width of the total's interval over that from whole passes, how often it holds the
    truth, and the share of the clips that a later pass took. Clips are alike, the hardest case.
    """
    rng, ones, widths, held, taken = np.random.default_rng(0), np.ones(clips), [], [], []
    for _ in range(trials):
        whole = np.exp(rng.normal(0, worker_noise, 3) + rng.normal(0, noise, (clips, 3)))
        count = needed(clips, noise_of([np.log(whole[:FEWEST, 1] / whole[:FEWEST, 0])]))
        part = whole.copy()
        part[count:, 1:] = np.nan
        both = [
            paired.total(own, ones, ones)[1] for own in (whole, table_of(completed(calls_of(part))))
        ]
        widths.append(np.diff(np.log(both)).ravel())
        held.append(both[1][0] <= np.exp(noise**2 / 2) <= both[1][1])
        taken.append(count / clips)
    whole_width, part_width = np.mean(widths, axis=0)
    return part_width / whole_width, np.mean(held), np.mean(taken)


@pytest.mark.parametrize(("worker_noise", "noise", "most"), [(0.02, 0.05, 0.25), (0.02, 0.2, 0.7)])
def test_intervals_stay_true_and_hardly_wider(worker_noise, noise, most):
    wider, held, taken = simulate(worker_noise, noise, trials=60)
    assert wider < 1.2 and held >= 0.9 and taken < most


def test_every_worker_counts_equally():
    seconds = np.outer(np.arange(1.0, 101), [1, 2, 3])
    part = seconds.copy()
    part[12:, 1:] = np.nan
    assert table_of(completed(calls_of(part))) == approx(seconds)


def test_a_stall_scales_no_other_clip():
    part = np.ones((100, 2))
    part[12:, 1], part[0, 1], part[1, 0] = np.nan, 50, 50
    assert table_of(completed(calls_of(part)))[12:] == approx(1)


def test_a_first_pass_that_two_workers_shared():
    part = np.ones((100, 2))
    part[50:, 0], part[12:95, 1] = 2, np.nan
    assert table_of(completed(calls_of(part, np.arange(100) // 50)))[:, 1] == approx(1)


def test_a_run_repeats_few_clips_of_a_steady_engine_and_more_of_a_noisy_one(world):
    world.clips([1] * 79 + [2])
    world.adapters(
        """
        import random
        class Engine(Right):
            def load(self):
                self.noise = self.options["noise"]
                worker = next(n for n in range(9) if once(f"{self.noise} {n}"))
                self.random, self.cost = random.Random(worker), 1 + worker / 10

            def transcribe(self, audio, decoding):
                noise = self.random.lognormvariate(0, self.noise)
                time.sleep(self.cost * noise * len(audio[0]) / 16_000)
                return super().transcribe(audio, decoding)
        """,
        fake_clock=True,
    )
    systems = [("Engine", {"name": f"n{noise}", "options": {"noise": noise}}) for noise in (0, 0.3)]
    report = world.run(systems, ["rtf"], warmup=1).report
    steady, noisy = (row for row in report.rtf if row.n)
    assert steady.n in (80 + 2 * FEWEST, 80 + 2 * (FEWEST + 1)) and 150 < noisy.n < 240
    assert (steady.clips, steady.passes, steady.median) == (80, 3, approx(1.1))
    assert (report.headline[0].total_rtf, report.headline[0].n) == (approx(1.1), steady.n)
    assert [len(row.by_worker["peak_rss_bytes"]) for row in report.batch] == [3, 3]
