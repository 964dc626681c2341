"""What the offline and the live ranking share: the clips in common, and who wins."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TypeVar

import numpy as np

from asrbench.analysis import figures
from asrbench.analysis.evidence import Evidence
from asrbench.analysis.judgement import Judgement, judge
from asrbench.metrics import METRICS, Metric
from asrbench.results.headline import Choice, Standing
from asrbench.results.rows import Scored
from asrbench.scoring.intervals import MIN_CLIPS

K = TypeVar("K")
C = TypeVar("C", bound=Choice)


def in_common(finished: Mapping[K, np.ndarray]) -> tuple[np.ndarray, int, dict[K, str]]:
    """The clips to compare on, how many that leaves out, and why any configuration is unranked.

    One that finished under half as many as the best would shrink everyone's evidence.
    """
    most = max(own.sum() for own in finished.values())
    unranked = {
        key: f"not ranked: it finished {own.sum():,} of the {most:,} clips that another did"
        for key, own in finished.items()
        if 2 * own.sum() < most
    }
    ranked = np.array([own for key, own in finished.items() if key not in unranked])
    shared = ranked.all(axis=0)
    if not shared.any():
        unranked = dict.fromkeys(finished, "not ranked: no clip was finished by all") | unranked
    return np.flatnonzero(shared), int((ranked.any(axis=0) & ~shared).sum()), unranked


def score(row: Choice, evidence: Evidence, shared: np.ndarray) -> None:
    """Fill in a row's error rate on the clips at these positions."""
    scored = Scored(**figures.scored(evidence.on(shared), {}))
    row.clips, row.words = scored.clips, scored.units or None
    row.error_rate, row.error_rate_interval = scored.error_rate, scored.error_rate_interval
    if row.error_rate is None:
        row.reasons["error_rate"] = "these clips have no reference words"
    elif row.error_rate_interval is None:
        row.reasons["error_rate_interval"] = f"no interval from fewer than {MIN_CLIPS} clips"


class Ranking:
    """Configurations in order of one metric, lowest first. They are known by their position."""

    def __init__(
        self, metric: Metric, evidence: Sequence[Evidence], values: Sequence[float | None]
    ) -> None:
        self.values = {n: value for n, value in enumerate(values) if value is not None}
        self.order = sorted(self.values, key=self.values.__getitem__)
        self.against = cache(lambda a, b: judge(metric, evidence[a], evidence[b]))

    def verdict(self, a: int, b: int) -> str:
        """Of b against a."""
        result: Judgement | None = self.against(a, b)
        return result.verdict if result else "undecided"

    def leaders(self) -> list[int]:
        """Those that no other beats.

        The order is from the clips that all have. Two may have more, on which the later one wins.
        """
        ahead = [
            b
            for place, b in enumerate(self.order)
            if not any(self.verdict(a, b) == "worse" for a in self.order[:place])
        ]
        return [a for a in ahead if not self._is_overtaken(a)] or ahead

    def _is_overtaken(self, a: int) -> bool:
        return any(self.verdict(a, b) == "better" for b in self.order[self.order.index(a) + 1 :])

    def standings(self) -> dict[int, Standing]:
        leaders = self.leaders()
        lead: Standing = "best" if len(leaders) == 1 else "undecided"
        return {n: lead if n in leaders else "worse" for n in self.order if len(self.order) > 1}


def _rank(rows: Sequence[Choice], speed: Ranking, accuracy: Ranking) -> None:
    """Fill in the standings and the Pareto front."""
    speeds, accuracies = speed.standings(), accuracy.standings()
    points = {n: (speed.values[n], accuracy.values[n]) for n in speed.order if n in accuracy.values}
    for n, row in enumerate(rows):
        row.speed, row.accuracy = speeds.get(n), accuracies.get(n)
        if n in points and len(points) > 1:
            own = points[n]
            ahead = [k for k, p in points.items() if p != own and p[0] <= own[0] and p[1] <= own[1]]
            beaten = any(
                speed.verdict(k, n) == "worse" and accuracy.verdict(k, n) in ("worse", "same")
                for k in ahead
            )
            row.pareto = "no" if beaten else "undecided" if ahead else "yes"


def rank_by(
    entries: Sequence[tuple[C, Evidence]],
    speed: str,
    errors: str,
    time: Callable[[C], float | None],
) -> None:
    """Rank the rows that have clips by two metrics. `time` gives a row's figure for `speed`."""
    rows = [row for row, _ in entries if row.clips]
    evidence = [own for row, own in entries if row.clips]
    _rank(
        rows,
        Ranking(METRICS[speed], evidence, [*map(time, rows)]),
        Ranking(METRICS[errors], evidence, [row.error_rate for row in rows]),
    )
