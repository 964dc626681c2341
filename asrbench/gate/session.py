"""A whole gate, from a suite file to a folder of results."""

import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from asrbench.errors import InputError
from asrbench.gate import matchups, threads
from asrbench.gate.block import faults
from asrbench.gate.exports import write_exports
from asrbench.gate.matchups import Matchup
from asrbench.gate.questions import gate_measures
from asrbench.gate.ref.checkout import Checkout
from asrbench.gate.ref.git import Repository
from asrbench.gate.sequential import ERROR_RATE
from asrbench.gate.trial import Trial
from asrbench.gate.verdict import GateResult, verdict_of
from asrbench.measure.sweep import save_worker_output
from asrbench.report.numbers import listed
from asrbench.report.portability import overview
from asrbench.results.conditions import conditions
from asrbench.results.folder import output_folder, refuse_occupied
from asrbench.results.log import SampleLog
from asrbench.results.records import End, Engine, Reference, Start, Stream
from asrbench.results.rows import Row
from asrbench.results.samples import Samples
from asrbench.runner import hardware, neighbours
from asrbench.runner.job import Job
from asrbench.runner.progress import Progress
from asrbench.runner.provenance import new_log
from asrbench.suite.reader import read_suite


@dataclass(frozen=True)
class Request:
    """The options of `asrbench gate`. None leaves the suite's setting."""

    suite: Path
    baseline: str | None = None
    candidate: str | None = None
    against: str | None = None
    systems: Sequence[str] = ()
    baseline_python: str | None = None
    ignore_pins: bool = False
    margin: str | None = None
    time_limit_s: float | None = None
    out: Path | None = None

    def __post_init__(self) -> None:
        given = tuple(value is not None for value in (self.baseline, self.candidate, self.against))
        if given not in ((True, True, False), (False, False, True)):
            raise InputError(
                "give either --baseline NAME and --candidate NAME, or --against GIT_REF"
            )
        if self.systems and self.against is None:
            raise InputError("--system goes with --against")


def run_gate(request: Request, progress: Progress | None = None) -> tuple[GateResult, Path]:
    """Gate, and return the result with its folder. Ctrl-C gives an incomplete result."""
    started, cpu = time.monotonic(), neighbours.read()
    suite = read_suite(request.suite)
    options = {"margin": request.margin, "time_limit_s": request.time_limit_s}
    gate = suite.gate.model_copy(update={k: v for k, v in options.items() if v is not None})
    job = Job.of(suite.model_copy(update={"gate": gate}), request.suite.absolute().parent)
    with ExitStack() as stack:
        folder = stack.enter_context(output_folder(request.out, f"{suite.name}-gate"))
        refuse_occupied(folder)
        pairs, notes = _matchups(request, job, stack)
        host = hardware.this_host()
        crowded = threads.crowded(pairs, cpu, bool(host.gpus))
        systems = [
            side.system.model_copy(
                update={
                    "measure": gate_measures(job.suite, own.candidate.system),
                    "threads": 1 if own in crowded else side.system.threads,
                }
            )
            for own in pairs
            for side in (own.baseline, own.candidate)
        ]
        job = replace(job, suite=job.suite.model_copy(update={"systems": systems, "budgets": []}))
        log = new_log(job, host)
        log.append(Start())
        trials: list[Trial] = []
        stopped = []
        deadline = started + gate.time_limit_s

        def left_s() -> float:
            end = min(trials[-1].expected_at, deadline) if len(trials) == len(pairs) else deadline
            return end - time.monotonic()

        progress = progress or Progress()
        progress.expect(left_s)
        try:
            for done, pair in enumerate(pairs):
                trials.append(Trial(job, pair, log, progress, pair in crowded))
                trials[-1].run((deadline - time.monotonic()) / (len(pairs) - done), len(pairs))
                if faults(log):
                    break
            else:
                log.append(End())
        except KeyboardInterrupt:
            stopped = ["The gate was stopped before its verdict."]
        checks = [check for trial in trials for check in trial.checks]
        failures = _failures(log) + [line for trial in trials for line in trial.advice] + stopped
        verdict = verdict_of(checks, failures)
        notes += dict.fromkeys(note for trial in trials for note in trial.notes)
        notes += _one_thread(crowded, log)
        result = GateResult(
            name=str(suite.name),
            verdict=verdict,
            blocks=sum(trial.blocks for trial in trials),
            seconds=time.monotonic() - started,
            error_rate=ERROR_RATE,
            conditions=_conditions(log),
            sides=[sides for trial in trials if (sides := trial.sides)],
            checks=checks,
            not_gated=[check for trial in trials for check in trial.not_gated()],
            failures=failures,
            notes=notes + _samples(log) + _backlogs(log) + log.run.warnings,
            more_s=_more_s(trials) if verdict == "inconclusive" else None,
        )
        log.save_to(folder)
        for trial in trials:
            save_worker_output(trial.bench, folder)
        write_exports(result, folder)
    return result, folder


def _matchups(request: Request, job: Job, stack: ExitStack) -> tuple[list[Matchup], list[str]]:
    python = request.baseline_python
    if python and "/" in python:
        python = str(Path(python).expanduser().absolute())
    if request.against is None:
        return [matchups.between(job, str(request.baseline), str(request.candidate), python)], []
    repository = Repository(job.base_dir)
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="asrbench-ref-"))
    checkout = Checkout(repository, request.against, Path(scratch))
    names = [*dict.fromkeys(request.systems)]
    return matchups.against(job, request.suite, checkout, names, python, request.ignore_pins)


def _failures(log: SampleLog) -> list[str]:
    clips: dict[tuple[str, str], list[str]] = {}
    for failure in faults(log):
        clips.setdefault((failure.system, failure.message), []).extend(failure.clips)
    return [
        f"{system} failed {f'on {listed(sorted({*keys}), 3)}' if keys else 'to run'}: {message}"
        for (system, message), keys in clips.items()
    ]


def _more_s(trials: Sequence[Trial]) -> float | None:
    needs = [trial.more_s for trial in trials]
    return None if None in needs else sum(filter(None, needs))


def _one_thread(crowded: Sequence[Matchup], log: SampleLog) -> list[str]:
    local = {engine.system for engine in log.all(Engine) if not engine.abilities.remote}
    names = [own.pair.candidate for own in crowded if own.pair.candidate in local]
    note = (
        f"Other programs were using the CPU, so both sides of {listed(names)} ran on one thread. "
        "A change in how well they use more was not gated; set `threads` to gate that."
    )
    return [note] if names else []


def _samples(log: SampleLog) -> list[str]:
    sizes = Counter(reference.dataset for reference in log.all(Reference))
    return [
        f"{dataset}: `limit` keeps {sizes[dataset]:,} of {whole:,} clips. The figures are weighted "
        "to stand for them all, and the verdict is about those kept."
        for dataset, whole in log.run.drawn_from.items()
    ]


def _backlogs(log: SampleLog) -> list[str]:
    behind = {(stream.system, stream.chunk_ms) for stream in log.all(Stream) if stream.stopped}
    return [
        f"{system} cannot keep up with {chunk_ms} ms chunks; `gate.chunk_ms` sets another size."
        for system, chunk_ms in sorted(behind)
    ]


def _conditions(log: SampleLog) -> dict[str, str]:
    samples = Samples(log)
    heard = {key for sample in (*samples.timed_calls, *samples.streams) for key in sample.clips}
    systems = samples.suite.systems
    return overview([Row(system=s.name, conditions=conditions(samples, s, heard)) for s in systems])
