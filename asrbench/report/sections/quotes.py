"""A line for each configuration that can be quoted alone, with its intervals and its six fields."""

from collections.abc import Callable, Iterable
from typing import Any

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.portability import quotable
from asrbench.report.sections.answer import CLOCKS
from asrbench.report.sections.verdicts import error_rate, word_delay
from asrbench.results.capacity import ThroughputRow
from asrbench.results.headline import Choice, LiveChoice, OfflineChoice
from asrbench.results.report import Report
from asrbench.results.rows import BatchRow, Row, Scored


def quotes(report: Report, brief: bool = False) -> dict[str, list[str]]:
    """By kind. `brief` keeps, of the settings that a run sweeps, only those to deploy."""
    chosen = {(pick.dataset, pick.configuration) for pick in report.deploy}
    swept = {row.system for row in report.headline if row.configuration != row.system}

    def lines(rows: Iterable[Any], claim: Callable[[Any], str]) -> list[str]:
        return [quotable(claim(row) + _status(report, row), row.conditions) for row in rows]

    def kept(row: Choice) -> bool:
        alone = isinstance(row, OfflineChoice) and row.system not in swept
        return bool(row.clips) and (
            not brief or alone or (*row.datasets, row.configuration) in chosen
        )

    found = {
        "Offline": lines(filter(kept, report.headline), _offline),
        "Live": lines(filter(kept, report.live_headline), _live),
        "Batched": lines(
            (row for row in report.batch if row.audio_s_per_s and not brief), _batched
        ),
        "Load": lines(
            (r for r in report.load_limits if r.most), lambda r: f"{r.system} {r.verdict}"
        ),
        "Throughput": lines(
            (r for r in report.throughput if r.audio_hours_per_compute_hour), _fleet
        ),
    }
    return {title: own for title, own in found.items() if own}


def _status(report: Report, row: Row) -> str:
    others = getattr(row, "clips_left_out", 0)
    notes = [
        f"it failed on {numbers.counted(row.failed, 'clip')}" if row.failed else "",
        f"{numbers.counted(others, 'clip')} that not all systems finished are left out"
        if others
        else "",
        "the run stopped early" if report.stopped_early else "",
    ]
    return f". INCOMPLETE: {'; '.join(filter(None, notes))}" if any(notes) else ""


def _accuracy(row: Choice, kind: str = "") -> str:
    if row.error_rate is None:
        return "no references"
    words = numbers.counted(row.words or 0, "word" if row.metric == "wer" else "character")
    return f"{kind}{row.metric.upper()} {error_rate(row)} over {words}"


def _offline(row: OfflineChoice) -> str:
    band = f"{band_label(row.band_s)} clips of " if row.band_s != (0, None) else ""
    speed = (
        f"total RTF {numbers.timing(row.total_rtf, row.total_rtf_interval)}, median "
        f"{numbers.timing(row.rtf, row.rtf_interval)}, {'rough ' * row.p95_rough}p95 "
        f"{numbers.timing(row.rtf_p95)}, "
    )
    if row.anchor:
        speed += f"each divided by a later sitting's slowdown of {numbers.fixed(row.slowdown, 2)}, "
    return (
        f"{row.system}, offline, on {band}{row.datasets[0]}: {speed * bool(row.n)}{_accuracy(row)}"
    )


def _turns(row: LiveChoice) -> str:
    delay = row.final_ms
    given = f"{row.chunk_ms} ms chunks" if row.chunk_ms else "whole turns"
    median = numbers.with_interval(delay.median, row.final_interval, numbers.ms)
    return (
        f"{row.configuration}, given {given}, on {row.datasets[0]}, {CLOCKS['paced']}: speech end "
        f"to final text median {median} ms, "
        f"{'rough ' * delay.p95_rough}p95 {numbers.ms(delay.p95)} ms, "
        f"{numbers.fixed(row.cut_off)}% of utterances cut off, {_accuracy(row)}"
    )


def _live(row: LiveChoice) -> str:
    if row.silence_ms:
        return _turns(row)
    ahead = "unstated" if row.lookahead_ms is None else f"{numbers.ms(row.lookahead_ms)} ms"
    delay = f"median final delay {numbers.ms(row.final_delay_ms.median)} ms"
    if row.word_delay_p95_ms is not None:
        delay = (
            f"{'rough ' * row.p95_rough}p95 lasting {word_delay(row)} "
            f"{numbers.word_ms(row.word_delay_p95_ms, row.word_delay_p95_interval)} ms, "
            f"median {numbers.word_ms(row.word_delay_median_ms)} ms"
        )
    return (
        f"{row.system}, live in {row.chunk_ms} ms chunks with {ahead} look-ahead, on "
        f"{row.datasets[0]}, {CLOCKS[row.clock or 'paced']}: {delay}, {_accuracy(row, 'streamed ')}"
    )


def _error_rate(row: Scored) -> str:
    if row.error_rate is None:
        return "no error rate"
    rate = numbers.percent(row.error_rate, row.units, row.error_rate_interval)
    return f"{row.leading_metric.upper()} {rate}"


def _batched(row: BatchRow) -> str:
    speed = numbers.timing(row.audio_s_per_s, row.audio_s_per_s_range)
    return (
        f"{row.system}, batch {row.batch_size} ({row.mode}): {speed} audio seconds a second, "
        + _error_rate(row)
    )


def _fleet(row: ThroughputRow) -> str:
    speed = numbers.timing(row.audio_hours_per_compute_hour)
    return (
        f"{row.system}, {numbers.counted(row.workers, 'worker')}: {speed} audio hours a compute "
        f"hour, {_error_rate(row)}"
    )
