"""Searching for the most streams that meet the budget.

Short trials find about where the limit is. Levels played in full then decide it, so a trial that
misleads costs only time.
"""

from collections.abc import Callable

#: Where the search stops unless the suite says, for a local engine and for a server.
MOST_LOCAL, MOST_REMOTE = 1024, 64
FIRST_TRIAL = 4
#: At most this many levels are played in full.
MOST_PLAYED = 8
#: The longest stride, in rungs, which about doubles the load.
LONGEST_STRIDE = 16

#: Whether a number of streams holds. None ends the search.
Holds = Callable[[int], bool | None]


def ladder(most: int) -> list[int]:
    """The levels that may be played: every number up to 40, and then at most 5% apart."""
    rungs = [1]
    while rungs[-1] < most:
        rungs.append(min(rungs[-1] + max(rungs[-1] // 20, 1), most))
    return rungs


def search(rungs: list[int], seems_to_hold: Holds, holds: Holds) -> None:
    guess = _highest(rungs, seems_to_hold, FIRST_TRIAL - 1, FIRST_TRIAL, len(rungs))
    if guess is not None:
        _highest(rungs, holds, guess, 1, MOST_PLAYED)


def _highest(rungs: list[int], holds: Holds, place: int, stride: int, tries: int) -> int | None:
    """The place of the highest rung that holds, or -1: by growing strides, then by bisection."""
    low, high = -1, len(rungs)
    for _ in range(tries):
        place = min(max(place, low + 1), high - 1)
        if (held := holds(rungs[place])) is None:
            return None
        low, high = (place, high) if held else (low, place)
        if high - low == 1:
            break
        if low >= 0 and high < len(rungs):
            place = (low + high) // 2
        else:
            place += stride if held else -stride
            stride = min(2 * stride, LONGEST_STRIDE)
    return low
