"""What the rows of all measurements share: error rates, and reasons for what is missing."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from asrbench.data.bands import band_label
from asrbench.results.rows import NOT_APPLICABLE, Interval
from asrbench.results.samples import Samples
from asrbench.scoring.intervals import rate_interval
from asrbench.scoring.timing import alignment_delays
from asrbench.suite.model import System

Reasons = dict[str, str]

NO_FILES = f"{NOT_APPLICABLE}: the adapter only streams"


def scored(transcripts: pd.DataFrame, reasons: Reasons) -> dict[str, Any]:
    """The fields of `Scored`. The reason for a null goes into `reasons`."""
    fields: dict[str, Any] = {"clips": len(transcripts)}
    if transcripts["ref"].notna().any():
        errors, words = int(transcripts["errors"].sum()), int(transcripts["words"].sum())
        fields.update(errors=errors, words=words)
        if words:
            cer = 100 * transcripts["char_errors"].sum() / transcripts["chars"].sum()
            fields.update(wer=100 * errors / words, cer=cer)
        else:
            reasons["wer"] = "the references hold no words"
    elif len(transcripts):
        reasons["wer"] = "these clips have no reference transcripts"
    return fields


def error_interval(
    transcripts: pd.DataFrame, errors: str = "errors", total: str = "words"
) -> Interval | None:
    known = transcripts[transcripts["ref"].notna()]
    return rate_interval(known[errors], known[total], known["speaker"])


def unmeasured(samples: Samples, system: System, measure: str) -> str:
    """Why a row that should have samples has none."""
    for failure in samples.log.failures:
        if failure.system == system.name and failure.measure in (measure, "loading"):
            return f"not measured: {failure.message}"
    return "not measured" if samples.log.finished else "not measured: the run stopped first"


def no_offline(samples: Samples, system: System, measure: str) -> str:
    engine = samples.engines.get(system.name)
    if engine and not engine.abilities.offline:
        return NO_FILES
    return unmeasured(samples, system, measure)


def failed_clips(samples: Samples, system: System, measure: str, chunk_ms: int | None) -> set[str]:
    return {
        clip
        for failure in samples.log.failures
        if failure.is_loss
        and (failure.system, failure.measure, failure.chunk_ms) == (system.name, measure, chunk_ms)
        and failure.beam_size == system.beam_size
        for clip in failure.clips
    }


def alignment_delay(
    samples: Samples, transcripts: pd.DataFrame, reasons: Reasons
) -> tuple[float | None, int]:
    """The mean delay in milliseconds, and the number of words that it covers."""
    timed = transcripts[transcripts["word_times"].notna()]
    if name := samples.suite.alignment_reference:
        theirs = samples.transcripts_of(name, "offline", samples.suite.system(name).beam_size)
        reference = dict(zip(theirs["clip"], theirs["word_times"], strict=True))
    else:
        reference = {key: samples.references[key].words for key in timed["clip"]}
    delays = [
        delay
        for key, words in zip(timed["clip"], timed["word_times"], strict=True)
        for delay in alignment_delays(reference.get(key) or (), words)
    ]
    if delays:
        return 1000 * float(np.mean(delays)), len(delays)
    if len(timed) and any(reference.values()):
        reasons["alignment_delay_ms"] = "no word matches the reference"
    elif len(timed):
        source = f"{name} gave no offline" if name else "the dataset has no"
        reasons["alignment_delay_ms"] = f"{source} word times"
    elif len(transcripts):
        reasons["alignment_delay_ms"] = f"{NOT_APPLICABLE}: the adapter gives no word times"
    return None, 0


def slices(samples: Samples, clips: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    """Each slice of these clips, `all` first, as its label and its members' positions."""
    yield "all", np.arange(len(clips))
    places = samples.places(clips)
    for column in dict.fromkeys(["dataset", "band", *samples.suite.slices]):
        if column in ("dataset", "band", "language"):
            values = samples.clips[column].iloc[places]
        else:
            given = [samples.references[key].columns.get(column) or "(none)" for key in clips]
            values = pd.Series(given, dtype=object)
        groups = values.groupby(values, observed=True).indices
        for value, members in groups.items():
            label = band_label(samples.bands[int(str(value))]) if column == "band" else value
            yield f"{column}={label}", np.asarray(members)
