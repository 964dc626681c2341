"""`asrbench check`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asrbench.errors import Exit, InputError

if TYPE_CHECKING:
    from asrbench.data.dataset import Dataset
    from asrbench.measure.uploads import Upload
    from asrbench.results.records import Abilities
    from asrbench.runner.job import Job
    from asrbench.suite.model import Suite

BAR_WIDTH = 30


def check(
    suite: Annotated[Path, typer.Argument(help="The suite's YAML file.")],
    probe: Annotated[
        bool, typer.Option("--probe", help="Also load the local systems, and estimate the time.")
    ] = False,
) -> None:
    """Validate a suite and its data, and show where audio would be sent."""
    from asrbench.data.named import pending
    from asrbench.measure.unable import declared
    from asrbench.measure.uploads import uploads
    from asrbench.runner.job import Job
    from asrbench.suite.reader import read_suite

    whole = read_suite(suite)
    downloads = {spec.name: line for spec in whole.datasets if (line := pending(spec))}
    job = Job.of(_without(whole, downloads) if downloads else whole, suite.absolute().parent)
    for name, line in downloads.items():
        print(f"{name}: {line}")
    for dataset in job.datasets:
        _describe(dataset, job.suite.band_edges)
        _announce_word_times(job.suite, dataset)
    remote = list(uploads(job))
    for upload in remote:
        _announce(upload)
    abilities = declared(job)
    if probe:
        local = [name for name in job.launches if name not in {u.system for u in remote}]
        abilities |= _probe(job, local)
    _refuse_the_unable(job, abilities)
    if downloads:
        _announce_hosts(whole, job)
    print(f"{suite} is valid.")


def _refuse_the_unable(job: Job, abilities: Mapping[str, Abilities]) -> None:
    """A key that only some of its systems can do leaves the others' rows empty."""
    from asrbench.measure.unable import require_detector, unable

    problems = []
    for system, key, why, in_vain in unable(job, abilities):
        if in_vain:
            problems.append(f"system {system}: measure.{key}: {why}. Remove that key.")
        else:
            print(f"{system}: warning: `{key}` will read not applicable: {why}")
    if problems:
        raise InputError(*problems)
    require_detector(job, abilities)


def _without(suite: Suite, datasets: Collection[str]) -> Suite:
    """The part of a suite that needs none of these datasets."""
    return suite.model_copy(
        update={
            "datasets": [spec for spec in suite.datasets if spec.name not in datasets],
            "systems": [s for s in suite.systems if {*suite.dataset_names(s)} - {*datasets}],
            "slices": [],
        }
    )


def _announce_hosts(suite: Suite, job: Job) -> None:
    """Say where audio would go that has yet to be downloaded."""
    from asrbench.adapters.discovery import built_in

    for system in suite.systems:
        kind: Any = None if system.python else built_in(system.adapter, job.base_dir)
        if kind and kind.remote and system.name not in job.launches:
            print(f"{system.name}: sends audio to {kind(system.options).endpoint.address}")
    print("Datasets that have yet to be downloaded are not checked, nor counted in any estimate.")


def _describe(dataset: Dataset, edges: list[float]) -> None:
    from collections import Counter
    from statistics import median

    from asrbench.cli.progress import span
    from asrbench.data.bands import band_label, band_of, bands

    clips = dataset.clips
    lengths = [clip.duration_s for clip in clips]
    print(
        f"{dataset.name}: {len(clips):,} clips, {span(sum(lengths))}; "
        f"{min(lengths):.1f} to {max(lengths):.1f} s, median {median(lengths):.1f} s"
    )
    counts = Counter(band_of(length, edges) for length in lengths)
    for index, band in enumerate(bands(edges)):
        bar = "#" * -(-BAR_WIDTH * counts[index] // max(counts.values()))
        print(f"  {band_label(band):>9} {counts[index]:>7,} {bar}".rstrip())
    texts, timed = sum(c.text is not None for c in clips), sum(bool(c.words) for c in clips)
    print(f"  {texts:,} with a reference, {timed:,} with word times")
    for warning in dataset.warnings:
        print(f"  warning: {warning}")


def _announce_word_times(suite: Suite, dataset: Dataset) -> None:
    from asrbench.align.automatic import wants_word_times

    given = [suite.measures(s) for s in suite.systems if dataset.name in suite.dataset_names(s)]
    if any(own.streaming for own in given) and (count := sum(map(wants_word_times, dataset.clips))):
        print(f"  for word delay, `run` will align {count:,} by machine, if they are streamed")
    if any(own.turns for own in given) and (count := sum(not c.words for c in dataset.clips)):
        print(f"  for turns, a voice detector will find the end of speech in {count:,}")


def _announce(upload: Upload) -> None:
    cost = "" if upload.cost is None else f", costing about {upload.cost:.3g}"
    print(
        f"{upload.system}: sends {upload.audio_s / 60:.1f} min of audio to {upload.host} "
        f"(warm-up and repeats included){cost}"
    )
    if upload.missing_key:
        print(f"  warning: set {upload.missing_key} before the run")


def _probe(job: Job, names: list[str]) -> dict[str, Abilities]:
    """Print each system's estimate, and return what those that loaded can do."""
    from asrbench.cli.progress import span
    from asrbench.measure.estimate import Estimate, estimates
    from asrbench.suite.model import parse_time_limit

    total, failed = 0.0, False
    found = {}
    for estimate in estimates(job, names):
        if isinstance(estimate, Estimate) and estimate.abilities:
            found[estimate.system] = estimate.abilities
        if not isinstance(estimate, Estimate):
            _announce(estimate)
        elif estimate.seconds is None:
            failed = True
            print(f"{estimate.system}: failed: {estimate.problem}")
        else:
            total += estimate.seconds
            load = f"loads in {estimate.load_s:.1f} s"
            print(f"{estimate.system}: {load}, and needs about {span(estimate.seconds)}")
    if failed:
        raise typer.Exit(Exit.INCOMPLETE)
    extra = any(m.load or m.throughput for m in map(job.suite.measures, job.suite.systems))
    apart = ", apart from `load` and `throughput`" if extra else ""
    print(f"The local systems need about {span(total)} in all{apart}.")
    if (limit_s := parse_time_limit(job.suite.time_limit)) and total > limit_s:
        print(
            f"A run ends at its time limit of {span(limit_s)}, with estimates from what it heard."
        )
    return found
