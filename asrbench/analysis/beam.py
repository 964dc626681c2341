"""Speed and error rate for each beam size, slice by slice."""

from collections.abc import Iterator

from asrbench.analysis import figures
from asrbench.analysis.passes import completed
from asrbench.results import stats
from asrbench.results.conditions import conditions
from asrbench.results.coverage import is_cut, weights
from asrbench.results.rows import NOT_APPLICABLE, BeamRow
from asrbench.results.samples import Samples
from asrbench.suite.model import System


def _heard_at_every_size(samples: Samples, system: System, sizes: list[int]) -> set[str]:
    """A size that the time limit left with no clip at all does not count."""
    heard = (set(samples.calls_of(system.name, "offline", size)["clip"]) for size in sizes)
    return set.intersection(*[own for own in heard if own] or [set()])


def rows(samples: Samples, system: System) -> Iterator[BeamRow]:
    spec, engine = samples.suite.measures(system).beam, samples.engines.get(system.name)
    if not spec:
        return
    # A sweep that was added to a run has its system's own beam size from an earlier sitting.
    when = {frozenset(samples.sittings.of(system.name, "offline", size)) for size in spec.sizes}
    shared = _heard_at_every_size(samples, system, spec.sizes) if is_cut(samples.log) else None
    for beam_size in spec.sizes:
        # Only the passes that every beam size took part in, so that drift touches all alike.
        calls = samples.calls_of(system.name, "offline", beam_size)
        calls = calls[calls["repeat"] < spec.repeats]
        if shared is not None:
            calls = calls[calls["clip"].isin(shared)]
        if len(when) > 1:
            seconds = samples.sittings.paired_seconds(system.name, calls)
            calls = calls.assign(seconds=seconds, rtf=seconds / calls["audio_s"])
        fixed = engine is not None and not engine.abilities.beams
        if fixed or calls.empty:
            reason = f"{NOT_APPLICABLE}: the adapter takes no beam size"
            yield BeamRow(
                system=system.name,
                beam_size=beam_size,
                slice="all",
                conditions=conditions(samples, system, [], beam_size=beam_size),
                reasons={
                    "row": reason if fixed else figures.no_offline(samples, system, "offline")
                },
            )
            continue
        texts = samples.transcripts_of(system.name, "offline", beam_size).set_index("clip")
        heard = calls["clip"].unique()
        texts = texts.loc[heard].assign(weight=weights(samples, heard))
        made, calls = len(calls), completed(calls)
        calls = calls.assign(weight=texts["weight"].loc[calls["clip"]].to_numpy())
        failed = figures.failed_by_slice(samples, system, beam_size)
        for label, members in figures.slices(samples, calls["clip"]):
            timed = calls.iloc[members]
            transcripts = texts.loc[timed["clip"].unique()]
            reasons: figures.Reasons = {}
            fields = figures.scored(transcripts, reasons)
            yield BeamRow(
                system=system.name,
                beam_size=beam_size,
                slice=label,
                conditions=conditions(
                    samples, system, transcripts.index, beam_size=beam_size, of_all=True
                ),
                n=int((members < made).sum()),
                failed=failed.get(label, 0),
                rtf=stats.quantiles(timed["rtf"], [0.5], timed["weight"])[0],
                total_rtf=figures.total_rtf(samples, timed),
                reasons=reasons,
                **fields,
            )
