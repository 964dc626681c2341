"""A long recording as stretches, which give it an interval and show where its errors are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from asrbench.scoring.errors import COLUMNS, COUNTED, Error
from asrbench.scoring.intervals import MIN_CLIPS

#: Errors come in runs, so stretches must be long to be nearly independent.
LEAST_WORDS, MOST_STRETCHES = 50, 40
LONG = MIN_CLIPS * LEAST_WORDS
FIELDS = ["start", *COLUMNS]


def count(ref: str) -> int:
    """How many stretches a normalised reference has, or 0 if it is not long."""
    found = min((ref.count(" ") + 1) // LEAST_WORDS, MOST_STRETCHES)
    return found if found >= MIN_CLIPS else 0


def cut(
    count: int, words: int, errors: Sequence[Error], chars: int, char_errors: Sequence[Error]
) -> np.ndarray | None:
    """A row of `FIELDS` for each of `count` equal parts of a reference, if there are any."""
    if not count:
        return None
    columns = [np.arange(count) * words // count]
    for size, wrong in (words, errors), (chars, char_errors):
        edges = np.arange(count + 1) * size // count
        columns += [np.histogram([at for at, _, _ in wrong], edges)[0], np.diff(edges)]
    return np.column_stack(columns)


def by_stretch(transcripts: pd.DataFrame) -> pd.DataFrame:
    """The rows to resample: the clips, or where they are too few, the stretches of long ones.

    A stretch has its own `FIELDS`, its number in `stretch`, and its clip's other columns.
    """
    if len(transcripts) >= MIN_CLIPS or transcripts["stretches"].isna().all():
        return transcripts
    whole = transcripts.assign(start=0)[FIELDS].to_numpy()
    parts = [
        whole[[n]] if own is None else own
        for n, own in enumerate(transcripts["stretches"].tolist())
    ]
    rows = transcripts.iloc[np.repeat(np.arange(len(parts)), list(map(len, parts)))]
    counts = dict(zip(FIELDS, np.concatenate(parts).T, strict=True))
    return rows.assign(stretch=np.concatenate([np.arange(len(own)) for own in parts]), **counts)


def worst(transcripts: pd.DataFrame, metric: str, most: int = 4) -> pd.DataFrame:
    """The long clips with the most errors."""
    return transcripts[transcripts["stretches"].notna()].nlargest(most, COUNTED[metric][0])


def rates(stretches: np.ndarray, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """The edges of a clip's stretches, in words or characters, and the error rate of each."""
    errors, sizes = (stretches[:, FIELDS.index(name)] for name in COUNTED[metric])
    return np.append(0, sizes.cumsum()), 100 * errors / np.maximum(sizes, 1)
