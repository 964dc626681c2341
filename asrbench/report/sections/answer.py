"""The answer: which configuration to choose, offline and live."""

from collections.abc import Sequence
from typing import TypeVar

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.blocks import Alert, Section
from asrbench.report.numbers import counted, listed
from asrbench.report.sections.build import SYSTEM, Field, build, figure, grouped, why_empty
from asrbench.report.sections.verdicts import Claim, left_out, rtf, too_few_workers, verdicts
from asrbench.results.headline import Choice, LiveChoice, OfflineChoice
from asrbench.results.report import Report
from asrbench.results.rows import NOT_APPLICABLE, UNDISCLOSED

C = TypeVar("C", bound=Choice)

CANNOT_KEEP_UP = Alert("CANNOT KEEP UP with real time: its delay grows without limit")
CLOCKS = {
    "replay": "on the replay clock, which skips the waits and keeps the backlog",
    "paced": "paced in real time",
}
_FRONT = (
    "Lower left is better, and bars are 95% intervals. The dashed line joins the Pareto front: "
    "as measured, nothing else is both as quick and as accurate. “Undecided” means that this "
    "run's evidence cannot settle it."
)
_PARETO = Field("Pareto", lambda row: row.pareto or numbers.MISSING, numeric=False, optional=True)


def contests(kind: str, rows: Sequence[C]) -> dict[str, list[C]]:
    """The sets of configurations that were ranked against each other, by their section's key."""
    groups = grouped(rows, lambda row: tuple(row.datasets)).values()
    return {f"{kind}-{number}": group for number, group in enumerate(groups, 1)}


def answer(report: Report) -> list[Section]:
    return [
        *(_offline(*contest) for contest in contests("offline", report.headline).items()),
        *(_live(*contest) for contest in contests("live", report.live_headline).items()),
    ]


def _beam(row: Choice) -> str:
    size = row.conditions.beam_size
    return str(size) if isinstance(size, int) else numbers.MISSING


def _offline(key: str, rows: list[OfflineChoice]) -> Section:
    figures = [
        Field("RTF median (95%)", lambda r: numbers.timing(r.rtf, r.rtf_interval)),
        Field("RTF p95", lambda r: numbers.p95(numbers.timing(r.rtf_p95), r.p95_rough)),
        *_standing(rows, "", "fastest", "slower"),
    ]
    speed = Claim("Fastest", "speed", "rtf", "RTF", rtf)
    sizes = {row.conditions.beam_size for row in rows}
    beam = [Field("Beam", _beam)] if sizes - {1, NOT_APPLICABLE, UNDISCLOSED} else []
    audio = f"{band_label(rows[0].band_s)} clips of {listed(rows[0].datasets, 3)}"
    return Section(
        key,
        f"Offline, {audio}{_size(rows)}",
        f"RTF is processing time over audio duration, one clip at a time. {_FRONT}",
        [build(rows, [SYSTEM, *beam], figures)],
        verdicts(rows, speed, "beam size"),
        [*left_out(rows), *too_few_workers(rows)],
    )


def _live(key: str, rows: list[LiveChoice]) -> Section:
    def delay(row: LiveChoice) -> str:
        text = numbers.word_ms(row.word_delay_p95_ms, row.word_delay_p95_interval)
        return numbers.p95(text, row.p95_rough)

    figures = [
        Field(
            "p95 word delay, ms (95%)",
            delay,
            about=["word_delay_p95_ms"],
        ),
        figure("Words timed", "timed_words", numbers.fixed, detail=True),
        figure("Look-ahead, ms", "lookahead_ms", numbers.ms, detail=True),
        *_standing(rows, "Streamed ", "quickest", "later"),
    ]
    table = build(
        rows,
        [SYSTEM, Field("Chunk", lambda r: f"{r.chunk_ms} ms")],
        figures,
        instead=lambda r: why_empty(r) if r.keeps_up else CANNOT_KEEP_UP,
    )
    clock = next((row.clock for row in rows if row.clock), None)
    speed = Claim(
        "Quickest",
        "speed",
        "word_delay_p95_ms",
        "p95 word delay",
        lambda row: f"{numbers.word_ms(row.word_delay_p95_ms)} ms",
    )
    slow = list(grouped((row for row in rows if not row.keeps_up), lambda row: row.configuration))
    return Section(
        key,
        f"Live, {listed(rows[0].datasets, 3)}{f', {clock} clock' if clock else ''}{_size(rows)}",
        "Word delay runs from the end of a spoken word until it is shown to stay. "
        + (f"Every configuration is {CLOCKS[clock]}. " if clock else "")
        + _FRONT,
        [table],
        verdicts(rows, speed, "chunk size")
        + ([Alert(f"Cannot keep up: {listed(slow, 2)}.")] if slow else []),
        left_out(rows),
    )


def _standing(rows: Sequence[Choice], kind: str, best: str, worse: str) -> list[Field]:
    def said(header: str, name: str, words: dict[str, str]) -> Field:
        def cell(row: Choice) -> str:
            standing = getattr(row, name) or numbers.MISSING
            return words.get(standing, standing)

        return Field(header, cell, numeric=False, detail=True, optional=True)

    return [
        Field(
            f"{kind}{rows[0].metric.upper()} % (95%)",
            lambda r: numbers.rate(r.error_rate, r.words, r.error_rate_interval),
            about=["error_rate"],
        ),
        said("Speed", "speed", {"best": best, "worse": worse}),
        said("Accuracy", "accuracy", {}),
        _PARETO,
    ]


def _size(rows: Sequence[Choice]) -> str:
    row = max(rows, key=lambda row: row.clips)
    unit = "word" if row.metric == "wer" else "character"
    words = f", {counted(row.words, unit)}" if row.words else ""
    return f": {counted(row.clips, 'clip')}{words}" if row.clips else ""
