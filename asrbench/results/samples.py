"""A sample log as tables. Every figure is computed from these."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from sys import intern
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import astuple

from asrbench.data.bands import band_of, bands
from asrbench.results.log import SampleLog
from asrbench.results.records import (
    Call,
    Engine,
    Loaded,
    Reference,
    Sample,
    Settings,
    StageTimes,
    Stream,
)
from asrbench.scoring.choice import normalizers
from asrbench.scoring.errors import COLUMNS, count_errors
from asrbench.scoring.normalize import normalize, normalizer
from asrbench.suite.model import Suite

#: What makes one transcript of a clip different from another.
CONFIGURATION = ["system", "measure", "beam_size", "batch_size", "chunk_ms", "clock"]
#: A clip's columns with few values. They, and the tables' other names, are categorical for speed.
LABELS = ["dataset", "language", "speaker"]


class Samples:
    def __init__(self, log: SampleLog, chosen: str | None = None) -> None:
        self.log = log
        self.suite = Suite.model_validate(log.run.suite)
        self.normalizer = chosen or self.suite.normalizer
        self.band_edges = self.suite.band_edges
        self.bands = bands(self.band_edges)
        self.references = {intern(reference.key): reference for reference in log.all(Reference)}
        self.normalizers = normalizers(self.normalizer, self.references.values())
        self.engines = {engine.system: engine for engine in log.all(Engine)}
        self.settings = {(s.system, s.beam_size, s.chunk_ms): s.values for s in log.all(Settings)}
        #: The workers, on a cluster, whose transcripts count and whose times do not.
        self.untimed = {loaded.worker: loaded for loaded in log.all(Loaded) if loaded.untimed_on}
        self.nodes = {loaded.worker: loaded.node for loaded in log.all(Loaded) if loaded.node}
        self.timed_calls = [call for call in log.all(Call) if call.role == "timed"]
        self.streams = [stream for stream in log.all(Stream) if stream.role == "timed"]

    @cached_property
    def clips(self) -> pd.DataFrame:
        """Indexed by key: dataset, duration_s, band (an index), language, speaker and `ref`."""
        references = self.references.values()
        clips = pd.DataFrame(
            {
                "dataset": [r.dataset for r in references],
                "duration_s": [r.duration_s for r in references],
                "band": [band_of(r.duration_s, self.band_edges) for r in references],
                "language": [r.language for r in references],
                "speaker": [r.columns.get("speaker") or None for r in references],
            },
            index=pd.Index(list(self.references), dtype=object),
            dtype=object,
        ).astype({"duration_s": float, "band": int} | dict.fromkeys(LABELS, "category"))
        refs = np.array([r.text for r in references], dtype=object)
        parts: Any = clips.groupby(["dataset", "language"], observed=True).indices
        for part, rows in parts.items():
            rows = rows[pd.notna(refs[rows])]
            refs[rows] = normalize(refs[rows].tolist(), self.normalizers[part], part[1])
        return clips.assign(ref=pd.Series(refs, clips.index, dtype=object))

    @cached_property
    def calls(self) -> pd.DataFrame:
        """A row for each timed call. `clip`, `dataset` and `band` are those of its first clip.

        The index is the call's place in `timed_calls`.
        """
        frame = self._all_calls
        if self.untimed:
            frame = frame[~frame["worker"].isin(self.untimed)]
        return frame

    @cached_property
    def stage_s(self) -> pd.DataFrame:
        """Each stage's seconds in each of `timed_calls`; NaN where the call had no such stage."""
        stages = map(astuple, map(attrgetter("stages"), self.timed_calls))
        names = StageTimes.__struct_fields__
        seconds = np.fromiter(chain.from_iterable(stages), float).reshape(-1, len(names))
        return pd.DataFrame(seconds, columns=names, copy=False)

    @cached_property
    def retried(self) -> list[Call]:
        return list(filter(attrgetter("retries"), self.timed_calls))

    @cached_property
    def transcripts(self) -> pd.DataFrame:
        """A row for each clip's first transcript at each configuration, with its error counts.

        `ref` and `hyp` are normalised. Without a reference, `ref` is null and the counts are 0.
        `edits` are the word errors, `varies` says that a repeat gave other text, and `word_times`
        are the adapter's.
        """
        streams = [s for s in self.streams if not s.stopped and not s.silence_s]
        samples: list[Call | Stream] = [*self.timed_calls, *streams]
        how = pd.concat([self._all_calls[CONFIGURATION[:4]], _settings(streams)], ignore_index=True)
        how = how.astype(dict.fromkeys(["system", "measure", "clock"], "category"))
        # From here on there is an entry for each clip of each sample.
        sizes = how["batch_size"].to_numpy()
        owner = np.repeat(np.arange(len(samples)), sizes)
        places = np.concatenate([self._call_places, self.places(_joined(streams, "clips"))])
        texts = _joined(samples, "texts")
        configuration = how.groupby(CONFIGURATION, dropna=False, observed=True).ngroup().to_numpy()
        codes = pd.factorize(configuration[owner] * len(self.clips) + places)[0]
        first = np.unique(codes, return_index=True)[1]
        within = first - (sizes.cumsum() - sizes)[owner[first]]
        words = (samples[n].words for n in owner[first].tolist())
        frame = how.iloc[owner[first]].reset_index(drop=True).astype({"chunk_ms": "Int64"})
        frame["text"] = pd.Series(texts[first], dtype=object)
        frame["word_times"] = pd.Series(
            [own and own[n] for own, n in zip(words, within.tolist(), strict=True)], dtype=object
        )
        frame["varies"] = np.bincount(codes, texts != texts[first][codes], len(first)) > 0
        frame = self._with_clips(frame, places[first], self.clips.columns)
        return pd.concat([frame, self._scored(frame)], axis=1)

    def places(self, keys: Iterable[str]) -> np.ndarray:
        """These clips' positions in `clips`."""
        listed = keys if isinstance(keys, np.ndarray | pd.Series | pd.Index) else list(keys)
        return pd.Categorical(listed, dtype=self._key).codes

    @cached_property
    def _key(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.clips.index)

    def _with_clips(self, frame: pd.DataFrame, places: np.ndarray, columns: Any) -> pd.DataFrame:
        facts = self.clips[columns].iloc[places].set_axis(frame.index)
        clip = pd.Series(pd.Categorical.from_codes(places, dtype=self._key), name="clip")
        return pd.concat([frame, clip, facts], axis=1)

    @cached_property
    def _call_places(self) -> np.ndarray:
        return self.places(_joined(self.timed_calls, "clips"))

    @cached_property
    def _all_calls(self) -> pd.DataFrame:
        calls = self.timed_calls

        def column(name: str, dtype: type) -> pd.Series:
            return pd.Series(np.fromiter(map(attrgetter(name), calls), dtype), dtype=dtype)

        sizes = np.fromiter(map(len, map(attrgetter("clips"), calls)), int)
        starts = sizes.cumsum() - sizes
        frame = pd.DataFrame(
            {
                "system": column("system", object).astype("category"),
                "worker": column("worker", int),
                "measure": column("measure", object).astype("category"),
                "repeat": column("repeat", int),
                "beam_size": column("beam_size", int),
                "batch_size": sizes,
                "at": column("at", float),
                "seconds": column("seconds", float),
                "audio_s": np.add.reduceat(_joined(calls, "audio_s", float), starts),
            },
            copy=False,
        )
        frame["rtf"] = frame["seconds"] / frame["audio_s"]
        return self._with_clips(frame, self._call_places[starts], ["dataset", "band"])

    def calls_of(self, system: str, measure: str, beam_size: int) -> pd.DataFrame:
        return self.calls.iloc[self._call_groups.get((system, measure, beam_size), [])]

    def transcripts_of(self, system: str, measure: str, beam_size: int) -> pd.DataFrame:
        return self.transcripts.iloc[self._transcript_groups.get((system, measure, beam_size), [])]

    @cached_property
    def _call_groups(self) -> dict[Any, Any]:
        return self.calls.groupby(CONFIGURATION[:3], observed=True).indices

    @cached_property
    def _transcript_groups(self) -> dict[Any, Any]:
        return self.transcripts.groupby(CONFIGURATION[:3], observed=True).indices

    def _scored(self, transcripts: pd.DataFrame) -> pd.DataFrame:
        parts = [count_errors([], [])]
        for part, rows in transcripts.groupby(["dataset", "language"], observed=True):
            work = normalizer(self.normalizers[part], part[1])  # type: ignore[index,arg-type]
            counts = count_errors(rows["ref"].fillna("").tolist(), rows["text"].tolist(), work)
            parts.append(counts.set_axis(rows.index))
        scored = pd.concat(parts).sort_index()
        unknown = transcripts["ref"].isna()
        scored.loc[unknown, COLUMNS], scored.loc[unknown, "edits"] = 0, None
        return scored


def _joined(samples: Sequence[Sample], name: str, dtype: type = object) -> np.ndarray:
    """A list that each sample has, with an entry for each of its clips, over all of them."""
    return np.fromiter(chain.from_iterable(map(attrgetter(name), samples)), dtype)


def _settings(streams: list[Stream]) -> pd.DataFrame:
    rows = [(s.system, s.measure, s.beam_size, 1, s.chunk_ms, s.clock) for s in streams]
    frame = pd.DataFrame(rows, columns=CONFIGURATION, dtype=object)
    return frame.astype({"beam_size": int, "batch_size": int, "chunk_ms": float})
