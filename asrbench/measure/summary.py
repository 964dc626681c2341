"""From samples to a report. Nothing here runs a model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from statistics import median
from typing import Any

import msgspec
import numpy as np

from asrbench.analysis.answer import add_answer
from asrbench.analysis.budgets import check_budgets
from asrbench.analysis.cautions import cautions
from asrbench.data.problems import LISTED, cause_of
from asrbench.measure.catalogue import MEASUREMENTS
from asrbench.results.capacity_records import Level
from asrbench.results.conditions import hardware
from asrbench.results.coverage import is_cut
from asrbench.results.records import Alone, Call, Covered, End, Failure, Loaded, Start, Stream
from asrbench.results.report import Coverage, FailedWork, Report, SystemInfo
from asrbench.results.samples import Samples


def summarise(samples: Samples, end: End | None = None) -> Report:
    """With an `end`, a run that is under way is taken to have ended so."""
    suite, log = samples.suite, samples.log
    end = end or (log.all(End)[-1] if log.finished else None)

    tables: dict[str, Any] = defaultdict(list)
    for system, measurement in product(suite.systems, MEASUREMENTS):
        for table, rows in measurement.rows(samples, system).items():
            tables[table] += rows
    failures, clips = _failures(samples), samples.clips
    # A degraded copy has its source's length and weight, so it would count twice.
    own = clips[clips["source"].isna()] if clips["source"].isna().any() else clips
    fullest = np.bincount(own["band"], own["duration_s"] * own["weight"]).argmax()
    report = Report(
        status="complete" if end and not failures and not _is_empty(samples) else "incomplete",
        stopped_early=not end,
        time_limit_s=next((start.time_limit_s for start in reversed(log.all(Start))), None),
        coverage=[*map(_coverage, end.covered if end else ())],
        name=log.run.name,
        started=log.run.started,
        asrbench_version=log.run.asrbench_version,
        notes=suite.notes,
        host=msgspec.to_builtins(log.run.host),
        schedule=_schedule(samples),
        normalizer=samples.normalizer,
        production_band=suite.production_band or samples.bands[fullest],
        alignment_reference=suite.alignment_reference or "the dataset's word times",
        datasets=log.run.datasets,
        systems=list(_systems(samples)),
        failures=failures,
        warnings=[],
        differences=[],
        **tables,
    )
    add_answer(samples, report)
    report.warnings = list(cautions(samples, report))
    report.budgets = check_budgets(suite.budgets, report)
    return report


def _is_empty(samples: Samples) -> bool:
    """Whether a time limit left no room for anything."""
    log = samples.log
    return is_cut(log) and not (samples.timed_calls or samples.streams or log.all(Level))


def _coverage(own: Covered) -> Coverage:
    units = {"accuracy": "clips", "beam": "clips", "rtf": "passes", "batch": "calls"}
    unit = units.get(own.step, "streams")
    counts: Any = {"done": own.done, "planned": own.planned, "unit": unit} if own.planned else {}
    return Coverage(measurement=own.step, system=own.system, **counts)


def _schedule(samples: Samples) -> str:
    if not (nodes := len(set(samples.nodes.values()))):
        return _turns(samples)
    where = f"in blocks on {nodes} Ray node{'s' * (nodes > 1)}, a timed one alone on its machine"
    return f"{_turns(samples)}; {where}"


def _turns(samples: Samples) -> str:
    if len(samples.suite.systems) == 1:
        return "one system"
    if samples.log.all(Alone):
        return "whole blocks in turn, with one system in memory at a time"
    discard = "; the first call of each turn is discarded" if samples.suite.warmup else ""
    return f"interleaved in short turns, with one worker runnable at a time{discard}"


def _failures(samples: Samples) -> list[FailedWork]:
    """Failures with one cause are one entry, with all their clips and the first one's message."""
    alike: dict[tuple, list[Failure]] = defaultdict(list)
    for f in samples.log.failures:
        if f.is_loss:
            alike[f.system, f.measure, f.cause, cause_of(f.message)].append(f)
    found = []
    for group in alike.values():
        # A few messages may differ in what matters, such as a status code.
        kinds = {(f.message, f.beam_size, f.chunk_ms): f for f in group}
        if len(kinds) > LISTED:
            found.append(_failed_work(group))
        else:
            found += (
                _failed_work([f for f in group if (f.message, f.beam_size, f.chunk_ms) == kind])
                for kind in kinds
            )
    return found


def _failed_work(group: list[Failure]) -> FailedWork:
    first = group[0]
    return FailedWork(
        system=first.system,
        measure=first.measure,
        cause=first.cause,
        message=first.message,
        clips=sorted({clip for failure in group for clip in failure.clips}),
        beam_size=first.beam_size if all(f.beam_size == first.beam_size for f in group) else None,
        chunk_ms=first.chunk_ms if all(f.chunk_ms == first.chunk_ms for f in group) else None,
        count=len(group),
    )


def _systems(samples: Samples) -> Iterator[SystemInfo]:
    log = samples.log
    by_system: dict[str, list[Call | Stream]] = defaultdict(list)
    for records in log.all(Call), log.all(Stream):
        for sample in records:
            by_system[sample.system].append(sample)
    for system in samples.suite.systems:
        name, engine, own = system.name, samples.engines.get(system.name), by_system[system.name]
        loads = [loaded for loaded in log.all(Loaded) if loaded.system == name]
        failures = [failure for failure in log.failures if failure.system == name]
        firsts: dict[int, Call | Stream] = {}
        timed = [s for s in own if s.worker not in samples.untimed] if samples.untimed else own
        alike = [loaded for loaded in loads if not loaded.untimed_on]
        for sample in timed:
            if sample.at < firsts.setdefault(sample.worker, sample).at:
                firsts[sample.worker] = sample
        yield SystemInfo(
            name=name,
            adapter=system.adapter,
            options=system.options,
            hardware=hardware(log.run.host, system, engine),
            remote=bool(engine and engine.abilities.remote),
            notes=engine.notes if engine else [],
            settings=engine.settings if engine else {},
            versions=engine.versions if engine else {},
            workers=len(loads),
            load_s=_median(loaded.seconds for loaded in alike),
            first_call_s=_median(
                s.seconds for s in firsts.values() if isinstance(s, Call) and len(s.clips) == 1
            ),
            setup_ms=_median(1000 * s.setup_s for s in timed if s.setup_s and s.role == "timed"),
            round_trip_ms=_median(1000 * trip for loaded in alike for trip in loaded.round_trip_s),
            retries=sum(s.retries for s in own) + sum(f.retries for f in failures),
            failures=sum(failure.is_loss for failure in failures),
        )


def _median(values: Iterable[float]) -> float | None:
    listed = list(values)
    return median(listed) if listed else None
