"""What the offline and the live headline share: who is compared, on what, and who wins."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeVar

import pandas as pd

from asrbench.analysis import figures
from asrbench.results.headline import Choice, Standing
from asrbench.results.samples import Samples
from asrbench.scoring.intervals import MIN_CLIPS, paired_difference
from asrbench.scoring.normalize import leading_metric
from asrbench.suite.model import System

K = TypeVar("K")

#: Whether the first of two configurations, given by position, beats the second beyond doubt.
Beats = Callable[[int, int], bool]

COUNTS = {"wer": ("errors", "words"), "cer": ("char_errors", "chars")}


@dataclass(frozen=True)
class Pool:
    """Datasets that can be pooled: the same systems get them, and the same metric scores them."""

    datasets: list[str]
    systems: list[System]
    metric: Literal["wer", "cer"]
    clips: pd.DataFrame


def pools(samples: Samples) -> Iterator[Pool]:
    suite, alike = samples.suite, defaultdict(list)
    for dataset, refs in samples.clips.groupby("dataset", sort=False, observed=True)["ref"]:
        given = tuple(s.name for s in suite.systems if dataset in samples.datasets_of(s))
        alike[given, leading_metric(refs.dropna()), refs.notna().any()].append(str(dataset))
    for (given, metric, _), datasets in alike.items():
        clips = samples.clips[samples.clips["dataset"].isin(datasets)]
        yield Pool(datasets, [suite.system(name) for name in given], metric, clips)


def in_common(finished: Mapping[K, set[str]]) -> tuple[list[str], int, dict[K, str]]:
    """The clips to compare on, how many that leaves out, and why any configuration is unranked.

    One that finished under half as many as the best would shrink everyone's evidence.
    """
    most = max(map(len, finished.values()), default=0)
    unranked = {
        key: f"not ranked: it finished {len(clips):,} of the {most:,} clips that another did"
        for key, clips in finished.items()
        if 2 * len(clips) < most
    }
    ranked = [clips for key, clips in finished.items() if key not in unranked] or [set()]
    shared = set.intersection(*ranked)
    if not shared:
        unranked = dict.fromkeys(finished, "not ranked: no clip was finished by all") | unranked
    return sorted(shared), len(set.union(*ranked) - shared), unranked


def score(row: Choice, transcripts: pd.DataFrame) -> None:
    """Fill in a row's error rate."""
    errors, total = COUNTS[row.metric]
    row.clips, row.words = len(transcripts), int(transcripts[total].sum()) or None
    if not row.words:
        row.reasons["error_rate"] = "these clips have no reference words"
        return
    row.error_rate = 100 * int(transcripts[errors].sum()) / row.words
    row.error_rate_interval = figures.error_interval(transcripts, errors, total)
    if row.error_rate_interval is None:
        row.reasons["error_rate_interval"] = f"no interval from fewer than {MIN_CLIPS} clips"


def rank(
    rows: Sequence[Choice],
    transcripts: Sequence[pd.DataFrame],
    times: Sequence[float | None],
    faster: Beats,
) -> None:
    """Fill in the standings. Each row's transcripts are of the same clips, in the same order."""
    if len(rows) < 2:
        return
    errors, total = COUNTS[rows[0].metric]
    known = [own[own["ref"].notna()] for own in transcripts]

    @cache
    def more_accurate(a: int, b: int) -> bool:
        first, second = known[a], known[b]
        low = paired_difference(first[errors], second[errors], first[total], first["speaker"])[1]
        return low is not None and low > 0

    def as_accurate(a: int, b: int) -> bool:
        same = (known[a][errors].to_numpy() == known[b][errors].to_numpy()).all()
        return bool(same) or more_accurate(a, b)

    rates = [row.error_rate for row in rows]
    speeds, accuracies = _standings(times, faster), _standings(rates, more_accurate)
    points = {
        i: (time, rate)
        for i, (time, rate) in enumerate(zip(times, rates, strict=True))
        if time is not None and rate is not None
    }
    for i, row in enumerate(rows):
        row.speed, row.accuracy = speeds.get(i), accuracies.get(i)
        if i in points and len(points) > 1:
            own = points[i]
            ahead = [j for j, p in points.items() if p != own and p[0] <= own[0] and p[1] <= own[1]]
            beaten = any(faster(j, i) and as_accurate(j, i) for j in ahead)
            row.pareto = "no" if beaten else "undecided" if ahead else "yes"


def _standings(values: Sequence[float | None], beats: Beats) -> dict[int, Standing]:
    order = sorted((value, i) for i, value in enumerate(values) if value is not None)
    if len(order) < 2:
        return {}
    worse = {i for value, i in order if any(beats(j, i) for less, j in order if less < value)}
    leaders: Standing = "best" if len(order) - len(worse) == 1 else "undecided"
    return {i: "worse" if i in worse else leaders for _, i in order}
