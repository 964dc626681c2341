"""The batch curve and its memory."""

from asrbench.metrics import METRICS
from asrbench.report import numbers
from asrbench.report.blocks import Alert, Section
from asrbench.report.sections.build import (
    SYSTEM,
    Field,
    build,
    error_rates,
    figure,
    grouped,
    label,
    why_empty,
    without_repeats,
)
from asrbench.results.report import Report
from asrbench.results.rows import BatchCurveRow, BatchRow

MEMORY = [metric for metric in METRICS.values() if metric.kind == "memory"]


def _instead(row: BatchRow) -> str | None:
    return Alert("Out of memory") if row.out_of_memory else why_empty(row)


def _verdict(curve: BatchCurveRow) -> str:
    if curve.largest_fitting is None:
        return curve.verdict
    return f"{curve.verdict}; the largest batch that fits is {curve.largest_fitting}"


def batch(report: Report) -> Section:
    rows = without_repeats(report.batch)
    figures = [
        Field(
            "Audio s per s (range)",
            lambda r: numbers.timing(r.audio_s_per_s, r.audio_s_per_s_range),
            optional=True,
        ),
        *(error_rates(rows) if report.batch_curves else ()),
        *(
            figure(f"{numbers.capital(m.title)}, MiB", m.name, numbers.mib, optional=True)
            for m in MEMORY
        ),
        figure("Texts unlike batch 1", "differs_from_batch_1", numbers.fixed, optional=True),
        figure("Padding %", "padding_waste", numbers.fixed, optional=True),
        *([label("Mode", lambda row: row.mode)] if report.batch_curves else ()),
    ]
    size = figure("Batch", "batch_size", numbers.fixed)
    table = build(rows, [SYSTEM, size], figures, instead=_instead)
    table.notes += dict.fromkeys(f"NVML: {row.nvml_method}." for row in rows if row.nvml_method)
    if not report.batch_curves:
        guide = "The median over the workers that took every clip, one at a time."
        return Section("batch", "Memory", guide, [table])
    bucketed = "bucketed" if all(row.bucketed for row in rows) else "not bucketed"
    return Section(
        "batch",
        "Batch curve and memory",
        "Higher is better: seconds of audio transcribed in each second. A ring marks the knee, "
        "after which no doubling gains 20%, and a cross or a dotted line the memory ceiling. "
        "Batch 1 describes streaming and large batches offline work, while a sequential engine "
        f"only loops over a batch. Every size has the same clips, {bucketed} by duration, and "
        "its memory comes from a fresh worker.",
        [table],
        [
            f"{numbers.listed([curve.system for curve in curves], 10)}: {verdict}."
            for verdict, curves in grouped(report.batch_curves, _verdict).items()
        ],
    )
