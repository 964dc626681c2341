"""Speech end to final text, at each wait."""

from collections.abc import Sequence
from typing import Any

from asrbench.report import numbers
from asrbench.report.blocks import Section
from asrbench.report.sections.build import (
    CLIPS,
    Field,
    build,
    error_rates,
    figure,
    label,
    whose,
    without_repeats,
)
from asrbench.results.report import Report
from asrbench.results.turns import TurnDelay

MEANING = (
    "Final text runs from the end of speech to the last turn's final text, on audio played in "
    "real time, and includes the wait. A shorter wait cuts more utterances off at a pause."
)


def wait(silence_ms: int | str) -> str:
    return "own" if silence_ms == "own" else f"{silence_ms} ms"


WAIT = Field("Wait", lambda row: wait(row.silence_ms))
FINAL = figure("Final text, ms median / p95", "final_ms", numbers.spread)
AFTER_WAIT = figure("After the wait", "after_wait_ms", numbers.spread)
CUT_OFF = figure("Cut off %", "cut_off", numbers.fixed)


def missed(rows: Sequence[Any]) -> list[str]:
    return [
        f"{row.system} marked no endpoint in {row.endpoints_missed:,} of {row.final_ms.n:,} "
        "utterances, which count as ended at `max_wait_s`."
        for row in rows
        if row.endpoints_missed
    ]


def _p99(delay: TurnDelay) -> str:
    return numbers.ms(delay.p99) + " (rough)" * (delay.p99_rough and delay.p99 is not None)


def turns(report: Report) -> Section:
    rows = without_repeats(report.turns)
    figures = [
        FINAL,
        figure("p99", "final_ms", _p99),
        AFTER_WAIT,
        Field(
            "Cut off % (95%)",
            lambda r: numbers.with_interval(r.cut_off, r.cut_off_interval, numbers.fixed),
        ),
        *error_rates(rows),
        CLIPS,
        figure("No speech", "no_speech", lambda n: numbers.fixed(n or None), optional=True),
        label("Given", lambda r: f"{r.chunk_ms} ms chunks" if r.chunk_ms else "whole turns", True),
    ]
    table = build(rows, [*whose(report), WAIT], figures)
    if sources := sorted({row.speech_end for row in rows if row.speech_end}):
        table.notes.append(f"The end of speech is from {numbers.listed(sources)}.")
    table.notes += missed(rows)
    return Section(
        "turns",
        "Turns: delay against cut-offs",
        f"{MEANING} Lower left is better, and each point is a wait, or the engine's own "
        "endpointing. Error rates are of the turns as they were cut.",
        [table],
    )
