"""Samples as pandas tables, built a column at a time: a run may hold millions.

Names are categorical, and `clip` has every clip's key among its categories.
"""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter

import numpy as np
import pandas as pd
from msgspec.structs import astuple

from asrbench.results.records import Call, Sample, StageTimes, Stream

#: What makes one transcript of a clip different from another.
CONFIGURATION = ["system", "measure", "beam_size", "batch_size", "chunk_ms", "clock"]


def places(samples: Sequence[Sample], key: pd.CategoricalDtype) -> np.ndarray:
    """The position among the keys of each clip of each sample."""
    return pd.Categorical(_joined(samples, "clips"), dtype=key).codes


def calls(own: Sequence[Call], clips: np.ndarray, key: pd.CategoricalDtype) -> pd.DataFrame:
    """A row for each call, with its first clip. `clips` are the calls' `places`."""

    def column(name: str, dtype: type) -> pd.Series:
        return pd.Series(np.fromiter(map(attrgetter(name), own), dtype), dtype=dtype)

    sizes = np.fromiter(map(len, map(attrgetter("clips"), own)), int)
    starts = sizes.cumsum() - sizes
    frame = pd.DataFrame(
        {
            "system": column("system", object).astype("category"),
            "worker": column("worker", int),
            "measure": column("measure", object).astype("category"),
            "repeat": column("repeat", int),
            "beam_size": column("beam_size", int),
            "batch_size": sizes,
            "clip": pd.Categorical.from_codes(clips[starts], dtype=key),
            "at": column("at", float),
            "seconds": column("seconds", float),
            "audio_s": np.add.reduceat(_joined(own, "audio_s", float), starts),
        },
        copy=False,
    )
    frame["rtf"] = frame["seconds"] / frame["audio_s"]
    return frame


def stage_seconds(own: Sequence[Call]) -> pd.DataFrame:
    """A row for each call and a column for each stage; NaN where the call had no such stage."""
    stages, names = map(astuple, map(attrgetter("stages"), own)), StageTimes.__struct_fields__
    seconds = np.fromiter(chain.from_iterable(stages), float).reshape(-1, len(names))
    return pd.DataFrame(seconds, columns=names, copy=False)


def first_transcripts(
    own: Sequence[Call], table: pd.DataFrame, clips: np.ndarray, streams: Sequence[Stream]
) -> pd.DataFrame:
    """A row for each clip at each configuration. `table` and `clips` are those of the calls."""
    samples: list[Sample] = [*own, *streams]
    key = table["clip"].dtype
    assert isinstance(key, pd.CategoricalDtype)
    how = pd.concat([table[CONFIGURATION[:4]], _settings(streams)], ignore_index=True)
    how = how.astype(dict.fromkeys(["system", "measure", "clock"], "category"))
    configuration = how.groupby(CONFIGURATION, dropna=False, observed=True).ngroup().to_numpy()
    sizes = how["batch_size"].to_numpy()
    # These have an entry for each clip of each sample.
    owner, texts = np.repeat(np.arange(len(samples)), sizes), _joined(samples, "texts")
    clips = np.concatenate([clips, places(streams, key)])
    codes = pd.factorize(configuration[owner] * len(key.categories) + clips)[0]
    first = np.unique(codes, return_index=True)[1]
    within = first - (sizes.cumsum() - sizes)[owner[first]]
    words = zip((samples[n].words for n in owner[first].tolist()), within.tolist(), strict=True)
    frame = how.iloc[owner[first]].reset_index(drop=True).astype({"chunk_ms": "Int64"})
    frame["clip"] = pd.Categorical.from_codes(clips[first], dtype=key)
    frame["text"] = pd.Series(texts[first], dtype=object)
    frame["word_times"] = pd.Series([times and times[n] for times, n in words], dtype=object)
    frame["varies"] = np.bincount(codes, texts != texts[first][codes], len(first)) > 0
    return frame


def _joined(samples: Sequence[Sample], name: str, dtype: type = object) -> np.ndarray:
    """A list that each sample has, with an entry for each of its clips, over all of them."""
    return np.fromiter(chain.from_iterable(map(attrgetter(name), samples)), dtype)


def _settings(streams: Sequence[Stream]) -> pd.DataFrame:
    rows = [(s.system, s.measure, s.beam_size, 1, s.chunk_ms, s.clock) for s in streams]
    frame = pd.DataFrame(rows, columns=CONFIGURATION, dtype=object)
    return frame.astype({"beam_size": int, "batch_size": int, "chunk_ms": float})
