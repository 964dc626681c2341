"""Gating one baseline and its candidate: adding blocks until the answer is clear."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from statistics import median

from asrbench.errors import InputError
from asrbench.gate import sides
from asrbench.gate.block import Block, Step, faults, run_steps, unfit
from asrbench.gate.matchups import Matchup, refuse_pointers
from asrbench.gate.plan import OFFLINE, Planner
from asrbench.gate.probes import Context, Probe, probe_for
from asrbench.gate.questions import PACED, Question, Setting, questions, stem, unanswerable
from asrbench.gate.rows import APART, run_apart
from asrbench.gate.sequential import MIN_BLOCKS, Look
from asrbench.gate.stalls import RECURRENCES
from asrbench.gate.verdict import LOAD_TIME, Check, Sides
from asrbench.report.numbers import listed
from asrbench.results.log import SampleLog
from asrbench.results.records import Loaded
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.progress import Progress

#: Once it is too late to pass, a change of this many times its margin gets the time that is left.
SUSPECT = 2


class Trial:
    """The gate of one candidate against its baseline."""

    def __init__(
        self, job: Job, matchup: Matchup, log: SampleLog, progress: Progress, crowded: bool = False
    ) -> None:
        """`crowded` means that the machine has no two cores free."""
        old, new = matchup.baseline.system, matchup.candidate.system
        # Each block forks from a new template, so blocks still differ as processes do.
        self._forks = crowded and not matchup.checkout and old.adapter == new.adapter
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
        #: The blocks that have measured all that was open, and the settings that any has.
        self._whole = 0
        self._tried: set[Setting] = set()
        #: What the last block took besides its steps: loading, reruns, fleets and load.
        self._overhead_s = 0.0
        #: About how much longer it would take to decide. None if no likely time would do.
        self.more_s: float | None = 0
        #: When it expects to have its verdict, however late that is.
        self.expected_at = math.inf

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
    def advice(self) -> list[str]:
        """What to do where the code of a git ref fails, and today's does not."""
        checkout, failed = self._matchup.checkout, {f.system for f in faults(self._log)}
        if not checkout or failed != {self._pair.baseline}:
            return []
        return [
            f"Only the baseline failed. Its code is from {checkout.ref}, but it runs in today's "
            "asrbench, so that one timer measures both sides. If it was written for an older "
            "release, gate against a commit that has the upgrade."
        ]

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
            self._progress.phase(f"{self._pair.candidate}: loading both sides", 0)
            self._load()
            if faults(self._log):
                return
            planner = Planner(self._context, time.monotonic() - started, limit_s)
            self._pose(systems)
            while asked := self._next(planner, deadline - time.monotonic()):
                self._progress.phase(f"{self._pair.candidate}: {self._status(asked)}", len(asked))
                if self.blocks:
                    started = time.monotonic()
                    self.bench.retire()
                    self._load()
                # A first block that takes half of the time leaves too little for a pass.
                self._measure(planner, asked, deadline - (0 if self.blocks else limit_s / 2))
                if faults(self._log):
                    return
                self._whole += not planner.cut and len(asked) == len(self._open())
                self.blocks += 1
                self._overhead_s = time.monotonic() - started - planner.steps_s
                self._answer(planner, deadline - time.monotonic())
            if self._open():
                self._context.look = self._context.look._replace(last=True)
                self._answer(planner, 0)

    def _next(self, planner: Planner, left_s: float) -> list[Probe]:
        """What the next block measures: all that is open, for as long as a pass is within reach."""
        asked = self._open()
        if not self.blocks:
            return asked
        if left_s <= 2 * planner.load_s:  # its workers would hardly be warm by the limit
            return []
        block_s = self._time_for(planner, dict.fromkeys(asked, 1))
        if self._whole >= MIN_BLOCKS and not any(probe.lacking() for probe in asked):
            # A small part of a block would be noisier than the rest, and widen the last interval.
            return asked if (block_s + self._overhead_s) / 2 < left_s else self._suspects(asked)
        if (MIN_BLOCKS - 1 - self._whole) * block_s < left_s:
            return asked
        untried = [probe for probe in asked if probe.question.setting not in self._tried]
        return self._suspects(asked) or untried or asked

    def _status(self, asked: Sequence[Probe]) -> str:
        """What the next block is for, in words."""
        if self.blocks < MIN_BLOCKS:
            return f"repeat {self.blocks + 1} of at least {MIN_BLOCKS}, figures measured"
        names = listed([self._answers[probe.question].label for probe in asked], 2)
        return f"repeat {self.blocks + 1}, still undecided on {names}"

    def _load(self) -> None:
        checkout = self._matchup.checkout
        try:
            self.bench.load(together=not self._forks)
        except InputError as error:
            if checkout and self.bench.lost == {self._pair.baseline}:
                raise InputError(*map(checkout.shorten, error.problems), *self.advice) from None
            raise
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
            if known := unanswerable(question, self._suite.measures(system), *both):
                self._answers |= {question: known} if question.gated else {}
            elif not question.gated:
                self._ungated.append(probe_for(question, self._context))
            elif (probe := probe_for(question, self._context)).applies:
                self._probes.append(probe)
                self._answers[question] = probe.check()
        self._context.look = Look(max(len(self._open()), 1) * systems)
        self._refuse_vacuous()

    def _measure(self, planner: Planner, asked: Sequence[Probe], until: float) -> None:
        """Run one block, and again whatever stalled in it."""
        offline = all(self.bench.engines[name].abilities.offline for name in self._pair)
        streams = (p.question.setting for p in (*self._probes, *self._ungated))
        plain = OFFLINE if offline else next((s for s in streams if s.chunk_ms), OFFLINE)
        # Sides that do not fit in memory together each get half of the time.
        first_until = (time.monotonic() + until) / 2 if self.bench.alone else until
        steps = planner.steps(asked, self.blocks, plain, first_until)
        planner.learn(self._run(Block(self.blocks), self._counting(steps, asked)))
        for _ in range(RECURRENCES - 1):
            if not faults(self._log) and (again := [*planner.reruns(self._probes, until)]):
                self._run(Block(self.blocks, rerun=True), again)
        for table in APART:
            own = [probe.question for probe in asked if probe.question.table == table]
            if own and not faults(self._log) and (time.monotonic() < until or not self._tried):
                block = Block(self.blocks)
                run_apart(self.bench, self._pair, block, own)
                for setting, pairs in block.samples.items():
                    self._context.heard[setting].update(k for old, _ in pairs for k in old.clips)
                self._show(block)
                for question in own:
                    self._tried.add(question.setting)
                    self._progress.advance()

    def _counting(self, steps: Iterable[Step], asked: Sequence[Probe]) -> Iterator[Step]:
        """These steps, with the progress told of each figure once its setting is done."""
        figures = Counter(probe.question.setting for probe in asked)
        for setting, own in groupby(steps, lambda step: step.setting):
            for step in own:
                self._progress.turn("")
                yield step
            self._tried.add(setting)
            for _ in range(figures.pop(setting, 0)):
                self._progress.advance()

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
        self._look_ahead(planner)

    def _look_ahead(self, planner: Planner) -> None:
        needs = {probe: self._answers[probe.question].more_blocks for probe in self._open()}
        clips_s = planner.time_for((p.question.setting, k) for p in needs for k in p.lacking())
        blocks = {probe: count for probe, count in needs.items() if count is not None}
        self.more_s = clips_s + self._time_for(planner, blocks) if blocks == needs else None
        self.expected_at = math.inf if self.more_s is None else time.monotonic() + self.more_s

    def _time_for(self, planner: Planner, blocks: Mapping[Probe, int]) -> float:
        """About how long it takes to give each of these probes so many more blocks."""
        most: Counter[Setting] = Counter()
        for probe, count in blocks.items():
            most |= {probe.question.setting: count}
        rounds_s = sum(count * planner.rounds_s(setting) for setting, count in most.items())
        return rounds_s + self._overhead_s * max(most.values(), default=0)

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
