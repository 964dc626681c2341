"""Gating one baseline and its candidate: adding blocks until the answer is clear."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median

from asrbench.errors import InputError
from asrbench.gate import sides
from asrbench.gate.block import Block, Step, faults, run_steps, unfit
from asrbench.gate.matchups import Matchup, refuse_pointers
from asrbench.gate.plan import OFFLINE, Planner
from asrbench.gate.probes import Context, Probe, probe_for
from asrbench.gate.questions import PACED, Question, questions, stem, unanswerable
from asrbench.gate.rows import APART, run_apart
from asrbench.gate.sequential import MIN_BLOCKS
from asrbench.gate.stalls import RECURRENCES
from asrbench.gate.verdict import LOAD_TIME, Check, Sides
from asrbench.report.numbers import counted, listed
from asrbench.results.log import SampleLog
from asrbench.results.records import Loaded
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.progress import Progress

#: Once it is too late to pass, a change of this many times its margin gets the time that is left.
SUSPECT = 2


class Trial:
    """The gate of one candidate against its baseline."""

    def __init__(self, job: Job, matchup: Matchup, log: SampleLog, progress: Progress) -> None:
        self._matchup, self._log, self._progress = matchup, log, progress
        self._suite, self._pair = job.suite, matchup.pair
        launches = {
            name: replace(launch, system=job.suite.system(name))
            for name, launch in zip(self._pair, (matchup.baseline, matchup.candidate), strict=True)
        }
        self.bench = Bench(replace(job, launches=launches), log)
        self._context = Context(self.bench.job, log, self._pair)
        self._code: dict[str, dict[str, str]] = {}
        self._answers: dict[Question, Check] = {}
        self._probes: list[Probe] = []
        #: The probes of what is only listed. They see the first blocks.
        self._ungated: list[Probe] = []
        self.blocks = 0
        #: About how much longer it would take to decide. None if no likely time would do.
        self.more_s: float | None = 0

    @property
    def checks(self) -> list[Check]:
        return [*self._answers.values()]

    @property
    def sides(self) -> Sides | None:
        engines = self.bench.engines
        return (
            sides.compare_sides(self._matchup, engines, self._code) if len(engines) == 2 else None
        )

    @property
    def notes(self) -> Iterator[str]:
        """Where the figures cover less than their names say."""
        measured = [q for q, check in self._answers.items() if check.change is not None]
        paced = self._context.is_paced
        sizes = {
            q.setting.chunk_ms for q in measured if stem(q.metric) in PACED and not paced(q.setting)
        }
        if replayed := listed([f"{size} ms" for size in sorted(sizes)]):
            yield f"At {replayed}, first tokens and endpoints are from replayed streams."
        datasets = Counter(clip.dataset for clip in self._context.clips.values())
        for question in measured:
            own = len(question.clips)
            whole = datasets[question.selection.get("dataset", "")] or datasets.total()
            if own < whole and question.table != "rtf":
                yield f"The {question.table} figures are of {own:,} of {whole:,} clips."
        batch = self._suite.measures(self._suite.system(self._pair.candidate)).batch
        tried = {1, *(question.setting.batch_size for question in self._answers)}
        if batch and len(tried) > 1 and (rest := [str(n) for n in batch.sizes if n not in tried]):
            yield f"Not gated at batch {listed(rest)}: each side only loops over a batch."

    def run(self, limit_s: float, systems: int) -> None:
        """Measure until every question is answered, one fails, or the time is up."""
        started = time.monotonic()
        deadline = started + limit_s
        with self.bench:
            self._load("loading both sides")
            if faults(self._log):
                return
            planner = Planner(self._context, time.monotonic() - started, limit_s, deadline)
            self._pose(systems)
            # The blocks that have measured all that was open, and how long the last one took.
            whole, whole_s = 0, 0.0
            while (asked := self._open()) and (not self.blocks or time.monotonic() < deadline):
                too_late = time.monotonic() + (MIN_BLOCKS - 1 - whole) * whole_s > deadline
                suspects = self._suspects(asked) if too_late else []
                if self.blocks:
                    started = time.monotonic()
                    self.bench.retire()
                    self._load(self._status(suspects or asked))
                else:
                    self._say(self._status(asked))
                self._measure(planner, suspects or asked)
                if faults(self._log):
                    return
                self.blocks += 1
                if not suspects:
                    whole, whole_s = whole + 1, time.monotonic() - started
                self._answer(planner, deadline - time.monotonic())
                self._look_ahead(planner, whole_s - planner.coverage_s)

    def _say(self, doing: str) -> None:
        self._progress.phase(f"{self._pair.candidate}: {doing}", 0)
        self._progress.advance()

    def _status(self, asked: Sequence[Probe]) -> str:
        """What the next block is for, in words."""
        if self.blocks < MIN_BLOCKS:
            figures = counted(len(asked), "figure")
            return f"comparing {figures}, repeat {self.blocks + 1} of at least {MIN_BLOCKS}"
        names = listed([self._answers[probe.question].label for probe in asked], 3)
        return f"measuring again, as it is still undecided on {names}"

    def _load(self, doing: str) -> None:
        self._say(doing)
        checkout = self._matchup.checkout
        try:
            self.bench.load(together=True)
        finally:
            if checkout and self.bench.lost:  # the likeliest reason that weights do not load
                refuse_pointers(
                    checkout.pointers,
                    checkout,
                    *(f"{f.system}: {f.message}" for f in self._log.failures),
                )

    def _pose(self, systems: int) -> None:
        """Answer what needs no measuring, and make a probe for each other question."""
        both = [self.bench.engines[name].abilities for name in self._pair]
        system = self._suite.system(self._pair.candidate)
        for question in questions(self._suite, system, self._context.clips, both):
            if known := unanswerable(question, *both):
                self._answers |= {question: known} if question.gated else {}
            elif not question.gated:
                self._ungated.append(probe_for(question, self._context))
            elif (probe := probe_for(question, self._context)).applies:
                self._probes.append(probe)
                self._answers[question] = probe.check()
        self._context.questions = max(len(self._open()), 1) * systems
        self._refuse_vacuous()

    def _measure(self, planner: Planner, asked: Sequence[Probe]) -> None:
        """Run one block, and again whatever stalled in it."""
        offline = all(self.bench.engines[name].abilities.offline for name in self._pair)
        streams = (p.question.setting for p in (*self._probes, *self._ungated))
        plain = OFFLINE if offline else next((s for s in streams if s.chunk_ms), OFFLINE)
        block = self._run(Block(self.blocks), planner.steps(asked, self.blocks, plain))
        planner.learn(block)
        for _ in range(RECURRENCES - 1):
            if not faults(self._log) and (steps := planner.reruns(self._probes)):
                self._run(Block(self.blocks, rerun=True), steps)
        for table in APART:
            own = [probe.question for probe in asked if probe.question.table == table]
            if own and not faults(self._log):
                block = Block(self.blocks)
                run_apart(self.bench, self._pair, block, own)
                for setting, pairs in block.samples.items():
                    self._context.heard[setting].update(k for old, _ in pairs for k in old.clips)
                self._show(block)

    def _run(self, block: Block, steps: Iterable[Step]) -> Block:
        run_steps(self.bench, self._pair, block, steps, self._inspect)
        self._show(block)
        return block

    def _show(self, block: Block) -> None:
        if not faults(self._log):
            for probe in (*self._probes, *self._ungated * (block.number < MIN_BLOCKS)):
                probe.add(block)

    def _answer(self, planner: Planner, left_s: float) -> None:
        unheard = (
            (probe.question.setting, key)
            for probe in self._probes
            if probe.coverage and self._answers[probe.question].status != "skipped"
            for key in probe.coverage.unheard
        )
        self._context.time_for_all = planner.time_for(unheard) < left_s
        for probe in self._probes:
            self._answers[probe.question] = self._unfit(probe.question) or probe.check()
        self._refuse_vacuous()

    def _look_ahead(self, planner: Planner, block_s: float) -> None:
        asked = self._open()
        blocks = [self._answers[probe.question].more_blocks for probe in asked]
        clips_s = planner.time_for((p.question.setting, k) for p in asked for k in p.lacking())
        self.more_s = (
            None if None in blocks else clips_s + block_s * max(filter(None, blocks), default=0)
        )

    def _unfit(self, question: Question) -> Check | None:
        """The answer at a batch size that has run out of memory."""
        old, new = unfit(self._log, self._pair, question.setting)
        if old:
            return question.check("skipped", reason="the baseline runs out of memory")
        reason = "only the candidate runs out of memory"
        return question.check("regression", reason=reason) if new else None

    def _open(self) -> list[Probe]:
        statuses = {check.status for check in self._answers.values()}
        if "regression" in statuses or ("missing" in statuses and not self.blocks):
            return []
        return [p for p in self._probes if self._answers[p.question].status == "inconclusive"]

    def _suspects(self, asked: Sequence[Probe]) -> list[Probe]:
        """The probes at the one setting that looks most like a regression, if any does."""
        checks = {probe: self._answers[probe.question] for probe in asked}
        times = {p: c.change / max(c.allowed or 0, 1e-9) for p, c in checks.items() if c.change}
        least = max(SUSPECT, max(times.values(), default=0) / 2)
        glaring = [probe.question.setting for probe in times if times[probe] >= least]
        cheapest = min(glaring, key=lambda s: (s.measure in APART, s.batch_size), default=None)
        return [probe for probe in asked if probe.question.setting == cheapest]

    def not_gated(self) -> Iterator[Check]:
        """The change in loading time, and in each metric that was measured without being gated."""
        loads = [[r.seconds for r in self._log.all(Loaded) if r.system == n] for n in self._pair]
        if all(loads):
            old, new = map(median, loads)
            figures = {"baseline": old, "candidate": new, "change": new - old, "scale": "s"}
            fields = {"system": self._pair.candidate, "metric": LOAD_TIME, "unit": "s"}
            yield Check.model_validate({"status": "not gated", **fields, **figures})
        taken = {check.label for check in self._answers.values()}
        kept = {"system", "metric", "where", "unit", "baseline", "candidate", "scale", "change"}
        for check in (probe.check() for probe in self._ungated if self.blocks):
            if check.change is not None and check.label not in taken:
                yield Check(status="not gated", **check.model_dump(include=kept))

    def _refuse_vacuous(self) -> None:
        """Refuse to pass a gate that compares nothing, or leaves out what the suite names."""
        name, gate = self._pair.candidate, self._suite.gate
        answers = [(question.metric.name, check) for question, check in self._answers.items()]
        applies = {metric for metric, check in answers if check.status != "skipped"}
        why = {metric: check.reason for metric, check in answers if metric not in applies}
        if named := [m for m, on in gate.metrics.items() if on and m not in applies]:
            reasons = (why.get(metric, "the suite does not measure it") for metric in named)
            raise InputError(
                *(
                    f"gate.metrics names {m}, which {name} lacks: {r}"
                    for m, r in zip(named, reasons, strict=True)
                )
            )
        if not applies:
            lines = (f"  {metric}: {reason}" for metric, reason in why.items())
            raise InputError(f"the gate has no metric that applies to {name}", *lines)

    def _inspect(self, name: str) -> None:
        if name not in self._code:
            self._code[name] = sides.inspect(self._matchup, self.bench, name)
