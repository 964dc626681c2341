"""Error rates: by beam size, by dataset and slice, and between systems."""

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.blocks import Section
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
from asrbench.results.report import Difference, Report
from asrbench.results.rows import AccuracyRow

SLICE = label("Slice", lambda row: row.slice.replace("=", ": ", 1))


def beam(report: Report) -> Section:
    rows = without_repeats(report.beam)
    if len(report.datasets) == 1:
        rows = [row for row in rows if not row.slice.startswith("dataset=")]
    order = {key: n for n, key in enumerate(dict.fromkeys((r.system, r.slice) for r in rows))}
    rows.sort(key=lambda row: (order[row.system, row.slice], row.beam_size))
    figures = [
        figure("Beam", "beam_size", numbers.fixed),
        figure("RTF median", "rtf", numbers.timing),
        *error_rates(report, rows),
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


def accuracy(report: Report) -> Section:
    rows = report.accuracy
    figures = [
        *error_rates(report, rows),
        CLIPS,
        WORDS,
        figure("Substituted", "substitutions", numbers.fixed),
        figure("Deleted", "deletions", numbers.fixed),
        figure("Inserted", "insertions", numbers.fixed),
        figure("Alignment delay, ms", "alignment_delay_ms", numbers.fixed),
        figure("Failed clips", "failed", numbers.fixed),
    ]
    table = build(rows, whose(report), figures)
    if any(row.alignment_delay_ms is not None for row in rows):
        table.notes += [f"{report.alignment_convention} Reference: {report.alignment_reference}."]
    by_slice = [*error_rates(report, report.slices), CLIPS, WORDS]
    return Section(
        "accuracy",
        "Accuracy",
        "Lower is better: errors over reference words, pooled over every clip that a system "
        f"finished, after the {normalizer(report)} normaliser. Intervals resample speakers where "
        "they are known, and clips otherwise.",
        [
            table,
            build(report.slices, [SYSTEM, SLICE], by_slice, title="By slice", folded=True),
            build(
                [row for row in rows if row.confusions],
                [*whose(report), label("Said → recognised", _confusions)],
                [],
                title="Commonest errors",
                folded=True,
            ),
            build(
                report.differences,
                [label("A", lambda d: d.a), label("B", lambda d: d.b), *whose(report)[1:]],
                [
                    label("Metric", _metric),
                    Field("B against A (95%)", _difference),
                    label("Better", lambda d: d.better or "undecided"),
                    CLIPS,
                    figure("Fresh workers", "workers", numbers.fixed, optional=True),
                ],
                title="Each pair of systems, on the clips that both finished",
                folded=True,
            ),
        ],
    )


def _metric(difference: Difference) -> str:
    band = f", {band_label(difference.band_s)}" if difference.band_s else ""
    return difference.metric.upper() + band


def _difference(difference: Difference) -> str:
    if difference.metric == "rtf":
        return f"{numbers.timing(difference.value, difference.interval)} times"
    text = numbers.with_interval(difference.value, difference.interval, lambda x: f"{x:+z.1f}")
    return f"{text} points"
