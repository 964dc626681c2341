"""A sample log as tables. Every figure is computed from these."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from asrbench.data.bands import band_of, bands
from asrbench.results.log import SampleLog
from asrbench.results.records import Call, Engine, Loaded, Reference, Settings, Stream
from asrbench.scoring.choice import normalizers
from asrbench.scoring.errors import COLUMNS, count_errors
from asrbench.scoring.normalize import normalize
from asrbench.suite.model import Suite

#: What makes one transcript of a clip different from another.
CONFIGURATION = ["system", "measure", "beam_size", "batch_size", "chunk_ms", "clock"]


class Samples:
    def __init__(self, log: SampleLog, normalizer: str | None = None) -> None:
        self.log = log
        self.suite = Suite.model_validate(log.run.suite)
        self.normalizer = normalizer or self.suite.normalizer
        self.band_edges = self.suite.band_edges
        self.bands = bands(self.band_edges)
        self.references = {reference.key: reference for reference in log.all(Reference)}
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
                "speaker": [r.columns.get("speaker") for r in references],
            },
            index=pd.Index(list(self.references), dtype=object),
            dtype=object,
        ).astype({"duration_s": float, "band": int})
        clips["ref"] = self._normalized([r.text for r in references], clips)
        return clips

    @cached_property
    def calls(self) -> pd.DataFrame:
        """A row for each timed call. `clip`, `dataset` and `band` are those of its first clip.

        The index is the call's place in `timed_calls`.
        """
        calls = self.timed_calls
        frame = pd.DataFrame(
            {
                "system": pd.Series([c.system for c in calls], dtype=object),
                "worker": np.array([c.worker for c in calls], dtype=int),
                "measure": pd.Series([c.measure for c in calls], dtype=object),
                "repeat": np.array([c.repeat for c in calls], dtype=int),
                "beam_size": np.array([c.beam_size for c in calls], dtype=int),
                "batch_size": np.array([len(c.clips) for c in calls], dtype=int),
                "clip": pd.Series([c.clips[0] for c in calls], dtype=object),
                "at": np.array([c.at for c in calls], dtype=float),
                "seconds": np.array([c.seconds for c in calls], dtype=float),
                "audio_s": np.array([sum(c.audio_s) for c in calls], dtype=float),
            }
        )
        if self.untimed:
            frame = frame[~frame["worker"].isin(self.untimed)].copy()
        frame["rtf"] = frame["seconds"] / frame["audio_s"]
        return frame.join(self.clips[["dataset", "band"]], on="clip")

    @cached_property
    def transcripts(self) -> pd.DataFrame:
        """A row for each clip's first transcript at each configuration, with its error counts.

        `ref` and `hyp` are normalised. Without a reference, `ref` is null and the counts are 0.
        `varies` says that a repeat gave other text, and `word_times` are the adapter's.
        """
        found: dict[tuple, list[Any]] = {}
        whole = [s for s in self.streams if not s.stopped and not s.silence_s]
        samples: list[Call | Stream] = [*self.timed_calls, *whole]
        for sample in samples:
            live = (sample.chunk_ms, sample.clock) if isinstance(sample, Stream) else (None, None)
            how = (sample.system, sample.measure, sample.beam_size, len(sample.clips), *live)
            for index, (clip, text) in enumerate(zip(sample.clips, sample.texts, strict=True)):
                if (known := found.get(key := (*how, clip))) is None:
                    found[key] = [text, sample.words and sample.words[index], False]
                elif known[0] != text:
                    known[2] = True
        frame = pd.DataFrame(
            [(*key, *value) for key, value in found.items()],
            columns=[*CONFIGURATION, "clip", "text", "word_times", "varies"],
            dtype=object,
        ).astype({"beam_size": int, "batch_size": int, "chunk_ms": "Int64", "varies": bool})
        frame = frame.join(self.clips, on="clip")
        frame["hyp"] = self._normalized(frame["text"].tolist(), frame)
        scored = frame[frame["ref"].notna()]
        counts = count_errors(scored["ref"].tolist(), scored["hyp"].tolist()).set_axis(scored.index)
        frame[COLUMNS] = counts.reindex(frame.index, fill_value=0)
        return frame

    def calls_of(self, system: str, measure: str, beam_size: int) -> pd.DataFrame:
        return self.calls.iloc[self._call_groups.get((system, measure, beam_size), [])]

    def transcripts_of(self, system: str, measure: str, beam_size: int) -> pd.DataFrame:
        return self.transcripts.iloc[self._transcript_groups.get((system, measure, beam_size), [])]

    @cached_property
    def _call_groups(self) -> dict[Any, Any]:
        return self.calls.groupby(CONFIGURATION[:3]).indices

    @cached_property
    def _transcript_groups(self) -> dict[Any, Any]:
        return self.transcripts.groupby(CONFIGURATION[:3]).indices

    def _normalized(self, texts: list[str | None], clips: pd.DataFrame) -> pd.Series:
        parts = defaultdict(list)
        places = zip(clips["dataset"].tolist(), clips["language"].tolist(), strict=True)
        for index, part in enumerate(places):
            if texts[index] is not None:
                parts[part].append(index)
        result = np.full(len(texts), None, dtype=object)
        for part, rows in parts.items():
            raw = [texts[row] or "" for row in rows]
            result[rows] = normalize(raw, self.normalizers[part], language=part[1])
        return pd.Series(result, clips.index, dtype=object)
