"""How much of each dataset a configuration heard, and what each clip that it heard stands for.

Under a time limit, each has heard the start of one seeded order of a dataset's clips.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from asrbench.results.frames import CONFIGURATION
from asrbench.results.log import SampleLog
from asrbench.results.records import End, Start

if TYPE_CHECKING:
    from asrbench.results.samples import Samples


def is_cut(log: SampleLog) -> bool:
    """Whether a time limit has left work undone, or may yet."""
    if log.finished:
        return log.all(End)[-1].out_of_time
    return any(start.time_limit_s for start in log.all(Start))


def reweighted(clips: pd.DataFrame, heard: np.ndarray) -> np.ndarray:
    """A weight for each clip, by which those `heard` stand for all the audio of their band.

    A band of which none was heard joins the nearest.
    """
    weight, bands = clips["weight"].to_numpy().copy(), clips["band"].to_numpy()
    audio_s = weight * clips["duration_s"].to_numpy()
    for rows in clips.groupby("dataset", observed=True).indices.values():
        if len(present := np.unique(bands[rows][heard[rows]])):
            stratum = np.abs(bands[rows, None] - present).argmin(axis=1)
            whole, part = (np.bincount(stratum, audio_s[rows] * on) for on in (1, heard[rows]))
            weight[rows] *= (whole / part)[stratum]
    return weight


def unheard_share(clips: pd.DataFrame, keys: Iterable[str]) -> float:
    """Of these clips' audio, that in bands of which none of `keys` is."""
    audio_s = clips["weight"] * clips["duration_s"]
    heard = clips["band"].isin(clips["band"][clips.index.isin(list(keys))])
    return float(audio_s[~heard].sum() / audio_s.sum())


def weights(samples: "Samples", keys: Iterable[str]) -> np.ndarray:
    """The weight of each of these clips, if they are all that a configuration heard."""
    places = samples.places(keys)
    if not is_cut(samples.log):
        return samples.clips["weight"].to_numpy()[places]
    heard = np.bincount(places, minlength=len(samples.clips)) > 0
    return reweighted(samples.clips, heard)[places]


def by_configuration(samples: "Samples", transcripts: pd.DataFrame) -> np.ndarray:
    """The weight of each transcript. Only the measurements that take every clip have a sample."""
    found = transcripts["weight"].to_numpy().copy()
    if is_cut(samples.log):
        groups = transcripts.groupby(CONFIGURATION, dropna=False, observed=True).ngroup().to_numpy()
        sampling = (transcripts["measure"] == "offline") | (transcripts["clock"] == "replay")
        for group in np.unique(groups[sampling.to_numpy()]):
            rows = np.flatnonzero(groups == group)
            found[rows] = weights(samples, transcripts["clip"].iloc[rows])
    return found


def sampled(
    samples: "Samples", places: np.ndarray, offline: tuple[str, int] | None = None
) -> tuple[int, int] | None:
    """If these clips' datasets were heard in part: how many clips were, and of how many.

    `offline` is a system and beam size, whose files count as heard besides these.
    """
    drawn_from, cut = samples.log.run.drawn_from, is_cut(samples.log)
    if not (cut or drawn_from):
        return None
    heard = datasets = samples.clips["dataset"]
    if cut:
        files = samples.transcripts_of(offline[0], "offline", offline[1])["clip"] if offline else ()
        heard = datasets.iloc[np.union1d(places, samples.places(files))]
    counts, sizes = heard.value_counts(), datasets.value_counts()
    # A degraded copy's clips are its source's.
    names = {samples.entries[str(name)]: name for name in datasets.iloc[places].unique()}
    drawn = sum(int(counts[name]) for name in names.values())
    whole = sum(drawn_from.get(entry, int(sizes[name])) for entry, name in names.items())
    return (drawn, whole) if drawn < whole else None
