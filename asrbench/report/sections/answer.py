"""The answer: which configuration to choose, offline and live."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.blocks import Alert, Section, Table
from asrbench.report.numbers import counted, listed
from asrbench.report.sections.build import Field, build, figure, grouped, label, why_empty
from asrbench.results.headline import Choice, LiveChoice, OfflineChoice
from asrbench.results.report import Report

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


def rtf(row: OfflineChoice) -> str:
    return numbers.timing(row.rtf, row.rtf_interval, bare=True)


def error_rate(row: Choice) -> str:
    return numbers.rate(row.error_rate, row.words, row.error_rate_interval, bare=True) + "%"


def _offline(key: str, rows: list[OfflineChoice]) -> Section:
    figures = [
        Field("RTF median (95%)", lambda r: numbers.timing(r.rtf, r.rtf_interval)),
        Field("RTF p95", lambda r: numbers.p95(numbers.timing(r.rtf_p95), r.p95_rough)),
        *_standing(rows, "", "fastest", "slower"),
    ]
    speed = _Claim("Fastest", "speed", "rtf", "RTF", rtf)
    audio = f"{band_label(rows[0].band_s)} clips of {listed(rows[0].datasets, 3)}"
    return Section(
        key,
        f"Offline, {audio}{_size(rows)}",
        f"RTF is processing time over audio duration, one clip at a time. {_FRONT}",
        [_noted(build(rows, [_NAME], figures), rows)],
        _verdicts(rows, speed, "beam size"),
    )


def _live(key: str, rows: list[LiveChoice]) -> Section:
    def delay(row: LiveChoice) -> str:
        text = numbers.word_ms(row.word_delay_p95_ms, row.word_delay_p95_interval)
        return numbers.p95(text, row.p95_rough)

    figures = [
        Field(
            "Word delay p95, ms (95%)",
            delay,
            about=["word_delay_p95_ms"],
        ),
        figure("Words timed", "timed_words", numbers.fixed, detail=True),
        figure("Look-ahead, ms", "lookahead_ms", numbers.ms, detail=True),
        *_standing(rows, "Streamed ", "quickest", "later"),
    ]
    table = build(
        rows, [_NAME], figures, instead=lambda r: why_empty(r) if r.keeps_up else CANNOT_KEEP_UP
    )
    clock = next((row.clock for row in rows if row.clock), None)
    speed = _Claim(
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
        [_noted(table, rows)],
        _verdicts(rows, speed, "chunk size")
        + ([Alert(f"Cannot keep up: {listed(slow, 2)}.")] if slow else []),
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
            about=["error_rate"],
        ),
        said("Speed", "speed", {"best": best, "worse": worse}),
        said("Accuracy", "accuracy", {}),
        said("Pareto", "pareto", {}, detail=False),
    ]


def _size(rows: Sequence[Choice]) -> str:
    row = max(rows, key=lambda row: row.clips)
    unit = "word" if row.metric == "wer" else "character"
    words = f", {counted(row.words, unit)}" if row.words else ""
    return f": {counted(row.clips, 'clip')}{words}" if row.clips else ""


def _noted(table: Table, rows: Sequence[Choice]) -> Table:
    row = max(rows, key=lambda row: row.clips)
    if row.clips_left_out:
        table.notes.insert(
            0,
            f"Compared on the {counted(row.clips, 'clip')} that all finished, leaving out "
            f"{row.clips_left_out:,} that only some did.",
        )
    return table


class _Claim(NamedTuple):
    superlative: str
    #: The rows' fields that hold the standing and the figure.
    standing: str
    value: str
    quantity: str
    show: Callable[[Any], str]


def _verdicts(rows: Sequence[Choice], speed: _Claim, setting: str) -> list[str]:
    accuracy = _Claim("Most accurate", "accuracy", "error_rate", rows[0].metric.upper(), error_rate)
    ranked = [row for row in rows if row.clips]
    if not ranked:
        return [f"Nothing to rank: {why_empty(rows[0])}."]
    claims = [c for c in (speed, accuracy) if any(getattr(r, c.value) is not None for r in ranked)]
    if len(ranked) == 1:
        said = ", ".join(f"{claim.quantity} {claim.show(ranked[0])}" for claim in claims)
        return [f"{ranked[0].configuration}: {said}."] if said else []
    return [line for claim in claims if (line := _verdict(claim, ranked, setting))]


def _verdict(claim: _Claim, rows: Sequence[Choice], setting: str) -> str | None:
    leaders = [row for row in rows if getattr(row, claim.standing) in ("best", "undecided")]
    if not leaders:
        return None
    leaders.sort(key=attrgetter(claim.value))
    span = " to ".join(dict.fromkeys(claim.show(row) for row in (leaders[0], leaders[-1])))
    systems = list(grouped(leaders, lambda row: row.system))
    if len(leaders) == 1:
        who = leaders[0].configuration
    elif len(systems) == 1:
        who = f"{systems[0]}, {setting} undecided"
    else:
        who = f"undecided between {listed(systems)}"
    return f"{claim.superlative}: {who} ({claim.quantity} {span})."
