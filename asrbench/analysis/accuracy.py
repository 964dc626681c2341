"""Error rates and alignment delay, by dataset and by slice."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from asrbench.analysis import figures
from asrbench.analysis.evidence import by_dataset
from asrbench.metrics import METRICS, OTHER_RATES
from asrbench.results.conditions import conditions
from asrbench.results.coverage import is_cut, unheard_share
from asrbench.results.rows import AccuracyRow, SliceRow
from asrbench.results.samples import Samples
from asrbench.scoring.errors import by_kind, commonest, tally
from asrbench.suite.model import System


def rows(samples: Samples, system: System) -> Iterator[AccuracyRow]:
    own = samples.transcripts_of(system.name, "offline", system.beam_size)
    datasets = by_dataset(samples)
    retries: Counter[str] = Counter()
    for call in samples.retried:
        if call.system == system.name and call.measure == "offline":
            retries[samples.references[call.clips[0]].dataset] += call.retries
    wanted = samples.suite.measures(system)
    for dataset in samples.datasets_of(system):
        transcripts = own[own["dataset"] == dataset]
        reasons: figures.Reasons = {}
        if transcripts.empty and (wanted.rtf or wanted.accuracy):
            reasons["row"] = figures.no_offline(samples, system, "offline")
        elif transcripts.empty:
            reasons["row"] = "not measured: `measure` names neither accuracy nor rtf"
        fields: dict[str, Any] = figures.scored(transcripts, reasons)
        known = transcripts[transcripts["ref"].notna()]
        edits = tally(known["edits"].tolist())
        if len(known):
            fields.update(by_kind(edits), **_other_rates(known))
        if fields.get("cer") is not None and "cer_interval" not in fields:
            fields["cer_interval"] = figures.interval(known, METRICS["cer"])
        if len(known) and is_cut(samples.log):
            _allow_for(unheard_share(datasets[dataset], known["clip"]), fields)
        delay_ms, matched = figures.alignment_delay(samples, transcripts, reasons)
        yield AccuracyRow(
            system=system.name,
            dataset=dataset,
            conditions=conditions(samples, system, transcripts["clip"], untimed=True),
            failed=figures.failed(samples, system, datasets[dataset].index),
            retries=retries[dataset],
            alignment_delay_ms=delay_ms,
            alignment_words=matched,
            confusions=commonest(edits),
            reasons=reasons,
            **fields,
        )


def _allow_for(share: float, fields: dict[str, Any]) -> None:
    """Widen the error rates' intervals: this share of the audio may be all right or all wrong."""
    for name in "wer_interval", "cer_interval":
        if interval := fields.get(name):
            low, high = (end * (1 - share) for end in interval)
            fields[name] = low, max(high + 100 * share, interval[1])


def _other_rates(known: pd.DataFrame) -> dict[str, Any]:
    """The catalogue's rates besides the error rates, for those that these clips have."""
    rates = {m.name: value for m in OTHER_RATES if (value := figures.rate(known, m)) is not None}
    intervals = {name: found for name in rates if (found := figures.interval(known, METRICS[name]))}
    return {**rates, "intervals": intervals}


def slice_rows(samples: Samples, system: System) -> Iterator[SliceRow]:
    own = samples.transcripts_of(system.name, "offline", system.beam_size)
    failed = figures.failed_by_slice(samples, system)
    for label, members in figures.slices(samples, own["clip"]) if len(own) else ():
        transcripts = own.iloc[members]
        reasons: figures.Reasons = {}
        fields = figures.scored(transcripts, reasons)
        yield SliceRow(
            system=system.name,
            slice=label,
            conditions=conditions(samples, system, transcripts["clip"], untimed=True, of_all=True),
            failed=failed.get(label, 0),
            reasons=reasons,
            **fields,
        )
