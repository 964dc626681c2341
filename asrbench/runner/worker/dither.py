"""Making audio new to an engine that remembers it, by a change that nobody can hear."""

import math

import numpy as np

from asrbench.adapters.base import Adapter, Audio

STEP = np.float32(2**-15)
#: Each second of a clip, or each chunk of a stream, is changed in this many places.
PLACES = 2
#: The samples at its start that are left alone.
HEAD = 16
#: For a remote adapter a place is this many samples in a row, which its resampling cannot erase.
REMOTE_WIDTH = 4


def dithered(
    audio: Audio, adapter: Adapter, chunk_ms: int | None = None, seed: int | None = None
) -> Audio:
    """A copy in which a few samples have moved by one 16-bit step. Digital silence stays silent.

    `audio` is at the adapter's rate. Without a seed, no two copies are alike. Seed 0 changes
    nothing, and copies nothing.
    """
    if seed == 0:
        return audio
    changed, rng = audio.copy(), np.random.default_rng(seed)
    size = (chunk_ms or 1000) * adapter.sample_rate / 1000
    width = REMOTE_WIDTH if adapter.remote else 1
    for index in range(math.ceil(len(audio) / size)):
        window = changed[round(index * size) + HEAD : round((index + 1) * size)]
        sounding = np.flatnonzero(window[::width]) * width
        for start in set(rng.choice(sounding, PLACES)) if len(sounding) else ():
            # Towards zero, so that nothing clips, but never into silence.
            away = abs(window[start]) < 2 * STEP
            window[start : start + width] += np.copysign(STEP, window[start]) * (1 if away else -1)
    return changed
