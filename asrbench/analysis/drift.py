"""Drift: the same clips getting slower over a run, or over each worker's life."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtr

from asrbench import student
from asrbench.analysis import rtf
from asrbench.results.report import Drift
from asrbench.results.samples import Samples
from asrbench.suite.model import System

DRIFT_PERCENT = 10
#: The chance of a warning without drift, which two tests share.
DRIFT_P = 0.001
CENTRING_ROUNDS = 5


def rows(samples: Samples, system: System) -> Iterator[Drift]:
    calls = rtf.calls(samples, system)
    # Across a cluster's nodes, a slower one would look like heat.
    one_machine = len({samples.nodes.get(worker) for worker in calls["worker"].unique()}) == 1
    if len(calls) and (found := drift(calls, one_machine)):
        yield Drift(system=system.name, over=found[0], percent=found[1])


def drift(
    calls: pd.DataFrame, one_machine: bool = True
) -> tuple[Literal["run", "worker"], float] | None:
    """Where calls got slower and by what percentage, if that is both large and clear.

    Workers differ in speed with no drift at all. So the evidence is a rise within workers, or one
    from worker to worker with each as a single reading. A leak shows the first alone.
    """
    workers = pd.factorize(calls["worker"])[0]
    position = calls["at"].rank(pct=True).to_numpy()
    logs = np.log(np.maximum(calls["seconds"].to_numpy(), 1e-9))
    clips = pd.factorize(calls["clip"])[0]
    x, y, used = _like_with_like(calls, clips, position, logs)
    if not used < len(x) - 8:
        return None
    within_x, within_y = (_centred(values, workers) for values in (x, y))
    # Later passes have fewer clips, so taking out the workers brings back some of the clips' part.
    for _ in range(CENTRING_ROUNDS):
        again = _like_with_like(calls, clips, within_x, within_y)[:2]
        within_x, within_y = (_centred(values, workers) for values in again)
    between = _slope(_means(x, workers), _means(y, workers), workers.max() - 1)
    within_y = np.clip(within_y, *np.percentile(within_y, [2, 98]))  # one stall is no drift
    within = _slope(within_x, within_y, len(x) - used - workers.max() - 1)
    if not workers.max():
        rise, clear = within
    else:
        rise, clear = between[0], between[1] or (within[1] and between[0] > within[0] / 2)
    if clear and (one_machine or not workers.max()) and student.percent(rise) >= DRIFT_PERCENT:
        return "run", student.percent(rise)
    life = student.percent(within[0] / (workers.max() + 1))
    return ("worker", life) if within[1] and life >= DRIFT_PERCENT else None


def _like_with_like(
    calls: pd.DataFrame, clips: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Both less what the clip explains, and the degrees of freedom that this took.

    Each clip is compared with itself. With one call for each, which come in random order, it is
    compared with clips of its length.
    """
    distinct = int(clips.max()) + 1
    if len(x) >= 1.5 * distinct:
        return _centred(x, clips), _centred(y, clips), distinct
    length = np.vander(np.log(calls["audio_s"].to_numpy()), 3)
    x, y = (v - length @ np.linalg.lstsq(length, v)[0] for v in (x, y))
    return x, y, 3


def _slope(x: np.ndarray, y: np.ndarray, freedom: int) -> tuple[float, bool]:
    """The slope of y on x, and whether it is clearly above 0."""
    x, y = x - x.mean(), y - y.mean()
    if x.std() < 1e-6:
        return 0.0, False
    slope = float(x @ y / (x @ x))
    if freedom < 1:
        return slope, False
    error = np.sqrt(np.square(y - slope * x).sum() / freedom / (x @ x))
    return slope, bool(stdtr(freedom, -slope / max(error, 1e-9)) < DRIFT_P / 2)


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups, values) / np.bincount(groups)


def _centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - _means(values, groups)[groups]
