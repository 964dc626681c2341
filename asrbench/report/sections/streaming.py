"""Delay and accuracy against chunk size."""

from collections.abc import Callable
from dataclasses import replace

from asrbench.report import numbers
from asrbench.report.blocks import Alert, Section
from asrbench.report.sections.answer import CANNOT_KEEP_UP
from asrbench.report.sections.build import (
    CLIPS,
    WORDS,
    Field,
    build,
    error_rates,
    figure,
    grouped,
    label,
    whose,
    why_empty,
    without_repeats,
)
from asrbench.results.report import Report
from asrbench.results.rows import Conditions, StreamingRow


def _instead(row: StreamingRow) -> str | None:
    if row.keeps_up is not False:
        return why_empty(row)
    if row.compute_rtf is None:
        return CANNOT_KEEP_UP
    return Alert(f"{CANNOT_KEEP_UP} (compute RTF {numbers.timing(row.compute_rtf)})")


def _chunk(row: StreamingRow) -> str:
    effective = row.effective_chunk_ms or row.chunk_ms
    return f"{row.chunk_ms}" + (f" ({effective:g} in effect)" if effective != row.chunk_ms else "")


def _delay(header: str, name: str, show: Callable = numbers.ms, optional: bool = False) -> Field:
    return figure(f"{header}, ms", name, lambda d: numbers.spread(d, show), optional=optional)


def _silent(row: StreamingRow) -> str:
    if row.chunks_without_token is None:
        return numbers.MISSING
    return f"{row.chunks_without_token:,} of {row.paced_chunks:,}"


def _on_paced_clips(field: Field) -> Field:
    return replace(field, cell=lambda row: field.cell(row.paced), about=())


def really_paced(rows: list[StreamingRow]) -> list[StreamingRow]:
    """The rows, with the durations of the clips that were played in real time."""

    def paced(row: StreamingRow) -> Conditions:
        durations = row.paced_durations or row.conditions.durations
        return row.conditions.model_copy(update={"durations": durations})

    return [row.model_copy(update={"conditions": paced(row)}) for row in rows]


def streaming(report: Report) -> Section:
    rows = without_repeats(report.streaming)
    normal = [row for row in rows if not _instead(row)]
    labels = [*whose(report), Field("Chunk, ms", _chunk)]
    clock = label("Clock", lambda row: row.clock or numbers.MISSING)
    lasting = _delay("Lasting word delay", "word_delay_ms", numbers.word_ms)
    final = _delay("Audio end to final text", "final_delay_ms")
    compute = figure("Compute RTF", "compute_rtf", numbers.timing)
    accuracy = [*error_rates(rows, "Streamed "), WORDS]
    timed = any(row.word_delay_ms.n for row in normal)
    main = [
        *([lasting, *accuracy, final] if timed else [final, *accuracy, lasting]),
        clock,
        figure("Look-ahead, ms", "lookahead_ms", numbers.ms, detail=True),
        figure("Context, ms", "context_ms", numbers.ms, detail=True),
    ]
    more = [
        clock,
        _delay("Word first shown", "word_first_delay_ms", numbers.word_ms),
        figure("Words matched %", "words_matched", numbers.fixed),
        _delay("Audio start to first text", "time_to_first_word_ms"),
        figure("Partials revised %", "revised_partials", numbers.fixed),
        compute,
        figure("Alignment delay, ms", "alignment_delay_ms", numbers.fixed, optional=True),
        figure("Retries", "retries", lambda n: numbers.fixed(n or None), optional=True),
    ]
    paced = [
        _delay("First token", "first_token_ms"),
        *map(_on_paced_clips, [*accuracy, lasting, final, compute, CLIPS]),
        Field("Chunks with no token", _silent, about=["chunks_without_token"]),
        _delay("Speech end to endpoint", "endpoint_delay_ms", numbers.word_ms, optional=True),
        figure("Endpoints missed", "endpoints_missed", numbers.fixed, optional=True),
    ]
    tables = [
        build(rows, labels, main, instead=_instead),
        build(normal, labels, more, title="What else a listener sees", folded=True),
        build(really_paced(normal), labels, paced, title="On the really paced clips"),
    ]
    methods = grouped((row for row in rows if row.method), lambda row: row.method)
    tables[0].notes += [
        f"How {numbers.listed(list(grouped(users, lambda row: row.system)))} streams: {method}."
        for method, users in methods.items()
    ]
    if any(row.speech_end == "end of clip" for row in normal):
        tables[2].notes.append("Without word times, speech is taken to end where its clip does.")
    if any(row.alignment_delay_ms is not None for row in normal):
        tables[1].notes.append(report.alignment_convention)
    slow = [*{f"{r.system} at {r.chunk_ms} ms": 0 for r in rows if r.keeps_up is False}]
    return Section(
        "streaming",
        "Delay and WER against chunk size",
        "Lower is better, and delays read median / p95. First-token delay runs from a chunk's "
        "end to the first new token that it causes, on audio played in real time. Word delay "
        "runs from a spoken word's end until it is first shown, or shown to stay. The replay "
        "clock skips the waits between chunks and keeps any backlog. Each row covers the clips "
        "that its system finished.",
        tables,
        [Alert(f"Not drawn, since it cannot keep up: {numbers.listed(slow)}.")] if slow else [],
    )


def timeline() -> Section:
    return Section(
        "timeline",
        "One stream, word by word",
        "Read down for the words and across for time. A bar is a word being spoken, a hollow "
        "mark its first appearance, and a filled mark its appearance to stay: the gap from bar "
        "to mark is the delay. A word with no mark was not recognised.",
        [],
    )
