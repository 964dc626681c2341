"""Seeded samples of clips that cover a dataset before they repeat one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from heapq import nsmallest

from asrbench.data.clip import Clip
from asrbench.runner.tasks import shuffle_key


class Deck:
    def __init__(self, clips: Mapping[str, Clip], seed: int) -> None:
        self._clips = clips
        self._rank = {key: shuffle_key(seed, key) for key in clips}
        self._dealt: Counter[str] = Counter()

    def deal(self, keys: Iterable[str], most: int, audio_s: float = float("inf")) -> list[str]:
        """The least used of these clips: up to `most`, or as many as it takes to fill `audio_s`."""
        hand: list[str] = []
        for key in nsmallest(most, keys, key=lambda key: (self._dealt[key], self._rank[key])):
            hand.append(key)
            audio_s -= self._clips[key].duration_s
            if audio_s <= 0:
                break
        self._dealt.update(hand)
        return hand

    def heard(self, keys: Iterable[str]) -> int:
        return sum(key in self._dealt for key in keys)
