"""Each measurement at a glance, for the terminal."""

from collections.abc import Callable
from dataclasses import replace
from textwrap import shorten
from typing import TypeVar

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.blocks import Table
from asrbench.report.numbers import MISSING
from asrbench.report.sections import capacity
from asrbench.report.sections.accuracy import beyond_wer
from asrbench.report.sections.build import Field, build, grouped, label, whose
from asrbench.report.sections.run import during
from asrbench.report.sections.streaming import really_paced
from asrbench.results.report import Report
from asrbench.results.rows import BandEdges, BatchRow, Spread

T = TypeVar("T")

MOST_COLUMNS = 4


def essentials(report: Report) -> list[Table]:
    """What the answer leaves out, and a reader must still see."""
    return [beyond_wer(report, notable=True), _first_token(report)]


def glances(report: Report) -> list[Table]:
    fleet = capacity.throughput(report)
    return [replace(fleet.tables[0], title=fleet.title), _batch(report), _bands(report)]


def _first_token(report: Report) -> Table:
    rows = [row for row in report.streaming if row.first_token_ms.n and row.keeps_up is not False]
    delays = {(row.system, row.dataset, row.chunk_ms): row.first_token_ms for row in rows}

    def chunk(size: int) -> Field:
        return Field(
            f"{size} ms chunks",
            lambda r: numbers.spread(delays.get((r.system, r.dataset, size), Spread())),
        )

    return build(
        really_paced([*{(row.system, row.dataset): row for row in rows}.values()]),
        whose(report),
        [*map(chunk, _few(sorted({row.chunk_ms for row in rows})))],
        title="First-token delay on the paced clips, ms median / p95",
    )


def _bands(report: Report) -> Table:
    medians = {(r.system, r.dataset, r.band_s): r.median for r in report.rtf if r.median}
    bands = sorted({band for *_, band in medians}, key=lambda band: band[0])
    timed = {key[:2] for key in medians} if len(bands) > 1 else set()

    def band(edges: BandEdges) -> Field:
        return Field(
            band_label(edges), lambda r: numbers.timing(medians.get((r.system, r.dataset, edges)))
        )

    return build(
        [row for row in report.accuracy if (row.system, row.dataset) in timed],
        whose(report),
        [*map(band, _few(bands))],
        title="Median RTF by band",
    )


def _few(columns: list[T]) -> list[T]:
    return columns if len(columns) <= MOST_COLUMNS else [*columns[: MOST_COLUMNS - 1], columns[-1]]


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
            span("Host MiB", "peak_rss_bytes", numbers.mib),
            span("CUDA MiB", "peak_cuda_bytes", numbers.mib),
            span("GPU MiB", "peak_nvml_bytes", numbers.mib),
            Field("Fits", ceiling, optional=True),
        ],
        title="Batch curve and peak memory",
    )


def failures(report: Report) -> list[str]:
    return [
        f"{failure.system} ({during(failure)}; {numbers.counted(failure.count, 'time')}): "
        + shorten(failure.message, 240, placeholder=" ...")
        for failure in report.failures
    ]
