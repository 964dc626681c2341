"""Each system against the baseline: a sentence for each, and a table of every metric."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from asrbench.metrics import METRICS
from asrbench.report import numbers
from asrbench.report.blocks import Section, Table
from asrbench.report.numbers import counted
from asrbench.report.sections.build import Field, build, grouped, label, whose
from asrbench.results.headline import Versus
from asrbench.results.report import Report
from asrbench.results.rows import StreamingRow
from asrbench.results.turns import TurnRow

V = TypeVar("V", bound=Versus)

#: What a sentence tells of. From each group it takes the first metric that was measured.
TOLD = (
    ("rtf", "audio_hours_per_compute_hour"),
    ("wer", "streamed_wer", "turn_wer"),
    ("entity_recall",),
    ("hallucination_rate",),
    ("final_ms.median", "word_delay_ms", "final_delay_ms"),
    ("peak_rss_bytes",),
    ("peak_nvml_bytes", "peak_cuda_bytes"),
    ("cost_per_audio_hour",),
)


def sentences(report: Report, rows: Sequence[Versus], dataset: str, baseline: str) -> list[str]:
    """One for each other system that is given the dataset, whose first may stand in as baseline."""
    given = [row.system for row in report.accuracy if row.dataset == dataset]
    baseline = baseline if baseline in given else given[0]
    own = (row for row in rows if (row.dataset, row.baseline) == (dataset, baseline))
    by_system = grouped(own, lambda row: row.system)
    return [
        f"{opening(system, baseline)} {said(report, system, dataset, by_system.get(system, []))}"
        for system in given
        if system != baseline
    ]


def opening(system: str, baseline: str) -> str:
    return f"{system} against {baseline}:"


def _failures(report: Report, system: str, dataset: str) -> list[str]:
    files = [row for row in report.accuracy if (row.system, row.dataset) == (system, dataset)]
    played: list[StreamingRow | TurnRow] = [*report.streaming, *report.turns]
    live = [row for row in played if (row.system, row.dataset) == (system, dataset)]
    failed = max(row.failed for row in (*files, *live))
    paces = [row.keeps_up for row in live if row.keeps_up is not None]
    return [
        *([f"It failed on {counted(failed, 'clip')}."] if failed else []),
        *(["It cannot keep up with real time."] if paces and not any(paces) else []),
    ]


def told(known: Mapping[str, V]) -> list[V]:
    """Of some rows by their metric, those that a sentence tells of."""
    return [known[own[0]] for group in TOLD if (own := [name for name in group if name in known])]


def said(report: Report, system: str, dataset: str, rows: Iterable[Versus]) -> str:
    """How a system differs from another, and what limits that."""
    chosen = told({row.metric: row for row in rows})
    changes = "; ".join(map(_phrase, chosen)) or "no figure was measured for both"
    notes = [
        f"To decide {numbers.listed([*map(_subject, own)])}, {step}."
        for step, own in grouped(chosen, lambda row: row.to_settle).items()
        if step
    ]
    speakers = next(
        (row.speakers for row in chosen if row.speakers and row.verdict != "undecided"), 0
    )
    return " ".join([f"{changes}.", *_failures(report, system, dataset), *notes, *scope(speakers)])


def scope(speakers: int | None) -> list[str]:
    if not speakers:
        return []
    these = "this one speaker" if speakers == 1 else f"these {speakers} speakers"
    return [f"Accuracy holds for {these}."]


def _subject(row: Versus) -> str:
    return "speed" if row.metric in TOLD[0] else row.title


def _phrase(row: Versus) -> str:
    """A change in plain words, with its interval."""
    size, ends = _in_times(row) if row.change_unit == "%" else _in_units(row)
    span = f" ({' to '.join(ends)})" if len(set(ends)) > 1 else ""
    if row.verdict == "same" and row.metric != "cost_per_audio_hour":
        unit = "times" if row.change_unit == "%" else row.change_unit
        return f"the same {_subject(row)}{span and f'{span[:-1]} {unit})'}"
    return size + span + ", undecided" * (row.verdict == "undecided")


def _in_units(row: Versus) -> tuple[str, list[str]]:
    sign = -1 if row.change < 0 and row.verdict != "same" else 1
    way = ("lower", "higher") if row.change_unit == "points" else ("shorter", "longer")
    ends = [_amount(row, end) for end in sorted(sign * end for end in row.interval or ())]
    if not row.change:
        return f"equal {row.title} so far", ends
    return f"{row.title} {_amount(row, abs(row.change))} {row.change_unit} {way[sign > 0]}", ends


def _in_times(row: Versus) -> tuple[str, list[str]]:
    ratios = [1 + change / 100 for change in (row.change, *(row.interval or ()))]
    quicker = row.metric == "rtf" and (ratios[0] <= 1 or row.verdict == "same")
    times, *ends = (_times(1 / max(ratio, 1e-12) if quicker else ratio) for ratio in ratios)
    if row.metric == "cost_per_audio_hour":
        costs = map(numbers.significant, (row.value, row.baseline_value))
        return "{} an audio hour against {}, ".format(*costs) + f"{times} times the cost", ends
    if row.metric == "rtf":
        return (
            (f"{times} times as fast", ends[::-1])
            if quicker
            else (f"takes {times} times as long", ends)
        )
    return f"{times} times the {row.title}", ends


def _times(ratio: float) -> str:
    return numbers.fixed(ratio, 2) if 0.5 < ratio < 2 else numbers.significant(ratio)


def _amount(row: Versus, change: float) -> str:
    if row.change_unit == "ms":
        return numbers.ms(change)
    width = row.interval[1] - row.interval[0] if row.interval else 1
    return numbers.fixed(change, 2 if row.change_unit == "points" and 0.01 < width < 1 else 1)


def _signed(row: Versus) -> str:
    def signed(change: float | None) -> str:
        text = _amount(row, change or 0)
        return text if text.startswith("-") else f"+{text}"

    return numbers.with_interval(row.change, row.interval, signed)


def figure(row: Versus) -> str:
    """A change and its interval with no unit: a ratio, or a difference with its sign."""
    if row.change_unit != "%":
        return _signed(row)
    return numbers.with_interval(row.change, row.interval, lambda end: _times(1 + end / 100))


def _change(row: Versus) -> str:
    value, _, interval = _signed(row).partition(" ")
    return f"{value}{'' if row.change_unit == '%' else ' '}{row.change_unit} {interval}".strip()


def _value(row: Versus, amount: float) -> str:
    return numbers.amount(amount, METRICS[row.metric].unit)


FIELDS = [
    Field("Change (95%)", _change),
    label("Verdict", lambda row: row.verdict),
    Field("Its own", lambda row: _value(row, row.value), detail=True),
    Field("Baseline's", lambda row: _value(row, row.baseline_value), detail=True),
    label("At", lambda row: row.where, detail=True),
    label("To decide", lambda row: row.to_settle or "", detail=True),
]


def _table(report: Report) -> Table:
    stand_ins = any(row.baseline != report.baseline for row in report.versus)
    against = [label("Against", lambda row: row.baseline)] if stand_ins else []
    names = [*whose(report), *against, label("Metric", lambda row: row.title)]
    return build(
        report.versus, names, FIELDS, title=f"Every metric against {report.baseline}", folded=True
    )


def section(report: Report) -> Section:
    return Section(
        "versus",
        "Against the baseline",
        "Each change is on the clips that both systems finished. Their conditions are under the "
        "sections that follow.",
        [_table(report)],
    )
