"""What the rows of all measurements share: error rates, and reasons for what is missing."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from asrbench.analysis.precision import precision_percent
from asrbench.data.bands import band_label
from asrbench.metrics import METRICS, Metric
from asrbench.results import stats
from asrbench.results.coverage import is_cut
from asrbench.results.rows import NOT_APPLICABLE, OUT_OF_TIME, Interval
from asrbench.results.samples import Samples
from asrbench.scoring.intervals import MIN_CLIPS, rate_interval
from asrbench.scoring.stretches import by_stretch
from asrbench.scoring.timing import alignment_delays
from asrbench.suite.model import System

Reasons = dict[str, str]

_BY_STRETCH = ("errors", "char_errors")

NO_FILES = f"{NOT_APPLICABLE}: the adapter only streams"


def scored(transcripts: pd.DataFrame, reasons: Reasons) -> dict[str, Any]:
    """The fields of `Scored`. The reason for a null goes into `reasons`."""
    fields: dict[str, Any] = {"clips": len(transcripts)}
    has_reference = transcripts["ref"].notna()
    known = transcripts if has_reference.all() else transcripts[has_reference]
    if known.empty:
        if len(transcripts):
            reasons["wer"] = "these clips have no reference transcripts"
        return fields
    fields.update({name: int(known[name].sum()) for name in ("errors", "words", "chars")})
    leading = known["leading_metric"][known["words"] > 0].unique()
    if len(leading) == 1:
        fields["leading_metric"] = leading[0]
        for name in "wer", "cer":
            fields[name] = rate(known, METRICS[name])
        for name in {"wer", leading[0]}:
            fields[f"{name}_interval"] = interval(known, METRICS[name])
    else:
        mixed = "some of these clips are scored by word and some by character"
        reasons["wer"] = mixed if len(leading) else "the references hold no words"
    return fields


def rate(transcripts: pd.DataFrame, metric: Metric) -> float | None:
    """A rate of the catalogue. Under `limit` it is an estimate of the whole dataset's."""
    count, total = (transcripts[name] @ transcripts["weight"] for name in metric.counts or ())
    return round(float(metric.per * count / total), 10) if total else None


def interval(transcripts: pd.DataFrame, metric: Metric) -> Interval | None:
    assert metric.counts
    count, total = metric.counts
    own = units(transcripts, count, total)
    found = rate_interval(own[count], own[total], own["speaker"], weights=own["weight"])
    if found is None:
        return None
    low, high = (end * metric.per / 100 for end in found)
    is_share = metric.unit == "%" and count not in _BY_STRETCH
    return low, min(high, 100) if is_share else high


def units(transcripts: pd.DataFrame, count: str, total: str) -> pd.DataFrame:
    """The scored clips as what is resampled: a clip with its copies, or a stretch of a long one."""
    scored_here = transcripts["ref"].notna()
    if count in _BY_STRETCH and scored_here.sum() < MIN_CLIPS:
        return by_stretch(transcripts[scored_here])
    known = transcripts[[count, total, "speaker", "weight", "source"]][scored_here]
    if not known["source"].dropna().duplicated().any():
        return known
    how = {count: "sum", total: "sum", "speaker": "first", "weight": "first"}
    return known.groupby("source", observed=True).agg(how)


def median_interval(calls: pd.DataFrame, seed: int) -> Interval | None:
    """Of the calls' median RTF: over the choice of clips and, from 3 passes, of workers."""
    rtf, weights = calls["rtf"], calls.get("weight")
    found = stats.quantile_intervals(rtf, calls["clip"], [0.5], seed, weights)
    return (
        across_workers(stats.quantiles(rtf, [0.5], weights)[0], found[0], calls) if found else None
    )


def across_workers(value: float, over_clips: Interval, calls: pd.DataFrame) -> Interval:
    """An interval of a figure of the calls, widened by how far their passes differ."""
    spread = np.log1p((precision_percent(calls) or 0) / 100)
    below, above = (
        np.hypot(np.log(max(end, 1e-12) / max(value, 1e-12)), spread) for end in over_clips
    )
    return float(value / np.exp(below)), float(value * np.exp(above))


def total_rtf(samples: Samples, calls: pd.DataFrame) -> float:
    weights = calls["weight"] if "weight" in calls else clip_weights(samples, calls["clip"])
    return float(calls["seconds"] @ weights / (calls["audio_s"] @ weights))


def clip_weights(samples: Samples, clips: pd.Series) -> np.ndarray:
    return samples.clips["weight"].to_numpy()[samples.places(clips)]


def nulls_last(*values: float | None) -> list[tuple[bool, float]]:
    """A sort key."""
    return [(value is None, value or 0) for value in values]


def unmeasured(samples: Samples, system: System, measure: str) -> str:
    """Why a row that should have samples has none."""
    for failure in samples.log.failures:
        if failure.system == system.name and failure.measure in (measure, "loading"):
            return f"not measured: {failure.message}"
    if samples.log.finished and is_cut(samples.log):
        return OUT_OF_TIME
    return "not measured" if samples.log.finished else "not measured: the run stopped first"


def no_offline(samples: Samples, system: System, measure: str) -> str:
    engine = samples.engines.get(system.name)
    if engine and not engine.abilities.offline:
        return NO_FILES
    return unmeasured(samples, system, measure)


def failed(
    samples: Samples, system: System, clips: Iterable[str], beam_size: int | None = None
) -> int:
    """How many of these clips a system failed on as a file, in any pass."""
    lost = failed_clips(samples, system, "offline", None, beam_size)
    return len(lost.intersection(clips)) if lost else 0


def failed_clips(
    samples: Samples,
    system: System,
    measure: str,
    chunk_ms: int | None,
    beam_size: int | None = None,
) -> set[str]:
    return {
        clip
        for failure in samples.log.failures
        if failure.is_loss
        and (failure.system, failure.measure, failure.chunk_ms) == (system.name, measure, chunk_ms)
        and failure.beam_size == (beam_size or system.beam_size)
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
    """Each slice of these clips, `all` first, as its label and its members' positions.

    Degraded copies are left out of any slice that has clean clips.
    """
    places = samples.places(clips)
    clean = samples.clips["source"].isna().to_numpy()[places]

    def unmixed(members: np.ndarray) -> np.ndarray:
        return members[clean[members]] if clean[members].any() else members

    yield "all", unmixed(np.arange(len(clips)))
    for column in dict.fromkeys(["dataset", "band", *samples.suite.slices]):
        if column in ("dataset", "band", "language"):
            values = samples.clips[column].iloc[places]
        else:
            given = [samples.references[key].columns.get(column) or "(none)" for key in clips]
            values = pd.Series(given, dtype=object)
        groups = values.groupby(values, observed=True).indices
        for value, members in groups.items():
            label = band_label(samples.bands[int(str(value))]) if column == "band" else value
            yield f"{column}={label}", unmixed(np.asarray(members))


def failed_by_slice(
    samples: Samples, system: System, beam_size: int | None = None
) -> dict[str, int]:
    lost = pd.Series(
        sorted(failed_clips(samples, system, "offline", None, beam_size)), dtype=object
    )
    return {label: len(members) for label, members in slices(samples, lost)} if len(lost) else {}
