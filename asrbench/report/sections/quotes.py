"""A line for each configuration that can be quoted alone: it carries the six fields."""

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.portability import quotable
from asrbench.report.sections.answer import CLOCKS
from asrbench.report.sections.verdicts import error_rate, rtf
from asrbench.results.capacity import ThroughputRow
from asrbench.results.headline import Choice, LiveChoice, OfflineChoice
from asrbench.results.report import Report
from asrbench.results.rows import BatchRow, BeamRow


def quotes(report: Report) -> dict[str, list[str]]:
    found = {
        "Offline": [_offline(row) for row in report.headline if row.rtf is not None],
        "Live": [_live(row) for row in report.live_headline if row.clips],
        "Batched": [_batched(row) for row in report.batch if row.audio_s_per_s is not None],
        "By beam size": [
            quotable(
                f"{row.system}, offline: median RTF {numbers.timing(row.rtf)}, {_wer(row)}",
                row.conditions,
            )
            for row in report.beam
            if row.slice == "all" and row.rtf is not None
        ],
        "Load": [
            quotable(f"{row.system} {row.verdict}", row.conditions)
            for row in report.load_limits
            if row.most
        ],
        "Throughput": [_fleet(row) for row in report.throughput if row.audio_s],
    }
    return {title: lines for title, lines in found.items() if lines}


def _accuracy(row: Choice, kind: str = "") -> str:
    if row.error_rate is None:
        return "no references"
    words = numbers.counted(row.words or 0, "word" if row.metric == "wer" else "character")
    return f"{kind}{row.metric.upper()} {error_rate(row)} over {words}"


def _offline(row: OfflineChoice) -> str:
    p95 = f"{'rough ' if row.p95_rough else ''}p95 {numbers.timing(row.rtf_p95)}"
    return quotable(
        f"{row.system}, offline, on {band_label(row.band_s)} clips of {', '.join(row.datasets)}: "
        f"median RTF {rtf(row)} ({p95}), {_accuracy(row)}",
        row.conditions,
    )


def _live(row: LiveChoice) -> str:
    ahead = "unstated" if row.lookahead_ms is None else f"{numbers.ms(row.lookahead_ms)} ms"
    delay = "word delay not measured"
    if row.word_delay_p95_ms is not None:
        delay = (
            f"{'rough ' if row.p95_rough else ''}p95 lasting word delay "
            f"{numbers.word_ms(row.word_delay_p95_ms)} ms "
            f"(median {numbers.word_ms(row.word_delay_median_ms)} ms)"
        )
    return quotable(
        f"{row.system}, live in {row.chunk_ms} ms chunks with {ahead} look-ahead, on "
        f"{', '.join(row.datasets)}, {CLOCKS[row.clock or 'paced']}: {delay}, "
        f"{_accuracy(row, 'streamed ')}",
        row.conditions,
    )


def _wer(row: BatchRow | BeamRow | ThroughputRow) -> str:
    if row.wer is None:
        return "no references"
    interval = getattr(row, "wer_interval", None)
    return f"WER {numbers.rate(row.wer, row.words, interval, bare=True)}%"


def _batched(row: BatchRow) -> str:
    speed = numbers.timing(row.audio_s_per_s, row.audio_s_per_s_range, bare=True)
    return quotable(
        f"{row.system}, batch {row.batch_size} ({row.mode}): {speed} audio seconds a second, "
        + _wer(row),
        row.conditions,
    )


def _fleet(row: ThroughputRow) -> str:
    speed = numbers.timing(row.audio_hours_per_compute_hour)
    return quotable(
        f"{row.system}, {numbers.counted(row.workers, 'worker')}: {speed} audio hours a compute "
        f"hour, {_wer(row)}",
        row.conditions,
    )
