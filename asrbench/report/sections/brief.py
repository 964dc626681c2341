"""Each measurement at a glance, for the terminal."""

from collections.abc import Callable
from dataclasses import replace
from textwrap import shorten

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.blocks import Table
from asrbench.report.numbers import MISSING
from asrbench.report.sections import capacity
from asrbench.report.sections.batch import MEMORY
from asrbench.report.sections.build import Field, build, grouped, label, whose
from asrbench.report.sections.run import during
from asrbench.results.report import Report
from asrbench.results.rows import AccuracyRow, BandEdges, BatchRow, BeamRow

MOST_BANDS = 4


def glances(report: Report) -> list[Table]:
    fleet = capacity.throughput(report)
    return [
        _every_clip(report),
        _batch(report),
        _beam(report),
        replace(fleet.tables[0], title=fleet.title),
    ]


def _errors(row: AccuracyRow | BeamRow) -> str:
    if row.leading_metric == "cer":
        return f"CER {numbers.fixed(row.cer, 1)}"
    return numbers.rate(row.wer, row.words, row.wer_interval, bare=True)


def _every_clip(report: Report) -> Table:
    medians = {(r.system, r.dataset, r.band_s): r.median for r in report.rtf if r.median}
    bands = sorted({band for *_, band in medians}, key=lambda band: band[0])
    if len(bands) > MOST_BANDS:
        bands = [*bands[: MOST_BANDS - 1], bands[-1]]

    def band(edges: BandEdges) -> Field:
        return Field(
            band_label(edges), lambda r: numbers.timing(medians.get((r.system, r.dataset, edges)))
        )

    return build(
        [row for row in report.accuracy if row.clips],
        whose(report),
        [*map(band, bands), Field("WER %", _errors)],
        title="Median RTF by band, and WER over every clip" if bands else "Every clip",
    )


def _batch(report: Report) -> Table:
    """A row for each system, from its smallest batch to its largest that ran."""
    curves = {curve.system: curve for curve in report.batch_curves}
    ran = grouped((r for r in report.batch if r.audio_s_per_s is not None), lambda r: r.system)

    def span(header: str, name: str, show: Callable = numbers.fixed) -> Field:
        def cell(rows: list[BatchRow]) -> str:
            ends = dict.fromkeys(show(getattr(row, name)) for row in (rows[0], rows[-1]))
            return " to ".join(ends)

        return Field(header, cell, optional=True)

    def knee(rows: list[BatchRow]) -> str:
        if len(rows) == 1:
            return MISSING
        if rows[-1].mode == "sequential":
            return "sequential"
        return str(curves[rows[0].system].knee or "none")

    def ceiling(rows: list[BatchRow]) -> str:
        system = rows[0].system
        if (largest := curves[system].largest_fitting) is not None:
            return str(largest)
        full = [r.batch_size for r in report.batch if r.system == system and r.out_of_memory]
        return f"<{min(full)}" if full else MISSING

    return build(
        list(ran.values()),
        [label("System", lambda rows: rows[0].system), span("Batch", "batch_size")],
        [
            span("Audio s per s", "audio_s_per_s", numbers.timing),
            Field("Knee", knee),
            *(span(f"{h.split()[0]} MiB", name, numbers.mib) for name, h in MEMORY.items()),
            Field("Fits", ceiling, optional=True),
        ],
        title="Batch curve and peak memory",
    )


def _beam(report: Report) -> Table:
    swept = [row for row in report.beam if row.slice == "all" and row.rtf is not None]

    def each(header: str, cell: Callable[[BeamRow], str]) -> Field:
        return Field(header, lambda rows: " / ".join(map(cell, rows)), numeric=False)

    return build(
        list(grouped(swept, lambda row: row.system).values()),
        [label("System", lambda rows: rows[0].system), each("Beam", lambda r: str(r.beam_size))],
        [each("RTF median", lambda row: numbers.timing(row.rtf)), each("WER %", _errors)],
        title="Beam size, over every clip",
    )


def failures(report: Report) -> list[str]:
    return [
        f"{failure.system} ({during(failure)}; {numbers.counted(failure.count, 'time')}): "
        + shorten(failure.message, 240, placeholder=" ...")
        for failure in report.failures
    ]


def budgets(report: Report) -> list[str]:
    return [
        f"{row.status}: {' '.join(filter(None, [row.system, row.metric, row.where]))}: "
        + (row.reason or f"{row.value_text}, and the limit is {row.limit_text}")
        for row in sorted(report.budgets, key=lambda row: row.status == "skipped")
        if row.status != "met"
    ]
