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
from asrbench.results.capacity import LoadLimitRow, LoadRow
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


def _achieved(amount: float | None) -> str:
    return numbers.significant(amount, 3 if (amount or 0) >= 100 else 2)


def _served(row: LoadRow) -> str:
    if not (row.serving and row.workers):
        return numbers.MISSING
    workers = numbers.counted(row.workers, "worker")
    return workers if row.serving == "workers" else f"{workers}, {row.serving}"


def _title(row: LoadRow) -> str:
    if row.traffic == "requests":
        return "File requests"
    if not row.silence_ms:
        return f"Live streams in {row.chunk_ms} ms chunks"
    given = f"in {row.chunk_ms} ms chunks" if row.chunk_ms else "as files"
    return f"Live calls as turns, given {given}. Delay follows a wait of {row.silence_ms} ms"


def _levels(traffic: str, rows: list[LoadRow]) -> Table:
    figures = [
        figure("Achieved", "achieved", _achieved, optional=True),
        label("Delay of", lambda row: row.delay_of),
        figure("Delay, ms", "delay_ms", numbers.spread),
        figure("Steady p95, ms", "p95_bounds_ms", _bounds),
        Field("Budget", _meets, numeric=False),
        Field("Served by", _served, numeric=False, optional=True),
        figure("Memory, MiB", "peak_rss_bytes", numbers.mib, optional=True),
        figure("GPU, MiB", "peak_gpu_bytes", numbers.mib, optional=True),
        figure("Played, s", "duration_s", lambda s: f"{round(s, 1):g}", detail=True),
        figure("Calls", "calls", numbers.fixed),
        figure("Errors", "errors", numbers.fixed),
        figure("Rate-limited", "rate_limited", numbers.fixed, detail=all(r.serving for r in rows)),
        figure("Set-up, ms", "setup_ms", numbers.spread, optional=True),
        figure("Client lateness, ms", "send_lateness_ms", numbers.spread, optional=True),
    ]
    level = Field(TRAFFIC[traffic], lambda row: f"{row.level:g}")
    table = build(without_repeats(rows), [SYSTEM, level], figures, title=_title(rows[0]))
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


def _machines(rows: list[LoadLimitRow]) -> Table:
    """Without a miss above it, a level is only the least that a machine holds."""

    def calls(row: LoadLimitRow) -> str:
        return numbers.fixed(row.calls_per_machine) + " or more" * (row.missed_at is None)

    figures = [
        figure("Budget (p95), ms", "p95_budget_ms", numbers.fixed),
        Field("Calls for each machine", calls),
        figure("Missed at", "missed_at", numbers.fixed),
        figure("Cost per call h", "cost_per_call_hour", numbers.significant, optional=True),
    ]
    return build(rows, [SYSTEM], figures, title="What a machine holds")


def limits(report: Report) -> list[str]:
    return [f"{row.system}, {row.traffic}: {row.verdict}." for row in report.load_limits]


def load(report: Report) -> Section:
    sweeps = grouped(report.load, lambda row: (row.traffic, _title(row)))
    machines = [row for row in report.load_limits if row.calls_per_machine]
    tables = [_levels(traffic, rows) for (traffic, _), rows in sweeps.items()]
    return Section(
        "load",
        "Load",
        "A level is met if it has no errors, its queue is stable, and the bounds on its p95 lie "
        "within the dashed budget. A cross marks errors. "
        "A ring marks a level where the client, not the server, was the bottleneck. Delays read "
        "median / p95, and count from when a chunk or a request was due, so queueing shows.",
        [_machines(machines), *tables] if machines else tables,
        limits(report),
    )


def throughput(report: Report) -> Section:
    rows = without_repeats(report.throughput)
    figures = [
        figure("Batch", "batch_size", numbers.fixed),
        label("Beam", lambda row: row.conditions.beam_size, detail=True),
        figure("Audio h per compute h", "audio_hours_per_compute_hour", numbers.timing),
        figure("Cost per audio h", "cost_per_audio_hour", numbers.significant, optional=True),
        figure("GPU J per audio h", "joules_per_audio_hour", numbers.timing, optional=True),
        figure("GPU idle, W", "idle_watts", numbers.fixed, optional=True),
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
        "currency of the system's price."
        + " On a GPU, each batch is got ready during the one before."
        * any(r.overlapped for r in rows),
        [build(rows, [SYSTEM, figure("Workers", "workers", numbers.fixed)], figures)],
    )
