"""Stopping once a question is closed must not flatter its interval: seeded simulations.

`python -m tests.analysis.test_stopping` prints the figures of docs/time-limit.md.
"""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd

from asrbench.analysis import doubt, paired
from asrbench.data.bands import band_of
from asrbench.metrics import METRICS
from asrbench.results.coverage import reweighted
from asrbench.runner.order import places
from asrbench.scoring.intervals import rate_interval

EDGES, CLIPS = [3, 10, 30], 1500
#: The clips heard at each look. A run has fewer looks than this.
LOOKS = [15, 30, 50, 80, 120, 170, 230]


class Corpus:
    """Skewed: short clips are harder, speakers differ, and one clip in 100 is lost outright."""

    def __init__(self):
        rng = np.random.default_rng(0)
        seconds, self.speaker = rng.lognormal(1.8, 0.7, CLIPS), rng.integers(40, size=CLIPS)
        self.words = np.ceil(2.7 * seconds).astype(int)
        chance = rng.beta(2, 40, 40)[self.speaker] * (1 + 3 / seconds) * rng.gamma(1, 1, CLIPS)
        self.a, self.b = (
            np.where(
                rng.random(CLIPS) < 0.01, self.words, rng.binomial(self.words, chance.clip(0, 1))
            )
            for _ in range(2)
        )
        self.wer = 100 * self.a.sum() / self.words.sum()
        self.gap = 100 * (self.b - self.a).sum() / self.words.sum()
        bands = [band_of(own, EDGES) for own in seconds]
        self.clips = pd.DataFrame(
            {"dataset": "d", "duration_s": seconds, "band": bands, "weight": 1.0}
        )
        self._clips = {
            n: SimpleNamespace(dataset="d", id=n, copy_of=None, duration_s=own, weight=1)
            for n, own in enumerate(seconds)
        }

    def looks(self, seed):
        """The clips heard so far in a run's order, and their weights."""
        job = SimpleNamespace(clips=self._clips, suite=SimpleNamespace(seed=seed, band_edges=EDGES))
        place = places(job, self._clips, "first")
        order = np.array(sorted(place, key=place.get))
        for count in LOOKS:
            heard = order[:count]
            yield heard, reweighted(self.clips, np.bincount(heard, minlength=CLIPS) > 0)[heard]

    def budget_holds(self, seed, limit):
        """Whether the last interval of a run that stops for this budget holds the true WER."""
        for own, weights in self.looks(seed):
            errors, words = self.a[own], self.words[own]
            interval = rate_interval(errors, words, self.speaker[own], weights=weights)
            if not doubt.is_close(100 * (errors @ weights) / (words @ weights), interval, limit):
                break
        return interval[0] <= self.wer <= interval[1]

    def comparison_holds(self, seed):
        for own, weights in self.looks(seed):
            counts = (column[own] for column in (self.a, self.b, self.words, self.speaker))
            found = paired.rates(*counts, weights)
            if not doubt.is_open(METRICS["wer"], found):
                break
        return found.interval[0] <= self.gap <= found.interval[1]


def speed_holds(seed):
    """Equal systems with noisy calls. Unlike a rate's, this interval has no slack to hide in."""
    seconds = np.random.default_rng(seed).lognormal(0, 0.3, (2, LOOKS[-1], 1))
    for count in LOOKS:
        ones = np.ones(count)
        found = paired.totals(*seconds[:, :count], ones, ones, same_workers=True)
        if not doubt.is_open(METRICS["rtf"], found):
            break
    return found.interval[0] <= 0 <= found.interval[1]


def test_intervals_of_error_rates_hold_the_whole_datasets(monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "LOOKS", LOOKS[:3])
    corpus = Corpus()
    held = [corpus.budget_holds(seed, corpus.wer) for seed in range(15)]
    assert np.mean([*held, *map(corpus.comparison_holds, range(15))]) >= 0.9


def test_it_is_the_margin_that_keeps_repeated_looks_from_flattering(monkeypatch):
    assert np.mean([*map(speed_holds, range(600))]) >= 0.93
    monkeypatch.setattr(doubt, "MARGIN", 1)
    assert np.mean([*map(speed_holds, range(600))]) < 0.88


def show(name, holds, trials):
    print(f"{name}: held the truth in {np.mean([*map(holds, range(trials))]):.1%} of {trials}")


if __name__ == "__main__":
    corpus = Corpus()
    show("A budget at the true WER", lambda seed: corpus.budget_holds(seed, corpus.wer), 100)
    show("A comparison of WER", corpus.comparison_holds, 100)
    show("A comparison of speed", speed_holds, 4000)
    doubt.MARGIN = 1e9
    show("The same, never stopping", speed_holds, 4000)
    doubt.MARGIN = 1
    show("The same, stopping at the first verdict", speed_holds, 4000)
