"""Error rates: by beam size, by dataset and slice; and the other rates."""

from functools import partial

from asrbench.metrics import OTHER_RATES, Metric
from asrbench.report import numbers
from asrbench.report.blocks import Section, Table
from asrbench.report.sections.build import (
    CLIPS,
    SYSTEM,
    WORDS,
    Field,
    build,
    error_rates,
    figure,
    label,
    whose,
    without_repeats,
)
from asrbench.report.sections.run import normalizer
from asrbench.results.report import Report
from asrbench.results.rows import AccuracyRow

SLICE = label("Slice", lambda row: row.slice.replace("=", ": ", 1))


def beam(report: Report) -> Section:
    rows = without_repeats(report.beam)
    if len(whose(report)) == 1:
        rows = [row for row in rows if not row.slice.startswith("dataset=")]
    order = {key: n for n, key in enumerate(dict.fromkeys((r.system, r.slice) for r in rows))}
    rows.sort(key=lambda row: (order[row.system, row.slice], row.beam_size))
    figures = [
        figure("Beam", "beam_size", numbers.fixed),
        figure("Total RTF", "total_rtf", numbers.timing),
        *error_rates(rows),
        figure("RTF median", "rtf", numbers.timing),
        CLIPS,
        WORDS,
    ]
    return Section(
        "beam",
        "Beam size",
        "Read down each slice: a wider beam is worth its RTF only where the error rate falls, "
        "which is mostly on noisy audio and smaller languages. The decoding parameters of each "
        "row are in beam.csv.",
        [
            build([r for r in rows if not r.slice.startswith("band=")], [SYSTEM, SLICE], figures),
            build(
                [row for row in rows if row.slice.startswith("band=")],
                [SYSTEM, SLICE],
                figures,
                title="By duration band",
                folded=True,
            ),
        ],
    )


def _confusions(row: AccuracyRow) -> str:
    return ", ".join(
        f"{said or '(nothing)'} → {heard or '(nothing)'} ×{count}"
        for said, heard, count in row.confusions[:5]
    )


def beyond_wer(report: Report, notable: bool = False) -> Table:
    """The catalogue's other rates. `notable` drops ungated ones on which all are perfect."""

    def column(metric: Metric) -> Field:
        def cell(row: AccuracyRow) -> str:
            interval = None if notable else row.intervals.get(metric.name)
            return numbers.with_interval(
                metric.of(row), interval, partial(numbers.fixed, decimals=1)
            )

        return Field(
            f"{numbers.capital(metric.title)}{' %' * (metric.unit == '%')}", cell, optional=True
        )

    def matters(metric: Metric) -> bool:
        perfect = 100 if metric.better == "higher" else 0
        return metric.gated or any(metric.of(row) not in (None, perfect) for row in report.accuracy)

    metrics = [metric for metric in OTHER_RATES if not notable or matters(metric)]
    rows = [row for row in report.accuracy if any(m.of(row) is not None for m in metrics)]
    return build(rows, whose(report), [*map(column, metrics)], title="Beyond WER")


def accuracy(report: Report) -> Section:
    rows = report.accuracy
    figures = [
        *error_rates(rows),
        CLIPS,
        WORDS,
        figure("Substituted", "substitutions", numbers.fixed),
        figure("Deleted", "deletions", numbers.fixed),
        figure("Inserted", "insertions", numbers.fixed),
        figure("Alignment delay, ms", "alignment_delay_ms", numbers.fixed, optional=True),
    ]
    table = build(rows, whose(report), figures)
    if any(row.alignment_delay_ms is not None for row in rows):
        table.notes += [f"{report.alignment_convention} Reference: {report.alignment_reference}."]
    slices = sorted(report.slices, key=lambda row: -(row.error_rate or 0))
    asked = any(row.slice.partition("=")[0] not in ("all", "dataset", "band") for row in slices)
    by_slice = [*error_rates(report.slices), CLIPS, WORDS]
    return Section(
        "accuracy",
        "Accuracy",
        "Lower is better: errors over reference words, pooled over the clips that a system "
        f"finished, after the {normalizer(report)} normaliser. Intervals resample speakers where "
        "they are known, and clips otherwise.",
        [
            table,
            beyond_wer(report),
            build(
                slices, [SYSTEM, SLICE], by_slice, title="By slice, worst first", folded=not asked
            ),
            build(
                [row for row in rows if row.confusions],
                [*whose(report), label("Said → recognised", _confusions)],
                [],
                title="Commonest errors",
                folded=True,
            ),
        ],
    )


def along() -> Section:
    guide = "The error rate of each stretch. A spike shows where an engine lost its way."
    return Section("along", "Errors along long recordings", guide, [])
