"""Delay under load, and the throughput of an offline fleet."""

from asrbench.report import numbers
from asrbench.report.blocks import Alert, Section, Table
from asrbench.report.sections.build import (
    SYSTEM,
    Field,
    build,
    error_rates,
    figure,
    grouped,
    label,
    without_repeats,
)
from asrbench.results.capacity import LoadRow
from asrbench.results.report import Report

TRAFFIC = {"streams": "Streams at once", "requests": "Requests a second"}


def _meets(row: LoadRow) -> str:
    if row.client_limited:
        return Alert(f"{'met' if row.meets_budget else 'undecided'}: the client was the bottleneck")
    missed = "missed: the queue grows" if row.stable is False else "missed"
    return {True: "met", False: Alert(missed), None: "undecided"}[row.meets_budget]


def _bounds(bounds: tuple[float, float | None] | None) -> str:
    if bounds is None:
        return numbers.MISSING
    low, high = bounds
    return f"over {numbers.ms(low)}" if high is None else numbers.ends((low, high), numbers.ms)


def _levels(traffic: str, rows: list[LoadRow]) -> Table:
    figures = [
        figure("Achieved", "achieved", lambda n: numbers.significant(n, 3 if n >= 100 else 2)),
        label("Delay of", lambda row: row.delay_of),
        figure("Delay, ms", "delay_ms", numbers.spread),
        figure("Steady p95, ms", "p95_bounds_ms", _bounds),
        Field("Budget", _meets, numeric=False),
        figure("Played, s", "duration_s", lambda s: f"{s:g}", detail=True),
        figure("Calls", "calls", numbers.fixed),
        figure("Errors", "errors", numbers.fixed),
        figure("Rate-limited", "rate_limited", numbers.fixed),
        figure("Set-up, ms", "setup_ms", numbers.spread, optional=True),
        figure("Client lateness, ms", "send_lateness_ms", numbers.spread, optional=True),
    ]
    level = Field(TRAFFIC[traffic], lambda row: f"{row.level:g}")
    title = f"Live streams in {rows[0].chunk_ms} ms chunks" if rows[0].chunk_ms else "File requests"
    table = build(without_repeats(rows), [SYSTEM, level], figures, title=title)
    table.notes += [
        f"{row.system} at {row.level:g}, {numbers.counted(count, 'time')}: {message}"
        for row in rows
        for message, count in row.error_messages.items()
    ]
    table.notes += [
        f"{row.system} at {row.level:g} is undecided: {row.reasons['meets_budget']}."
        for row in rows
        if row.meets_budget is None and "meets_budget" in row.reasons
    ]
    return table


def limits(report: Report) -> list[str]:
    return [f"{row.system}, {row.traffic}: {row.verdict}." for row in report.load_limits]


def load(report: Report) -> Section:
    sweeps = grouped(report.load, lambda row: (row.traffic, row.chunk_ms))
    return Section(
        "load",
        "Load",
        "A level is met if it has no errors, its queue is stable, and the bounds on its p95 lie "
        "within the dashed budget. A cross marks errors. "
        "A ring marks a level where the client, not the server, was the bottleneck. Delays read "
        "median / p95, and count from when a chunk or a request was due, so queueing shows.",
        [_levels(traffic, rows) for (traffic, _), rows in sweeps.items()],
        limits(report),
    )


def throughput(report: Report) -> Section:
    rows = without_repeats(report.throughput)
    figures = [
        figure("Batch", "batch_size", numbers.fixed),
        label("Beam", lambda row: row.conditions.beam_size, detail=True),
        figure("Audio h per compute h", "audio_hours_per_compute_hour", numbers.timing),
        figure("Cost per audio h", "cost_per_audio_hour", numbers.significant, optional=True),
        *error_rates(rows),
        figure("Clips", "clips", numbers.fixed, detail=True),
        figure("Failed", "failed", numbers.fixed, detail=not any(row.failed for row in rows)),
        figure("Retries", "retries", numbers.fixed, detail=True),
    ]
    return Section(
        "throughput",
        "Throughput and cost",
        "Divide the audio hours that you get each hour by this figure for the number of machines "
        "that you need. It is the rate from file to text with every worker busy. Cost is in the "
        "currency of the system's price.",
        [build(rows, [SYSTEM, figure("Workers", "workers", numbers.fixed)], figures)],
    )
