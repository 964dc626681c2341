"""Duration bands."""

from bisect import bisect_left
from collections.abc import Sequence

DEFAULT_EDGES = (3.0, 10.0, 30.0)

Band = tuple[float, float | None]


def band_of(duration_s: float, edges: Sequence[float]) -> int:
    """The index of the band that holds a duration. Upper edges are inclusive."""
    return bisect_left(edges, duration_s)


def bands(edges: Sequence[float]) -> list[Band]:
    """Every band as (low, high). The last has no upper edge."""
    return list(zip([0.0, *edges], [*edges, None], strict=True))


def band_label(band: Band) -> str:
    low, high = band
    return f">{low:g} s" if high is None else f"{low:g}-{high:g} s"
