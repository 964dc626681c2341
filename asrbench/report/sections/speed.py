"""Offline speed: by duration band, by stage, and over the run."""

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.blocks import Alert, Section
from asrbench.report.sections.build import (
    CLIPS,
    Field,
    build,
    error_rates,
    figure,
    label,
    whose,
    why_empty,
    without_repeats,
)
from asrbench.results.report import Report
from asrbench.results.rows import EMPTY_BAND, RtfRow
from asrbench.stages import STAGES

BAND = label("Band", lambda row: band_label(row.band_s))


def rtf(report: Report) -> Section:
    rows = without_repeats([row for row in report.rtf if why_empty(row) != EMPTY_BAND])
    figures = [
        figure("Total RTF", "total_rtf", numbers.timing),
        *error_rates(rows),
        Field(
            "RTF median (95%)",
            lambda r: numbers.timing(r.median, r.median_interval),
            about=["median"],
        ),
        figure("Across workers, ±%", "precision", numbers.significant, optional=True, detail=True),
        Field(
            "RTF p95 (95%)",
            lambda r: numbers.p95(numbers.timing(r.p95, r.p95_interval), r.p95_rough),
            about=["p95"],
        ),
        CLIPS,
        figure("Calls", "n", numbers.fixed, detail=True),
    ]
    return Section(
        "rtf",
        "RTF by duration band",
        "Lower is faster: an RTF of 0.1 takes 6 minutes for an hour of audio. A line that falls "
        "to the right has a fixed cost for each call, which short clips feel most. Intervals "
        "cover the choice of clips and of workers. Each row is of its own finished clips. “Across "
        "workers” is how far the median on these same clips could move if it were run again.",
        [build(rows, [*whose(report), BAND], figures)],
    )


def staged(report: Report) -> tuple[list[RtfRow], list[str]]:
    """The production band's rows that have stage times, and those stages in order."""
    timed = [row for row in report.rtf if row.stage_ms]
    rows = [row for row in timed if row.band_s == report.production_band] or timed
    return rows, [s for s in (*STAGES, "unmarked") if any(s in row.stage_ms for row in rows)]


def stages(report: Report) -> Section:
    rows, names = staged(report)

    def stage(name: str) -> Field:
        return Field(f"{name}, ms", lambda row: numbers.significant(row.stage_ms.get(name)))

    total = Field("Whole call, ms", lambda row: numbers.significant(sum(row.stage_ms.values())))
    return Section(
        "stages",
        "Time per stage",
        "The mean time of a call in each stage inside the timer. The widest part is the one "
        "worth speeding up. “unmarked” is time that the adapter assigns to no stage.",
        [build(rows, [*whose(report), BAND], [*map(stage, names), total], folded=True)],
    )


def iterations(report: Report) -> Section:
    return Section(
        "iterations",
        "Every call, over the run",
        "Each dot is one timed offline call, and the line is their running median. Where clips "
        "were repeated, a call is shown against the usual time for its own clip, so a line that "
        "climbs means heat or memory pressure and not a change of clips.",
        [],
        [
            Alert(f"Drift: {drift.system} got {drift.percent:.0f}% slower over {span}.")
            for drift in report.drift
            for span in ["the run" if drift.over == "run" else "each worker's life"]
        ],
    )
