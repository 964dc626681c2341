"""The sentences under a ranking: what to deploy, and what limits that."""

from collections.abc import Iterator, Sequence

from asrbench.report import numbers
from asrbench.report.blocks import Alert
from asrbench.report.numbers import counted, listed
from asrbench.report.sections.build import grouped, why_empty
from asrbench.report.sections.versus import scope
from asrbench.results.headline import Choice, Deployment, LiveChoice

#: A transcript with this error rate, in percent, is of no use to anyone.
HOPELESS = 50


def to_deploy(picks: Sequence[Deployment], rows: Sequence[Choice]) -> list[str]:
    """A sentence for each goal, and one for what the budgets rule out."""
    ranked = {row.configuration: row for row in rows if row.clips}
    if not ranked:
        return [f"Nothing to rank: {why_empty(rows[0])}."]
    if not picks:
        return []
    ruled_out = [*_ruled_out(picks[0])]
    if not picks[0].system:
        meets = "is known to meet" if picks[0].in_doubt else "meets"
        return [Alert(f"Nothing {meets} the budgets."), *ruled_out]
    if len(ranked) - len(picks[0].ruled_out) == 1:
        return [
            f"{'Within the budgets: ' * bool(ruled_out)}{_described(picks[0], ranked)}.",
            *_cautions(picks, ranked),
            *ruled_out,
        ]
    return [*(_sentence(pick, ranked) for pick in picks), *_cautions(picks, ranked), *ruled_out]


def _ruled_out(pick: Deployment) -> Iterator[str]:
    alike = grouped(pick.ruled_out, lambda name: (name in pick.in_doubt, pick.ruled_out[name]))
    for (in_doubt, metrics), names in alike.items():
        claim = "Not known to meet" if in_doubt else "Ruled out by"
        yield f"{claim} the {metrics} budget: {listed(names)}."


def _cautions(picks: Sequence[Deployment], ranked: dict[str, Choice]) -> Iterator[str]:
    """What keeps speed alone from recommending an engine."""

    def errors(row: Choice) -> str:
        return f"{row.metric.upper()} {error_rate(row, bare=True)}"

    if passed := [f"{name} ({errors(ranked[name])})" for name in picks[0].passed_over]:
        yield f"Faster, but with far too many errors: {listed(passed, 3)}."
    best = ranked[picks[-1].configuration or ""]
    if best.error_rate is None and len(ranked) > 1:
        yield "Accuracy is unknown, so read the transcripts before choosing."
    elif (best.error_rate or 0) >= HOPELESS:
        yield Alert(
            f"Too many errors to deploy: {errors(best)} at best. "
            "Check the language and the references."
        )


def _sentence(pick: Deployment, ranked: dict[str, Choice]) -> str:
    claim = "Quickest" if (pick.use, pick.goal) == ("live", "fastest") else pick.goal.capitalize()
    claim += " usable" * bool(pick.passed_over)
    claim += " within the budgets" * bool(pick.ruled_out)
    level = f" As good: {listed(pick.same_as, 3)}." if pick.same_as else ""
    if not pick.undecided_with:
        return " ".join([f"{claim}: {_described(pick, ranked)}.{level}", *scope(pick.speakers)])
    open_ = [ranked[name] for name in (pick.configuration, *pick.undecided_with) if name]
    systems = list(grouped(open_, lambda row: row.system))
    setting = "wait" if pick.silence_ms else "chunk size" if pick.use == "live" else "beam size"
    who = (
        f"undecided between {listed(systems)}"
        if systems[1:]
        else f"{systems[0]}, {setting} undecided"
    )
    settle = f"; {pick.to_settle}" if pick.to_settle else ""
    return f"{claim}: {who}{settle}. Ahead so far: {_described(pick, ranked)}."


def _described(pick: Deployment, ranked: dict[str, Choice]) -> str:
    """A configuration with its settings, then its figures and its memory in brackets."""
    row = ranked[pick.configuration or ""]
    beam = row.conditions.beam_size
    settings = [
        f"beam {beam}" if isinstance(beam, int) else "",
        f"{pick.chunk_ms} ms chunks" if pick.chunk_ms else f"batch {pick.batch_size}",
    ]
    speed = f"RTF {numbers.timing(pick.speed)}"
    if isinstance(row, LiveChoice):
        speed = f"p95 {word_delay(row)} {numbers.word_ms(pick.speed)} ms"
        if row.silence_ms:
            settings[1] = row.configuration.removeprefix(f"{row.system}, ")
            speed = f"median {numbers.ms(pick.speed)} ms, {numbers.fixed(row.cut_off)}% cut off"
    figures = [
        speed if pick.speed is not None else "",
        f"{row.metric.upper()} {error_rate(row, bare=True)}" if row.error_rate is not None else "",
        f"{numbers.mib(pick.peak_rss_bytes)} MiB" if pick.peak_rss_bytes else "",
        f"{numbers.mib(pick.peak_gpu_bytes)} MiB of GPU" if pick.peak_gpu_bytes else "",
        f"failed on {counted(row.failed, 'clip')}" if row.failed else "",
    ]
    name, said = (", ".join(filter(None, part)) for part in ([pick.system, *settings], figures))
    return f"{name} ({said})" if said else name


def word_delay(row: LiveChoice) -> str:
    return "machine-aligned " * row.machine_aligned + "word delay"


def error_rate(row: Choice, bare: bool = False) -> str:
    return numbers.percent(row.error_rate, row.words, row.error_rate_interval, bare=bare)


def left_out(rows: Sequence[Choice]) -> list[str]:
    row = max(rows, key=lambda row: row.clips)
    if not row.clips_left_out:
        return []
    return [
        f"Compared on the {counted(row.clips, 'clip')} that all finished, leaving out "
        f"{row.clips_left_out:,} that only some did."
    ]
