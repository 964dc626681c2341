"""The order in which clips are heard when there may not be time for all."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from asrbench.data.bands import band_of
from asrbench.runner.job import Job
from asrbench.runner.tasks import shuffle_key


class Stratum(NamedTuple):
    dataset: str
    band: int


def strata(job: Job, keys: Iterable[str], draw: str) -> dict[Stratum, list[str]]:
    """These clips by dataset and band, each in a seeded order that is this `draw`'s own.

    Degraded copies come in the order of their sources.
    """
    found, edges, seed = defaultdict(list), job.suite.band_edges, job.suite.seed
    for key in keys:
        clip = job.clips[key]
        place = shuffle_key(seed, draw, *(clip.copy_of or (clip.dataset, clip.id)))
        found[Stratum(clip.dataset, band_of(clip.duration_s, edges))].append((place, key))
    return {stratum: [key for _, key in sorted(own)] for stratum, own in found.items()}


class Place(NamedTuple):
    #: About how many of its dataset's clips come before it.
    rank: float
    band: int
    dataset: str


def places(job: Job, keys: Iterable[str], draw: str) -> dict[str, Place]:
    """Sort keys under which every start of the order is a stratified sample of each dataset.

    Each band gives one clip, shortest band first, and then clips in proportion to its audio.
    """

    def audio_s(own: Sequence[str]) -> float:
        return sum(job.clips[key].duration_s * job.clips[key].weight for key in own)

    drawn = strata(job, keys, draw)
    whole_s: dict[str, float] = defaultdict(float)
    for stratum, own in drawn.items():
        whole_s[stratum.dataset] += audio_s(own)
    found: dict[str, Place] = {}
    for (dataset, band), own in drawn.items():
        step = whole_s[dataset] / audio_s(own)
        found |= {key: Place(n * step, band, dataset) for n, key in enumerate(own)}
    return found
