"""The order in which the gate hears clips, and what it may have missed so far."""

import math
from collections import Counter
from collections.abc import Mapping
from heapq import nsmallest
from itertools import islice

from asrbench.runner.tasks import shuffle_key

#: The chance of having heard none of some clips that are together as large as the blind spot.
#: With what a pass allows for the clips that were heard, false passes stay under 5%.
MISS_RATE = 0.04


class Order:
    """Clips in a seeded random order, in which a larger one tends to come earlier.

    Each clip's rank is an exponential wait at the rate of its size. So some clips of total size S
    all rank above r with the chance exp(-S r), however the size is spread among them.
    """

    def __init__(self, sizes: Mapping[str, float], seed: int, heard: Counter[str]) -> None:
        """`heard` counts each clip's hearings. It is shared with other orders, and grows."""
        self.sizes, self.total, self._heard = sizes, sum(sizes.values()), heard
        self._rank = {key: _wait(seed, key) / max(size, 1e-9) for key, size in sizes.items()}
        self._keys = sorted(sizes, key=self._rank.__getitem__)
        self._reached = 0

    @property
    def sample(self) -> list[str]:
        """The clips before the first unheard one, which are a random sample."""
        return self._keys[: self._advance()]

    @property
    def unheard(self) -> list[str]:
        return [key for key in self._keys[self._advance() :] if not self._heard[key]]

    def chance(self, key: str) -> float:
        """The chance that this clip had of being in the sample."""
        return -math.expm1(-max(self.sizes[key], 1e-9) * self._cutoff())

    @property
    def blind_spot(self) -> float:
        """The largest share of the total size that may be different, and not have shown it."""
        unheard = sum(self.sizes[key] for key in self.unheard)
        return min(-math.log(MISS_RATE) / self._cutoff(), unheard) / max(self.total, 1e-9)

    def to_hear(self, blind_spot: float) -> list[str]:
        """The clips that are still to be heard for the blind spot to be this small."""
        if self.blind_spot <= blind_spot:
            return []
        cutoff = -math.log(MISS_RATE) / max(blind_spot * self.total, 1e-9)
        return [key for key in self.unheard if self._rank[key] < cutoff]

    def least_heard(self, most: int) -> list[str]:
        rest = islice(self._keys, self._advance(), None)
        new = [*islice((key for key in rest if not self._heard[key]), most)]
        return new if len(new) == most else nsmallest(most, self._keys, self._heard.__getitem__)

    def _cutoff(self) -> float:
        reached = self._advance()
        return self._rank[self._keys[reached]] if reached < len(self._keys) else math.inf

    def _advance(self) -> int:
        while self._reached < len(self._keys) and self._heard[self._keys[self._reached]]:
            self._reached += 1
        return self._reached


def _wait(seed: int, key: str) -> float:
    return -math.log((int.from_bytes(shuffle_key(seed, key)) + 1) / (2**64 + 2**12))
