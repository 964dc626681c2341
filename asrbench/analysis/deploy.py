"""What to deploy: the fastest and the most accurate configuration that meets the budgets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from asrbench.analysis import accuracy, rtf
from asrbench.analysis.budgets import check_system
from asrbench.analysis.evidence import Evidence, Offline, Turned
from asrbench.analysis.ranking import Ranking
from asrbench.metrics import BUDGET_METRICS, METRICS, Metric
from asrbench.results.budget_row import BudgetRow
from asrbench.results.headline import Choice, Deployment, LiveChoice, OfflineChoice
from asrbench.results.report import Report
from asrbench.results.rows import BatchRow
from asrbench.results.samples import Samples
from asrbench.suite.budgets import Budget

#: A larger batch is worth its memory if it is this many times as fast.
BATCH_GAIN = 1.05
#: Speed is no use in a configuration that gets wrong over this share of what the most accurate
#: gets right, and at least this many points more.
LOST_SHARE, LOST_POINTS = 1 / 3, 10
#: The tables whose budgets bear on each use.
_TABLES = {
    "offline": ("accuracy", "slices", "rtf", "beam", "batch", "throughput", "load"),
    "live": ("streaming", "turns", "batch", "load", "load_limits"),
}
_SETTINGS = {"streaming": "chunk_ms", "turns": "silence_ms", "batch": "batch_size"}
Use = Literal["offline", "live"]


@dataclass
class _Candidate:
    row: Choice
    evidence: Evidence
    #: Its total RTF at that batch size, or the delay that a live ranking goes by.
    speed: float | None
    batch: BatchRow | None
    #: The budgets that bear on it.
    checks: list[BudgetRow]

    @property
    def unmet(self) -> list[BudgetRow]:
        return [check for check in self.checks if check.status in ("missed", "unmeasured")]

    @property
    def is_in_doubt(self) -> bool:
        return {check.status for check in self.unmet} == {"unmeasured"}


def rows(
    samples: Samples, report: Report, entries: Sequence[tuple[Any, Any]]
) -> Iterator[Deployment]:
    """From the rows and evidence of one ranking."""
    candidates = [_candidate(samples, report, *entry) for entry in entries if entry[0].clips]
    if not candidates:
        return
    live = isinstance(candidates[0].row, LiveChoice)
    use: Use = "live" if live else "offline"
    able = [own for own in candidates if not own.unmet]
    shared: dict[str, Any] = {
        "dataset": candidates[0].row.datasets[0],
        "use": use,
        "ruled_out": {
            own.row.configuration: ", ".join(dict.fromkeys(row.metric for row in own.unmet))
            for own in candidates
            if own.unmet
        },
        "in_doubt": [own.row.configuration for own in candidates if own.is_in_doubt],
    }
    if not able:
        yield from (Deployment(goal=goal, **shared) for goal in ("fastest", "most accurate"))
    speed, errors = ("word_delay_ms.p95", "streamed_wer") if live else ("rtf", "wer")
    if isinstance(candidates[0].evidence, Turned):
        speed, errors = "final_ms.median", "turn_wer"
    useless = _useless(able)
    usable = [own for own in able if own.row.configuration not in useless]
    speeds, rates = [own.speed for own in usable], [own.row.error_rate for own in usable]
    if found := _best(METRICS[speed], usable, speeds, rates):
        faster = [name for name, own in useless.items() if own is not None and own < found["speed"]]
        yield Deployment(goal="fastest", passed_over=faster, **shared, **found)
    speeds, rates = [own.speed for own in able], [own.row.error_rate for own in able]
    if found := _best(METRICS[errors], able, rates, speeds):
        yield Deployment(goal="most accurate", **shared, **found)


def _useless(able: list[_Candidate]) -> dict[str, float | None]:
    """The speeds of those with far too many errors. A budget on errors overrules this."""
    best = min((own.row.error_rate for own in able if own.row.error_rate is not None), default=0)
    most = best + max(LOST_SHARE * (100 - best), LOST_POINTS)
    return {
        own.row.configuration: own.speed
        for own in able
        if (own.row.error_rate or 0) > most and not any(map(_accepts_errors, own.checks))
    }


def _accepts_errors(check: BudgetRow) -> bool:
    return check.status == "met" and BUDGET_METRICS[check.metric].field in ("error_rate", "cer")


def _best(
    metric: Metric, able: list[_Candidate], values: list[float | None], others: list[float | None]
) -> dict[str, Any] | None:
    """The leader in `values`. Of leaders that are the same in it, the lowest in `others` wins."""
    ranking = Ranking(metric, [own.evidence for own in able], values)
    if not (leaders := ranking.leaders()):
        return None
    first = leaders[0]
    level = [n for n in leaders if n == first or ranking.verdict(first, n) == "same"]
    chosen = min(level, key=lambda n: others[n] or 0)
    results = [ranking.against(first, n) for n in leaders if n not in level]
    beaten = [ranking.against(first, n) for n in ranking.order if n not in leaders]
    own = able[chosen]
    return {
        "system": own.row.system,
        "configuration": own.row.configuration,
        "beam_size": own.evidence.beam_size,
        "chunk_ms": getattr(own.row, "chunk_ms", None),
        "silence_ms": getattr(own.row, "silence_ms", None),
        "batch_size": own.batch.batch_size if own.batch else 1,
        "speed": own.speed,
        "error_rate": own.row.error_rate,
        "peak_rss_bytes": _needed(own.batch, "peak_rss_bytes"),
        "peak_gpu_bytes": _needed(own.batch, "peak_nvml_bytes")
        or _needed(own.batch, "peak_cuda_bytes"),
        "same_as": [able[n].row.configuration for n in level if n != chosen],
        "undecided_with": [able[n].row.configuration for n in leaders if n not in level],
        "to_settle": next((result.to_settle for result in results if result), None),
        "speakers": next((result.found.speakers for result in beaten if result), None),
    }


def _needed(batch: BatchRow | None, name: str) -> int | None:
    """The most that any worker used."""
    readings = [getattr(batch, name) or 0, *batch.by_worker.get(name, ())] if batch else [0]
    return max(readings) or None


def _candidate(samples: Samples, report: Report, row: Choice, evidence: Evidence) -> _Candidate:
    """A configuration at its fastest batch size that meets the budgets, or else at batch 1."""
    own = _own_rows(samples, report, row, evidence)
    sizes = [batch for batch in own.batch if not batch.out_of_memory]
    alone = next((batch for batch in sizes if batch.batch_size == 1), None)

    def checks(batch: BatchRow | None) -> list[BudgetRow]:
        return _checks(samples.suite.budgets, own, row, batch)

    if isinstance(row, LiveChoice):
        delay_ms = row.final_ms.median if row.silence_ms else row.word_delay_p95_ms
        return _Candidate(row, evidence, delay_ms, alone, checks(alone))
    assert isinstance(row, OfflineChoice) and isinstance(evidence, Offline)
    best = _Candidate(row, evidence, row.total_rtf, alone, checks(alone))
    if not (evidence.is_own_beam and row.total_rtf and alone and alone.audio_s_per_s):
        return best
    for batch in sizes:
        gain = (batch.audio_s_per_s or 0) / alone.audio_s_per_s
        as_accurate = (batch.error_rate or 0) <= (alone.error_rate or 0) + METRICS["wer"].floor
        if batch.mode == "offline" and gain and as_accurate and not batch.failed:
            speed = row.total_rtf / gain
            other = _Candidate(row, replace(evidence, batch_gain=gain), speed, batch, checks(batch))
            if not other.unmet and (best.unmet or speed * BATCH_GAIN < (best.speed or 0)):
                best = other
    return best


def _own_rows(samples: Samples, report: Report, row: Choice, evidence: Evidence) -> Report:
    """The report with only the rows that describe this configuration on this dataset."""
    dataset, live = row.datasets[0], isinstance(row, LiveChoice)
    tables: dict[str, Any] = {
        name: getattr(report, name) for names in _TABLES.values() for name in names
    }
    if samples.suite.budgets and isinstance(evidence, Offline) and not evidence.is_own_beam:
        system = evidence.system.model_copy(update={"beam_size": evidence.beam_size})
        tables["accuracy"], tables["slices"], tables["rtf"] = (
            make(samples, system) for make in (accuracy.rows, accuracy.slice_rows, rtf.rows)
        )
    wanted = {
        "system": row.system,
        "dataset": dataset,
        "traffic": "streams" if live else "requests",
    }
    return report.model_copy(
        update={
            name: [r for r in rows if all(getattr(r, k, v) == v for k, v in wanted.items())]
            for name, rows in tables.items()
        }
    )


def _checks(
    budgets: Sequence[Budget], own: Report, row: Choice, batch: BatchRow | None
) -> list[BudgetRow]:
    """A budget that names a setting is checked there, and any other at the candidate's settings."""
    live = isinstance(row, LiveChoice)
    settings = {
        "chunk_ms": getattr(row, "chunk_ms", None),
        "silence_ms": getattr(row, "silence_ms", None),
        "batch_size": batch.batch_size if batch else 1,
    }
    scored_by = "silence_ms" if settings["silence_ms"] else "chunk_ms"
    found: list[BudgetRow] = []
    for budget in budgets:
        if budget.system not in (None, row.system):
            continue
        metric = BUDGET_METRICS[budget.metric]
        if live and budget.table == "accuracy" and "streaming" in metric.tables:
            budget = budget.model_copy(update={scored_by: settings[scored_by]})
        if budget.table == "streaming" and not settings["chunk_ms"]:
            continue
        for table, key in _SETTINGS.items():
            if budget.table == table and key not in budget.selection:
                budget = budget.model_copy(update={key: settings[key]})
        memory_only = live and budget.table == "batch" and metric.kind != "memory"
        if budget.table in _TABLES["live" if live else "offline"] and not memory_only:
            found += check_system(budget, row.system, own)
    return found
