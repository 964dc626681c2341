"""Which of a manifest's rows a dataset keeps."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from heapq import nsmallest
from itertools import pairwise
from math import fsum

from asrbench.data.bands import band_of
from asrbench.data.reading import Reading, Row

#: However rare a band is, it gets this many clips for its speed, from at most half of a `limit`.
FEWEST_PER_BAND = 3


def seeded(seed: int, clip_id: str) -> int:
    """A random number that depends on the seed and the clip, and not on the order of rows."""
    key = f"{seed}:{clip_id}".encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(key, digest_size=6).digest())


def matching(rows: list[Row], reading: Reading) -> list[Row]:
    """The rows that pass `include` and `where`."""
    spec = reading.spec
    if rows and spec.include is not None:
        example = rows[0].id
        rows = [row for row in rows if fnmatchcase(row.id, spec.include)]
        if not rows:
            reading.complain(
                f"dataset {spec.name}: include {spec.include!r} matches no id. One is {example!r}"
            )
    for column, wanted in spec.where.items():
        values = [wanted] if isinstance(wanted, str) else wanted
        present = {row.columns[column] for row in rows if column in row.columns}
        if rows and (absent := [value for value in values if value not in present]):
            has = f"It has: {', '.join(sorted(present)[:10])}" if present else "No such column"
            reading.complain(f"dataset {spec.name}: no clip has {column} {absent[0]!r}. {has}")
        rows = [row for row in rows if row.columns.get(column) in values]
    return rows


def sample(rows: list[Row], limit: int | None, edges: Sequence[float], seed: int) -> list[Row]:
    """A sample of `limit` rows, stratified by duration band, in the manifest's order.

    A row's `weight` is its stratum's audio over the audio drawn from that stratum.
    """
    if limit is None or limit >= len(rows):
        return rows
    strata = _strata(rows, edges, limit)
    chosen = set()
    for stratum, count in zip(strata, _allocation(strata, limit), strict=True):
        drawn = nsmallest(count, stratum, key=lambda row: seeded(seed, row.id))
        weight = _audio_s(stratum) / _audio_s(drawn)
        for row in drawn:
            row.weight = weight
            chosen.add(row.id)
    return [row for row in rows if row.id in chosen]


def _audio_s(rows: list[Row]) -> float:
    return fsum(row.duration_s for row in rows)


def _strata(rows: list[Row], edges: Sequence[float], most: int) -> list[list[Row]]:
    """The rows of each band. Neighbours are joined until there is a clip to draw for each."""
    bands = defaultdict(list)
    for row in rows:
        bands[band_of(row.duration_s, edges)].append(row)
    strata = [bands[band] for band in sorted(bands)]
    while len(strata) > most:
        pairs = [first + second for first, second in pairwise(strata)]
        least = min(range(len(pairs)), key=lambda index: _audio_s(pairs[index]))
        strata[least : least + 2] = [pairs[least]]
    return strata


def _allocation(strata: list[list[Row]], limit: int) -> list[int]:
    """How many rows to draw from each stratum: a few each, then in proportion to audio."""
    few = max(1, min(FEWEST_PER_BAND, limit // (2 * len(strata))))
    counts = [min(few, len(stratum)) for stratum in strata]
    audio_s = [_audio_s(stratum) for stratum in strata]
    for _ in range(limit - sum(counts)):
        unspent = (index for index, stratum in enumerate(strata) if counts[index] < len(stratum))
        counts[max(unspent, key=lambda index: audio_s[index] / (counts[index] + 0.5))] += 1
    return counts
