"""The answer for each dataset: each system against the baseline, and what to deploy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from asrbench.data.bands import band_label
from asrbench.report import numbers
from asrbench.report.blocks import Alert, Section
from asrbench.report.numbers import counted, listed
from asrbench.report.sections import turns, versus
from asrbench.report.sections.build import SYSTEM, Field, build, figure, grouped, why_empty
from asrbench.report.sections.verdicts import left_out, to_deploy
from asrbench.results.headline import Choice, LiveChoice, OfflineChoice
from asrbench.results.report import Report
from asrbench.results.rows import NOT_APPLICABLE, UNDISCLOSED, AccuracyRow

CANNOT_KEEP_UP = Alert("CANNOT KEEP UP with real time: its delay grows without limit")
CLOCKS = {
    "replay": "on the replay clock, which skips the waits and keeps the backlog",
    "paced": "paced in real time",
}
_FRONT = (
    "Lower left is better, and bars are 95% intervals. The dashed line joins the Pareto front: "
    "as measured, nothing else is both as quick and as accurate."
)
_PARETO = Field(
    "Pareto", lambda row: row.pareto or numbers.MISSING, numeric=False, detail=True, optional=True
)


@dataclass
class Answer:
    """What a run says about one dataset."""

    dataset: str
    title: str
    #: A sentence for each system against the baseline.
    versus: list[str]
    #: The offline and the live ranking, each with what to deploy as its findings.
    rankings: list[Section]


def answers(report: Report) -> list[Answer]:
    found = []
    for number, (dataset, rows) in enumerate(
        grouped(report.accuracy, lambda r: r.dataset).items(), 1
    ):
        offline = [row for row in report.headline if row.datasets == [dataset]]
        live = [row for row in report.live_headline if row.datasets == [dataset]]
        ranked_live = _turns if live and live[0].silence_ms else _live
        rankings = [
            *([_offline(f"offline-{number}", report, offline)] if offline else []),
            *([ranked_live(f"live-{number}", report, live)] if live else []),
        ]
        rankings = [section for section in rankings if _has_figures(section)]
        sentences = versus.sentences(report, report.versus, dataset, report.baseline or "")
        if rankings or sentences:
            found.append(Answer(dataset, _title(dataset, [*rows, *live]), sentences, rankings))
    return found


def _has_figures(section: Section) -> bool:
    """A dataset with no speech has no error rate, and perhaps no times either."""
    return any(column.numeric for column in section.tables[0].columns)


def _title(dataset: str, rows: Sequence[AccuracyRow | Choice]) -> str:
    sampled = next(filter(None, (row.conditions.durations.sampled for row in rows)), None)
    if not sampled:
        return dataset
    return "{}: estimates for the whole dataset, from {:,} of {:,} clips".format(dataset, *sampled)


def _beam(row: Choice) -> str:
    size = row.conditions.beam_size
    return str(size) if isinstance(size, int) else numbers.MISSING


def _offline(key: str, report: Report, rows: list[OfflineChoice]) -> Section:
    def by_call(row: OfflineChoice) -> str:
        if row.rtf is None:
            return numbers.MISSING
        return (
            f"{numbers.timing(row.rtf)} / {numbers.p95(numbers.timing(row.rtf_p95), row.p95_rough)}"
        )

    figures = [
        Field(
            "Total RTF (95%)",
            lambda r: numbers.timing(r.total_rtf, r.total_rtf_interval),
            optional=True,
        ),
        _error_rate(rows, ""),
        Field("RTF median / p95", by_call, optional=True),
        Field("ms median / p95", lambda row: numbers.spread(row.call_ms), optional=True),
        _PARETO,
    ]
    sizes = {row.conditions.beam_size for row in rows}
    beam = [Field("Beam", _beam)] if sizes - {1, NOT_APPLICABLE, UNDISCLOSED} else []
    band = f", {band_label(rows[0].band_s)} clips" if rows[0].band_s != (0, None) else ""
    return Section(
        key,
        f"Offline{band}{_size(rows)}",
        f"RTF is processing time over audio duration, here one clip at a time. {_FRONT}",
        [build(rows, [SYSTEM, *beam], figures)],
        _to_deploy(report, rows, "offline"),
        [
            *left_out(rows),
            *_timed_later(rows),
            *_absent(report, rows, report.accuracy, "accuracy or rtf"),
        ],
    )


def _timed_later(rows: list[OfflineChoice]) -> list[str]:
    def why(row: OfflineChoice) -> str:
        return f"{numbers.fixed(row.slowdown, 2)}, the slowdown that {row.anchor} showed"

    return [
        f"Timed in a later sitting: {listed([row.configuration for row in own])}. Times here "
        f"are divided by {cause}."
        for cause, own in grouped((row for row in rows if row.anchor), why).items()
    ]


def _turns(key: str, report: Report, rows: list[LiveChoice]) -> Section:
    table = build(
        rows,
        [SYSTEM, turns.WAIT],
        [turns.FINAL, turns.CUT_OFF, _error_rate(rows, ""), turns.AFTER_WAIT, _PARETO],
        instead=lambda r: CANNOT_KEEP_UP if r.keeps_up is False else why_empty(r),
    )
    return Section(
        key,
        f"Live, from the end of speech{_size(rows)}",
        f"{turns.MEANING} {_FRONT}",
        [table],
        _to_deploy(report, rows, "live"),
        [*left_out(rows), *turns.missed(rows), *_absent(report, rows, report.turns, "turns")],
    )


def _live(key: str, report: Report, rows: list[LiveChoice]) -> Section:
    def delay(row: LiveChoice) -> str:
        text = numbers.word_ms(row.word_delay_p95_ms, row.word_delay_p95_interval)
        return numbers.p95(text, row.p95_rough)

    bounded = " (95%)" if any(row.word_delay_p95_interval for row in rows) else ""
    aligned = " (machine-aligned)" * any(row.machine_aligned for row in rows)
    word = Field(f"p95 word delay{aligned}, ms{bounded}", delay, optional=True)
    final = figure("Final text, ms median / p95", "final_delay_ms", numbers.spread)
    timed = any(row.word_delay_p95_ms is not None for row in rows)
    figures = [
        word if timed else final,
        _error_rate(rows, "Streamed "),
        *([final] if timed else []),
        figure("Look-ahead, ms", "lookahead_ms", numbers.ms, detail=True, optional=True),
        _PARETO,
    ]
    table = build(
        rows,
        [SYSTEM, Field("Chunk", lambda r: f"{r.chunk_ms} ms")],
        figures,
        instead=lambda r: CANNOT_KEEP_UP if r.keeps_up is False else why_empty(r),
    )
    clock = next((row.clock for row in rows if row.clock), None)
    slow = [row.configuration for row in rows if row.keeps_up is False]
    doubts = [
        f"{what} for {listed(list(grouped(own, lambda row: row.system)))}: {why}."
        for name, what in (
            ("word_delay_p95_ms", "No word delay"),
            ("keeps_up", "Keeping up is undecided"),
        )
        for why, own in grouped(rows, lambda row: row.reasons.get(name)).items()  # noqa: B023
        if why
    ]
    return Section(
        key,
        f"Live{f', {clock} clock' if clock else ''}{_size(rows)}",
        "Word delay runs from the end of a spoken word until it is shown to stay. "
        + (f"Every configuration is {CLOCKS[clock]}. " if clock else "")
        + _FRONT * timed,
        [table],
        _to_deploy(report, rows, "live")
        + ([Alert(f"Cannot keep up: {listed(slow, 2)}.")] if slow else []),
        [*left_out(rows), *doubts, *_absent(report, rows, report.streaming, "streaming")],
    )


def _to_deploy(report: Report, rows: Sequence[Choice], use: str) -> list[str]:
    picks = [
        pick for pick in report.deploy if (pick.use, [pick.dataset]) == (use, rows[0].datasets)
    ]
    return to_deploy(picks, rows)


def _absent(report: Report, rows: Sequence[Choice], table: Sequence[Any], key: str) -> list[str]:
    """Why each system that a ranking lacks is not in it."""
    (dataset,), listed_here = rows[0].datasets, {row.system for row in rows}
    given = {row.system for row in report.accuracy if row.dataset == dataset}

    def why(system: str) -> str:
        own = (why_empty(r) for r in table if (r.system, r.dataset) == (system, dataset))
        reason = next(own, None) or f"`measure` does not name {key}"
        return (
            reason.removeprefix(f"{NOT_APPLICABLE}: ")
            if system in given
            else "not given this dataset"
        )

    missing = [system.name for system in report.systems if system.name not in listed_here]
    return [
        f"Not here: {listed(names)} ({reason})." for reason, names in grouped(missing, why).items()
    ]


def _error_rate(rows: Sequence[Choice], kind: str) -> Field:
    return Field(
        f"{kind}{rows[0].metric.upper()} % (95%)",
        lambda r: numbers.rate(r.error_rate, r.words, r.error_rate_interval),
        about=["error_rate"],
        optional=True,
    )


def _size(rows: Sequence[Choice]) -> str:
    row = max(rows, key=lambda row: row.clips)
    unit = "word" if row.metric == "wer" else "character"
    words = f", {counted(row.words, unit)}" if row.words else ""
    return f": {counted(row.clips, 'clip')}{words}" if row.clips else ""
