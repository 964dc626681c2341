"""The answer: which configuration to choose, offline and live."""

from collections.abc import Sequence
from typing import TypeVar

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.blocks import Alert, Section, Table
from asrbench.report.numbers import counted, listed
from asrbench.report.sections.build import Field, build, figure, grouped, label, why_empty
from asrbench.results.headline import Choice, LiveChoice, OfflineChoice
from asrbench.results.report import Report

C = TypeVar("C", bound=Choice)

CANNOT_KEEP_UP = Alert("CANNOT KEEP UP with real time: its delay grows without limit")
CLOCKS = {"replay": "replay clock (waits skipped, backlog kept)", "paced": "paced in real time"}
_FRONT = (
    "Lower left is better, and bars are 95% intervals. The dashed line joins the Pareto front: "
    "as measured, nothing else is both as quick and as accurate. “Undecided” means that this "
    "run's evidence cannot settle it."
)
_NAME = label("Configuration", lambda row: row.configuration)


def contests(kind: str, rows: Sequence[C]) -> dict[str, list[C]]:
    """The sets of configurations that were ranked against each other, by their section's key."""
    groups = grouped(rows, lambda row: tuple(row.datasets)).values()
    return {f"{kind}-{number}": group for number, group in enumerate(groups, 1)}


def answer(report: Report) -> list[Section]:
    return [
        *(_offline(*contest) for contest in contests("offline", report.headline).items()),
        *(_live(*contest) for contest in contests("live", report.live_headline).items()),
    ]


def _offline(key: str, rows: list[OfflineChoice]) -> Section:
    figures = [
        figure("RTF median", "rtf", numbers.timing),
        Field("95% interval", lambda r: numbers.ends(r.rtf_interval, numbers.timing), detail=True),
        Field("RTF p95", lambda r: numbers.p95(numbers.timing(r.rtf_p95), r.p95_rough)),
    ]
    table = build(rows, [_NAME], [*figures, *_standing(rows, "", "fastest", "slower")])
    return _section(
        key,
        f"Offline, {band_label(rows[0].band_s)} clips of {listed(rows[0].datasets, 3)}",
        f"RTF is processing time over audio duration, one clip at a time. {_FRONT}",
        rows,
        table,
        "Fastest",
    )


def _live(key: str, rows: list[LiveChoice]) -> Section:
    figures = [
        Field(
            "Word delay p95, ms",
            lambda r: numbers.p95(numbers.word_ms(r.word_delay_p95_ms), r.p95_rough),
            about=["word_delay_p95_ms"],
        ),
        Field(
            "95% interval",
            lambda r: numbers.ends(r.word_delay_p95_interval, numbers.word_ms),
            detail=True,
        ),
        figure("Words timed", "timed_words", numbers.fixed, detail=True),
        figure("Look-ahead, ms", "lookahead_ms", numbers.ms, detail=True),
    ]
    table = build(
        rows,
        [_NAME],
        [*figures, *_standing(rows, "Streamed ", "quickest", "later")],
        instead=lambda row: why_empty(row) if row.keeps_up else CANNOT_KEEP_UP,
    )
    clock = next((f", {CLOCKS[row.clock]}" for row in rows if row.clock), "")
    return _section(
        key,
        f"Live, {listed(rows[0].datasets, 3)}{clock}",
        "Word delay runs from the end of a spoken word until it is shown and stays. It includes "
        f"the wait for the chunk, the look-ahead and the compute. {_FRONT}",
        rows,
        table,
        "Quickest",
    )


def _standing(rows: Sequence[Choice], kind: str, best: str, worse: str) -> list[Field]:
    def said(header: str, name: str, words: dict[str, str], detail: bool = True) -> Field:
        def cell(row: Choice) -> str:
            standing = getattr(row, name) or numbers.MISSING
            return words.get(standing, standing)

        return Field(header, cell, numeric=False, detail=detail, optional=True)

    return [
        Field(
            f"{kind}{rows[0].metric.upper()} % (95%)",
            lambda r: numbers.rate(r.error_rate, r.words, r.error_rate_interval),
            about=["error_rate", "error_rate_interval"],
        ),
        said("Speed", "speed", {"best": best, "worse": worse}),
        said("Accuracy", "accuracy", {}),
        said("Pareto", "pareto", {}, detail=False),
    ]


def _section(
    key: str, title: str, guide: str, rows: Sequence[Choice], table: Table, fastest: str
) -> Section:
    if ranked := [row for row in rows if row.clips]:
        first, unit = ranked[0], "word" if ranked[0].metric == "wer" else "character"
        size = [
            counted(first.clips, "clip"),
            *([counted(first.words, unit)] if first.words else []),
        ]
        title += f": {', '.join(size)}"
        if first.clips_left_out:
            table.notes.insert(
                0,
                f"Compared on the {size[0]} that all finished, leaving out "
                f"{first.clips_left_out:,} that only some did.",
            )
    verdicts = [_verdict(fastest, rows, "speed"), _verdict("Most accurate", rows, "accuracy")]
    return Section(key, title, guide, [table], list(filter(None, verdicts)))


def _verdict(claim: str, rows: Sequence[Choice], axis: str) -> str | None:
    leaders = [row for row in rows if getattr(row, axis) in ("best", "undecided")]
    systems = list(grouped(leaders, lambda row: row.system))
    if len(leaders) <= 1:
        return f"{claim}: {leaders[0].configuration}." if leaders else None
    if len(systems) > 1:
        return f"{claim}: undecided between {listed(systems)}."
    settings = [row.configuration.removeprefix(f"{row.system}, ") for row in leaders]
    return f"{claim}: {systems[0]}, undecided between {listed(settings)}."
