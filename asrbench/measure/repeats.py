"""Which clips the passes after the first take: enough to tell how far workers differ in speed."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from asrbench.analysis.passes import trimmed
from asrbench.results.log import SampleLog
from asrbench.results.records import Call
from asrbench.runner.job import Job
from asrbench.runner.order import strata
from asrbench.suite.model import System

#: A later pass takes at least this many clips of each band.
FEWEST = 12
#: It takes enough that an interval is at most this many times as wide as from whole passes,
WIDER = 1.15
#: if fresh workers differ by at least this standard deviation.
WORKER_NOISE = 0.015
#: The standard deviation of a clip's time, for estimates that are made before it is known.
USUAL_NOISE = 0.06
#: Trimming, and having few clips, make the noise that is measured about this much too low.
UNDERSTATED = 1.25


def needed(clips: int, noise: float, worker_noise: float = WORKER_NOISE) -> int:
    """Of a band's clips. A pass's variance is worker_noise² + noise² / (the clips that it has)."""
    allowed = WIDER**2 * (worker_noise**2 + noise**2 / clips) - worker_noise**2
    return min(max(math.ceil(noise**2 / allowed), FEWEST), clips)


def chosen(job: Job, system: System, keys: Collection[str], noise: float) -> set[str]:
    """A seeded few of each band, and the longest, at which memory peaks. More noise only adds."""
    spec = job.suite.measures(system).rtf
    # A target of precision is met by workers that agree about this closely.
    worker_noise = min(WORKER_NOISE, spec.target / 250) if spec and spec.target else WORKER_NOISE
    found = {job.longest(keys)} if keys else set()
    for own in strata(job, keys, "repeat").values():
        found.update(own[: needed(len(own), noise, worker_noise)])
    return found


def measured_noise(log: SampleLog, job: Job, system: System, keys: Collection[str]) -> float:
    """How much a clip's time varies, from the first two passes over the fewest of these clips."""
    fewest, wanted = chosen(job, system, keys, 0), (system.name, "offline", "timed")
    seconds: dict[str, dict[int, float]] = defaultdict(dict)
    for call in log.all(Call):
        own = (call.system, call.measure, call.role) == wanted and call.clips[0] in fewest
        if own and call.beam_size == system.beam_size:
            seconds[call.clips[0]][call.repeat] = max(call.seconds, 1e-9)
    ratios = {key: math.log(s[1] / s[0]) for key, s in seconds.items() if 0 in s and 1 in s}
    return noise_of([ratios[key] for key in own] for own in strata(job, ratios, "repeat").values())


def noise_of(bands: Iterable[Sequence[float]]) -> float:
    """From each band's log ratios between two passes."""
    groups = [trimmed(np.array(own)) for own in bands if len(own) > 1]
    freedom = sum(len(own) - 1 for own in groups)
    variance = sum(len(own) * own.var() for own in groups) / max(freedom, 1) / 2
    return UNDERSTATED * math.sqrt(variance)
