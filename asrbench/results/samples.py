"""A sample log as tables. Every figure is computed from these."""

from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from sys import intern
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from asrbench.align.automatic import MARK
from asrbench.data.bands import band_of, bands
from asrbench.results import coverage, frames
from asrbench.results.frames import CONFIGURATION
from asrbench.results.log import SampleLog
from asrbench.results.normalized import stored
from asrbench.results.records import Call, Engine, Loaded, Reference, Settings, Stream
from asrbench.results.sittings import Sittings
from asrbench.results.turn_records import Aligned
from asrbench.scoring.choice import asked
from asrbench.scoring.scorer import Scorer
from asrbench.suite.model import Suite, System

#: A clip's columns with few values, which are categorical.
LABELS = ["dataset", "language", "speaker", "leading_metric", "source"]


class Samples:
    def __init__(self, log: SampleLog, chosen: str | None = None) -> None:
        self.log = log
        self.suite = Suite.model_validate(log.run.suite)
        self.normalizer = chosen or self.suite.normalizer
        self.band_edges = self.suite.band_edges
        self.bands = bands(self.band_edges)
        self.references = {intern(reference.key): reference for reference in log.all(Reference)}
        for aligned in (own for own in log.all(Aligned) if own.words):
            own = self.references[aligned.key]
            self.references[own.key] = replace(own, words=aligned.words, columns=own.columns | MARK)
        self.scorer = Scorer(
            self.references,
            asked(self.suite, chosen),
            log.run.keywords,
            auto_version=log.run.auto_version,
            normalized=stored(log),
        )
        self.normalizers = self.scorer.normalizers
        self.engines = {engine.system: engine for engine in log.all(Engine)}
        self.sittings = Sittings(log, self.suite, self.engines)
        self.settings = {(s.system, s.beam_size, s.chunk_ms): s.values for s in log.all(Settings)}
        #: The workers, on a cluster, whose transcripts count and whose times do not.
        self.untimed = {loaded.worker: loaded for loaded in log.all(Loaded) if loaded.untimed_on}
        self.nodes = {loaded.worker: loaded.node for loaded in log.all(Loaded) if loaded.node}
        self.timed_calls = [call for call in log.all(Call) if call.role == "timed"]
        self.streams = [stream for stream in log.all(Stream) if stream.role == "timed"]

    @cached_property
    def clips(self) -> pd.DataFrame:
        """By key: dataset, duration_s, band (an index), language, weight, speaker and `ref`;
        its dataset's `leading_metric`; and for a degraded copy, the key of its `source`.
        """
        references = self.references.values()
        clips = pd.DataFrame(
            {
                "dataset": [r.dataset for r in references],
                "duration_s": [r.duration_s for r in references],
                "band": [band_of(r.duration_s, self.band_edges) for r in references],
                "language": [r.language for r in references],
                "weight": [r.weight for r in references],
                "speaker": [r.columns.get("speaker") or None for r in references],
                "leading_metric": [self.scorer.leading[r.dataset] for r in references],
                "source": [r.copy_of and "/".join(r.copy_of) for r in references],
            },
            index=pd.Index(list(self.references), dtype=object),
            dtype=object,
        ).astype(
            {"duration_s": float, "weight": float, "band": int} | dict.fromkeys(LABELS, "category")
        )
        refs = self.scorer.refs(list(self.references))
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

    def stage_s(self, calls: pd.DataFrame) -> pd.DataFrame:
        """Each stage's seconds in each of these rows of `calls`."""
        return frames.stage_seconds([self.timed_calls[n] for n in calls.index.tolist()])

    @cached_property
    def retried(self) -> list[Call]:
        return list(filter(attrgetter("retries"), self.timed_calls))

    @cached_property
    def transcripts(self) -> pd.DataFrame:
        """A row for each clip's first transcript at each configuration, with its error counts.

        It has its clip's columns and those of `Scorer.count`. `varies` says that a repeat gave
        other text, and `word_times` are the adapter's.
        """
        streams = [s for s in self.streams if not s.stopped and (s.utterance or not s.silence_s)]
        frame = frames.first_transcripts(self.timed_calls, self._all_calls, self._places, streams)
        frame = self._with_clips(frame, self.clips.columns.drop("ref"))
        frame["weight"] = coverage.by_configuration(self, frame)
        return pd.concat([frame, self.scorer.count(frame["clip"], frame["text"])], axis=1)

    def datasets_of(self, system: System) -> list[str]:
        """The datasets that a system is given, each followed by its degraded copies."""
        entries = self.suite.dataset_names(system)
        return [name for name, entry in self.entries.items() if entry in entries]

    @cached_property
    def entries(self) -> dict[str, str]:
        """For each dataset, the suite's dataset that it is, or is a degraded copy of."""
        return {reference.dataset: reference.entry for reference in self.references.values()}

    @cached_property
    def machine_aligned(self) -> set[str]:
        """The datasets in which a machine made some of the word times."""
        return {r.dataset for r in self.references.values() if MARK.items() <= r.columns.items()}

    def places(self, keys: Iterable[str]) -> np.ndarray:
        """These clips' positions in `clips`."""
        listed = keys if isinstance(keys, np.ndarray | pd.Series | pd.Index) else list(keys)
        return pd.Categorical(listed, dtype=self._key).codes

    @cached_property
    def _key(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.clips.index)

    def _with_clips(self, frame: pd.DataFrame, columns: Any) -> pd.DataFrame:
        facts = self.clips[columns].iloc[frame["clip"].cat.codes.to_numpy()]
        return pd.concat([frame, facts.set_axis(frame.index)], axis=1)

    @cached_property
    def _places(self) -> np.ndarray:
        return frames.places(self.timed_calls, self._key)

    @cached_property
    def _all_calls(self) -> pd.DataFrame:
        frame = frames.calls(self.timed_calls, self._places, self._key)
        return self._with_clips(frame, ["dataset", "band"])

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
