"""What a reader should know before trusting a run's figures."""

from collections import Counter
from collections.abc import Iterator

from asrbench.analysis import first_seen
from asrbench.analysis.busy import busy_machine
from asrbench.analysis.evidence import by_dataset
from asrbench.data.bands import band_label
from asrbench.results.coverage import unheard_share
from asrbench.results.records import Absent, Alone, End, Failure, Start
from asrbench.results.report import Caution, Report
from asrbench.results.samples import Samples

#: Bands that were not heard are worth a warning above this share of a dataset's audio.
UNHEARD_SHARE = 0.02
_WORK = {
    "accuracy": "transcripts",
    "beam": "beam sweep",
    "rtf": "speed",
    "paced": "streaming in real time",
    "word_times": "word alignment",
}


def cautions(samples: Samples, report: Report) -> Iterator[Caution]:
    yield from _about_the_limit(samples, report)
    yield from _about_the_run(samples)
    yield from busy_machine(samples)
    yield from _about_systems(samples, report)
    yield from first_seen.cautions(report)
    for text in samples.log.run.warnings:
        yield Caution(cause=text, next_step="`asrbench check` lists the problems in the data.")


def _about_the_limit(samples: Samples, report: Report) -> Iterator[Caution]:
    if samples.log.finished and samples.log.all(End)[-1].late:
        yield Caution(
            cause="Checking the data and loading the systems used up the time limit, so the run "
            "went past it.",
            next_step="Raise `time_limit`, unless a model was being downloaded.",
        )
    if not report.coverage:
        return
    parts: dict[str, dict[str, list[str]]] = {}
    for row in report.coverage:
        counts = parts.setdefault(_WORK.get(row.measurement, row.measurement), {})
        if row.system:
            counts.setdefault(f"{row.done:,} of {row.planned:,} {row.unit}", []).append(row.system)
    said = (
        f"{work}, "
        + (" and ".join(f"{n} ({', '.join(own)})" for n, own in by.items()) or "unfinished")
        for work, by in parts.items()
    )
    yield Caution(
        cause=f"The time limit of {report.time_limit_s:g} s covered part of the suite: "
        f"{'; '.join(said)}. Figures from part of a dataset estimate the whole dataset's.",
        next_step="To refine them: `asrbench run SUITE --out DIR --resume --time-limit TIME`.",
    )
    heard = {(row.system, row.dataset) for row in report.accuracy if row.clips}
    for dataset, clips in by_dataset(samples).items():
        for system in (own for own in samples.suite.systems if (own.name, dataset) in heard):
            keys = samples.transcripts_of(system.name, "offline", system.beam_size)["clip"]
            if (share := unheard_share(clips, keys)) > UNHEARD_SHARE:
                yield Caution(
                    system=system.name,
                    cause=f"{share:.0%} of {dataset}'s audio is in bands that it never heard.",
                    next_step="Raise `time_limit` before you trust its figures for that dataset.",
                )


def _about_the_run(samples: Samples) -> Iterator[Caution]:
    log = samples.log
    if not log.finished:
        yield Caution(
            cause="The run stopped early, so rows cover only the clips that it reached.",
            next_step="Continue it with `asrbench run SUITE --out DIR --resume`.",
        )
    if any(failure.is_loss for failure in log.failures):
        yield Caution(
            cause="Some work failed. Each row covers its system's own finished clips, and "
            "comparisons use the clips in common.",
            next_step="Fix the cause under failures; `--resume` then tries that work again.",
        )
    if (resumes := len(log.all(Start)) - 1) > 0:
        earlier = sum(f.is_loss for f in log.all(Failure)) - sum(f.is_loss for f in log.failures)
        retried = f", and {earlier} earlier failures were tried again" if earlier else ""
        yield Caution(
            cause=f"The run was resumed {resumes} time{'s' * (resumes > 1)}{retried}.",
            next_step="Times from different sittings are compared through repeated calls; each "
            "system's own rows are as measured.",
        )
    for alone in log.all(Alone)[-1:]:
        yield Caution(
            cause=f"Systems took whole blocks in turn, because {alone.reason}. Drift can then "
            "favour one of them.",
            next_step="Trust the paired differences over the medians, and raise `repeats`.",
        )
    for absent in log.all(Absent):
        yield Caution(
            cause=f"Node {absent.node} {absent.reason}.",
            next_step="Only the run's length suffers. `ray status` shows the cluster's nodes.",
        )
    if not samples.suite.warmup:
        yield Caution(
            cause="With `warmup: 0`, each worker's first call is in the figures.",
            next_step="Leave `warmup` out unless you mean to measure cold calls.",
        )


def _about_systems(samples: Samples, report: Report) -> Iterator[Caution]:
    for drift in report.drift:
        within = drift.over == "worker"
        yield Caution(
            system=drift.system,
            cause=f"The same clips got {drift.percent:.0f}% slower over "
            + ("each worker's life." if within else "the run."),
            next_step="Look for a leak or a growing cache in the adapter."
            if within
            else "Look for heat, memory pressure or other load, and measure again.",
        )
    for system in samples.suite.systems:
        spec = samples.suite.measures(system).rtf
        own = [row for row in report.rtf if row.system == system.name]
        worst = max(own, key=lambda row: row.precision or 0, default=None)
        if spec and worst and spec.missed_by(worst.precision):
            yield Caution(
                system=system.name,
                cause=f"After {worst.passes} passes its median RTF on {band_label(worst.band_s)} "
                f"clips is within {worst.precision:.2g}%, and the target is {spec.target:g}%.",
                next_step="Raise `rtf.repeats`, add clips to that band, or use a quieter machine.",
            )
    slow = {(row.system, row.chunk_ms) for row in report.streaming if row.keeps_up is False}
    for name in dict.fromkeys(row.system for row in report.streaming):
        if sizes := sorted(chunk_ms for system, chunk_ms in slow if system == name):
            yield Caution(
                system=name,
                cause=f"It cannot keep up with real time at {', '.join(map(str, sizes))} ms "
                "chunks. Those rows cover a bounded sample, and delays grow with a clip's length.",
                next_step="Use larger chunks, a smaller model or faster hardware.",
            )
    transcripts = samples.transcripts
    varying = transcripts[transcripts["varies"] & (transcripts["batch_size"] == 1)]
    for varied, clips in varying.groupby("system", observed=True)["clip"]:
        yield Caution(
            system=str(varied),
            cause=f"{clips.nunique()} of its clips got other text on a repeat; the first counts.",
            next_step="Turn off sampling, and carry no state from one clip to the next.",
        )
    discarded = Counter(f.system for f in samples.log.failures if f.role != "timed")
    lossy = {failure.system for failure in report.failures}
    for name, count in discarded.items():
        if name not in lossy:
            message = next(f.message for f in samples.log.failures if f.system == name)
            yield Caution(
                system=name,
                cause=f"{count} of its warm-up calls failed, though no timed one did: {message}",
                next_step="Find out why; it may fail now and then in production too.",
            )
