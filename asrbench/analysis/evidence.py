"""What one configuration of a system did on each clip of one dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from asrbench.analysis.delays import Delays, delays
from asrbench.analysis.figures import failed_clips, units
from asrbench.analysis.passes import completed
from asrbench.analysis.turns import Outcome, outcome, played
from asrbench.results.coverage import is_cut, reweighted
from asrbench.results.records import Clock, Stream
from asrbench.results.samples import Samples
from asrbench.results.turn_records import Wait, turn_measure
from asrbench.suite.model import System

E = TypeVar("E", bound="Evidence")


@dataclass(frozen=True, eq=False)
class Evidence:
    """The samples behind a comparison. Everything in it follows the order of `clips`."""

    samples: Samples
    system: System
    #: Rows of `samples.clips`.
    clips: pd.DataFrame
    beam_size: int

    @cached_property
    def transcripts(self) -> pd.DataFrame:
        """The clips that it finished, indexed by their position in `clips`."""
        own = self._transcripts()
        rows = self._rows(own["clip"])
        return own.set_axis(rows)[rows >= 0].sort_index()

    @cached_property
    def finished(self) -> np.ndarray:
        return np.bincount(self.transcripts.index, minlength=len(self.clips)) > 0

    @cached_property
    def tried(self) -> np.ndarray:
        """All the clips, but for those that a time limit kept it from."""
        if not is_cut(self.samples.log):
            return np.ones(len(self.clips), bool)
        return self.finished | self.clips.index.isin(self._failed())

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """One for each of `clips`, by which those at these positions stand for the dataset."""
        if not (is_cut(self.samples.log) and self.takes_every_clip):
            return self.clips["weight"].to_numpy()
        return reweighted(self.clips, np.bincount(rows, minlength=len(self.clips)) > 0)

    def on(self, rows: np.ndarray) -> pd.DataFrame:
        """The transcripts at these ascending positions, all of which it finished."""
        whole = len(rows) == len(self.transcripts)
        own = self.transcripts if whole else self.transcripts.loc[rows]
        return own.assign(weight=self.weights(rows)[rows]) if is_cut(self.samples.log) else own

    def units(self, rows: np.ndarray, count: str, total: str) -> pd.DataFrame:
        """What a rate on these positions resamples. That of all is kept, for other comparisons."""
        if len(rows) < len(self.transcripts):
            return units(self.on(rows), count, total)
        if (count, total) not in self._units:
            self._units[count, total] = units(self.on(rows), count, total)
        return self._units[count, total]

    @cached_property
    def _units(self) -> dict[tuple[str, str], pd.DataFrame]:
        return {}

    @property
    def takes_every_clip(self) -> bool:
        return False

    def _failed(self) -> set[str]:
        raise NotImplementedError

    def _transcripts(self) -> pd.DataFrame:
        raise NotImplementedError

    def _rows(self, keys: pd.Series | Sequence[str]) -> np.ndarray:
        """These clips' positions in `clips`, or -1."""
        return self._row_of_place[self.samples.places(keys)]

    @cached_property
    def _row_of_place(self) -> np.ndarray:
        rows = np.full(len(self.samples.clips), -1)
        rows[self.samples.places(self.clips.index)] = np.arange(len(self.clips))
        return rows


@dataclass(frozen=True, eq=False)
class Offline(Evidence):
    """A system at one beam size, given whole files."""

    #: How many times as fast it is at the batch size in question as one clip at a time.
    batch_gain: float = 1.0

    @cached_property
    def seconds(self) -> np.ndarray:
        """A row for each clip and a column for each timed pass; NaN where there was no call.

        The slowdown of a later sitting is taken out, and later passes are `completed`.
        """
        calls = self.calls
        seconds = self.samples.sittings.paired_seconds(self.system.name, calls)
        calls = completed(calls.assign(seconds=seconds))
        rows, repeats = self._rows(calls["clip"]), calls["repeat"].to_numpy()
        table = np.full((len(self.clips), repeats.max(initial=-1) + 1), np.nan)
        table[rows, repeats] = calls["seconds"].to_numpy().clip(1e-9)
        return table / self.batch_gain

    @property
    def calls(self) -> pd.DataFrame:
        """Those of the timed passes, on `clips`."""
        wanted = self.samples.suite.measures(self.system)
        passes = wanted.rtf.repeats if wanted.rtf and self.is_own_beam else 0
        if not passes and wanted.beam and self.beam_size in wanted.beam.sizes:
            passes = wanted.beam.repeats
        calls = self.samples.calls_of(self.system.name, "offline", self.beam_size)
        return calls[(self._rows(calls["clip"]) >= 0) & (calls["repeat"].to_numpy() < passes)]

    @property
    def is_own_beam(self) -> bool:
        return self.beam_size == self.system.beam_size

    @property
    def takes_every_clip(self) -> bool:
        return True

    def _failed(self) -> set[str]:
        return failed_clips(self.samples, self.system, "offline", None, self.beam_size)

    def _transcripts(self) -> pd.DataFrame:
        return self.samples.transcripts_of(self.system.name, "offline", self.beam_size)


@dataclass(frozen=True, eq=False)
class Streamed(Evidence):
    """A system at one chunk size, on one clock."""

    chunk_ms: int
    clock: Clock

    def values(self, source: str) -> list[list[float]]:
        """Each clip's values of one of the lists in `Delays`, in milliseconds."""
        clock = "paced" if source in ("first_token", "endpoint") else self.clock
        found = self._delays[clock, source == "endpoint"]
        return [
            [1000 * value for value in getattr(found[row], source)] if row in found else []
            for row in range(len(self.clips))
        ]

    def streams(self, clock: Clock | None = None, silence: bool = False) -> dict[int, Stream]:
        """Each clip's first stream, by the clip's position in `clips`."""
        wanted = self.system.name, "streaming", self.chunk_ms, clock or self.clock, silence
        own = [
            s
            for s in self.samples.streams
            if (s.system, s.measure, s.chunk_ms, s.clock, bool(s.silence_s)) == wanted
        ]
        rows = self._rows([stream.clips[0] for stream in own]).tolist()
        return {row: stream for row, stream in zip(rows[::-1], own[::-1], strict=True) if row >= 0}

    @cached_property
    def _delays(self) -> dict[tuple[str, bool], dict[int, Delays]]:
        references = self.samples.references
        return {
            kind: {
                row: delays(stream, references[stream.clips[0]].words)
                for row, stream in self.streams(*kind).items()
            }
            for kind in {(self.clock, False), ("paced", False), ("paced", True)}
        }

    @property
    def takes_every_clip(self) -> bool:
        return self.clock == "replay"

    def _failed(self) -> set[str]:
        return failed_clips(self.samples, self.system, "streaming", self.chunk_ms)

    def _transcripts(self) -> pd.DataFrame:
        own = self.samples.transcripts_of(self.system.name, "streaming", self.beam_size)
        return own[(own["chunk_ms"] == self.chunk_ms) & (own["clock"] == self.clock)]


@dataclass(frozen=True, eq=False)
class Turned(Evidence):
    """A system behind one wait."""

    wait: Wait

    @cached_property
    def streams(self) -> dict[int, Stream]:
        """By the clip's position in `clips`."""
        own = played(self.samples, self.system.name, self.wait)
        rows = self._rows([stream.clips[0] for stream in own]).tolist()
        return {row: stream for row, stream in zip(rows, own, strict=True) if row >= 0}

    @cached_property
    def outcomes(self) -> dict[int, Outcome]:
        return {row: own for row, stream in self.streams.items() if (own := outcome(stream))}

    def final_ms(self) -> list[list[float]]:
        own = self.outcomes
        return [[1000 * own[n].final_s] if n in own else [] for n in range(len(self.clips))]

    def _failed(self) -> set[str]:
        spec = self.samples.suite.measures(self.system).turns
        chunk_ms = spec.chunk_ms if spec else None
        return failed_clips(self.samples, self.system, turn_measure(self.wait), chunk_ms)

    def _transcripts(self) -> pd.DataFrame:
        measure = turn_measure(self.wait)
        return self.samples.transcripts_of(self.system.name, measure, self.beam_size)


def comparable(entrants: Sequence[E]) -> dict[E, np.ndarray]:
    """The clips that each finished, of those that a time limit let them all try."""
    tried = np.all([own.tried for own in entrants if own.tried.any()], axis=0)
    return {own: own.finished & tried for own in entrants}


def by_dataset(samples: Samples) -> dict[str, pd.DataFrame]:
    groups = samples.clips.groupby("dataset", sort=False, observed=True)
    return {str(dataset): clips for dataset, clips in groups}
