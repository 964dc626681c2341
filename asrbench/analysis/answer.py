"""What sets systems side by side: rankings, changes from the baseline, and what to deploy."""

from collections.abc import Sequence

import pandas as pd

from asrbench.analysis import (
    deploy,
    differences,
    effects,
    headline,
    live_headline,
    turn_headline,
    versus,
)
from asrbench.analysis.evidence import Evidence, by_dataset
from asrbench.results.headline import LiveChoice
from asrbench.results.report import Report
from asrbench.results.samples import Samples


def add_answer(samples: Samples, report: Report) -> None:
    """Fill them in, once the report has each system's own rows."""
    for dataset, clips in by_dataset(samples).items():
        _rank(samples, report, dataset, clips)
    report.baseline = samples.suite.baseline or samples.suite.systems[0].name
    report.versus = list(versus.rows(samples, report, [report.baseline]))
    report.effects = list(effects.rows(samples, report))
    report.differences = list(differences.rows(samples))
    _label_machine_alignment(samples, report)


def _rank(samples: Samples, report: Report, dataset: str, clips: pd.DataFrame) -> None:
    """Its evidence, a copy of much of a large run, is freed before the next comparisons."""
    offline = headline.entries(samples, dataset, clips)
    live: Sequence[tuple[LiveChoice, Evidence]]
    live = turn_headline.entries(samples, dataset, clips, report.turns)
    live = live or live_headline.entries(samples, dataset, clips, report.streaming)
    report.headline += [row for row, _ in offline]
    report.live_headline += [row for row, _ in live]
    report.deploy += [*deploy.rows(samples, report, offline), *deploy.rows(samples, report, live)]


def _label_machine_alignment(samples: Samples, report: Report) -> None:
    names = samples.machine_aligned
    if names and not samples.suite.alignment_reference:
        report.alignment_reference += f" (machine alignment for {', '.join(sorted(names))})"
    for row in report.streaming:
        row.machine_aligned = row.dataset in names
    if timed := {r.dataset for r in report.streaming if r.machine_aligned and r.word_delay_ms.n}:
        note = f"Word delays on {', '.join(sorted(timed))} count from a machine alignment."
        report.notes = [note, *report.notes]
