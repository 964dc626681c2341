"""Which of a manifest's rows a dataset keeps."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import chain, islice, zip_longest

from asrbench.data.bands import band_of
from asrbench.data.reading import Reading, Row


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
    """`limit` rows, drawn from each duration band in turn, in the manifest's order."""
    if limit is None or limit >= len(rows):
        return rows
    bands = defaultdict(list)
    for row in sorted(rows, key=lambda row: seeded(seed, row.id)):
        bands[band_of(row.duration_s, edges)].append(row)
    turns = chain.from_iterable(zip_longest(*(bands[band] for band in sorted(bands))))
    chosen = {row.id for row in islice(filter(None, turns), limit)}
    return [row for row in rows if row.id in chosen]
