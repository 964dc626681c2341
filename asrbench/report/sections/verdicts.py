"""The sentences of the answer: who wins, or that it is undecided, and what limits it."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from asrbench.report import numbers
from asrbench.report.numbers import counted, listed
from asrbench.report.sections.build import grouped, why_empty
from asrbench.results.headline import Choice, OfflineChoice
from asrbench.results.stats import MIN_WORKERS


def rtf(row: OfflineChoice) -> str:
    return numbers.timing(row.rtf, row.rtf_interval, bare=True)


def error_rate(row: Choice) -> str:
    return numbers.rate(row.error_rate, row.words, row.error_rate_interval, bare=True) + "%"


def left_out(rows: Sequence[Choice]) -> list[str]:
    row = max(rows, key=lambda row: row.clips)
    if not row.clips_left_out:
        return []
    return [
        f"Compared on the {counted(row.clips, 'clip')} that all finished, leaving out "
        f"{row.clips_left_out:,} that only some did."
    ]


def too_few_workers(rows: Sequence[OfflineChoice]) -> list[str]:
    systems = grouped((row for row in rows if row.clips), lambda row: row.system)
    few = [system for system, own in systems.items() if own[0].workers < MIN_WORKERS]
    if not few or len(systems) < 2:
        return []
    return [
        f"It takes {MIN_WORKERS} fresh workers to call one system faster, and {listed(few)} had "
        "fewer. Raise rtf.repeats."
    ]


class Claim(NamedTuple):
    superlative: str
    #: The rows' fields that hold the standing and the figure.
    standing: str
    value: str
    quantity: str
    show: Callable[[Any], str]


def verdicts(rows: Sequence[Choice], speed: Claim, setting: str) -> list[str]:
    accuracy = Claim("Most accurate", "accuracy", "error_rate", rows[0].metric.upper(), error_rate)
    ranked = [row for row in rows if row.clips]
    if not ranked:
        return [f"Nothing to rank: {why_empty(rows[0])}."]
    claims = [c for c in (speed, accuracy) if any(getattr(r, c.value) is not None for r in ranked)]
    if len(ranked) == 1:
        said = ", ".join(f"{claim.quantity} {claim.show(ranked[0])}" for claim in claims)
        return [f"{ranked[0].configuration}: {said}."] if said else []
    return [line for claim in claims if (line := _verdict(claim, ranked, setting))]


def _verdict(claim: Claim, rows: Sequence[Choice], setting: str) -> str | None:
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
