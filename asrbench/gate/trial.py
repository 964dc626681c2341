"""Gating one baseline and its candidate: adding blocks until the answer is clear."""

import time
from collections.abc import Sequence
from dataclasses import replace

from asrbench.errors import InputError
from asrbench.gate import sides
from asrbench.gate.block import run_block
from asrbench.gate.judge import Judge
from asrbench.gate.matchups import Matchup, refuse_pointers
from asrbench.gate.plan import Planner
from asrbench.gate.questions import RATES, Question, chunk_ms, questions, unanswerable
from asrbench.gate.sequential import MIN_BLOCKS
from asrbench.gate.verdict import Check, Sides
from asrbench.results.log import SampleLog
from asrbench.results.records import Stream
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.progress import Progress

#: A block repeats its work for this share of the time that its workers took to load, and for at
#: least REPEAT_S: a block that costs more to start has to be worth more.
REPEAT_SHARE, REPEAT_S = 0.5, 0.2


class Trial:
    def __init__(self, job: Job, matchup: Matchup, log: SampleLog, progress: Progress) -> None:
        self._matchup, self._log, self._progress = matchup, log, progress
        self._suite, self._system = job.suite, matchup.candidate.system
        self._clips = job.clips_of(self._system)
        launches = dict(zip(matchup.pair, (matchup.baseline, matchup.candidate), strict=True))
        self.bench = Bench(replace(job, launches=launches), log)
        self._code: dict[str, dict[str, str]] = {}
        self._answers: dict[Question, Check] = {}
        self.blocks = 0

    @property
    def checks(self) -> list[Check]:
        return [*self._answers.values()]

    @property
    def sides(self) -> Sides | None:
        engines = self.bench.engines
        return (
            sides.compare_sides(self._matchup, engines, self._code) if len(engines) == 2 else None
        )

    def run(self, limit_s: float, systems: int) -> None:
        """Measure until every question is answered, one fails, or the time is up."""
        started = time.monotonic()
        with self.bench:
            self._load(f"{self._system.name}: loading")
            if self._log.failures:
                return
            planner = self._planner(time.monotonic() - started, limit_s)
            live = self._pose()
            size = chunk_ms(self._suite, self._system)
            judge = Judge(self._suite, self._clips, live, size, systems)
            while asked := self._open(live):
                if self.blocks:
                    if time.monotonic() - started >= limit_s:
                        break
                    self.bench.retire()
                    self._load(f"{self._system.name}: block {self.blocks + 1}, {len(asked)} open")
                pair = self._matchup.pair
                block = run_block(self.bench, pair, planner, asked, self.blocks, self._inspect)
                if self._log.failures:
                    break
                self.blocks += 1
                judge.add(block)
                self._answer(judge, live)

    def _load(self, label: str) -> None:
        self._progress.phase(label, 0)
        self._progress.advance()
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

    def _planner(self, load_s: float, limit_s: float) -> Planner:
        abilities = [engine.abilities for engine in self.bench.engines.values()]

        def can_replay() -> bool:
            streams = (s for s in self._log.all(Stream) if s.system in self._matchup.pair)
            return not any(a.remote for a in abilities) and not any(s.asynchronous for s in streams)

        return Planner(
            self._suite,
            self._system,
            self._clips,
            repeat_s=max(REPEAT_SHARE * load_s, REPEAT_S),
            most_s=limit_s / (4 * MIN_BLOCKS),
            offline=all(a.offline for a in abilities),
            can_replay=can_replay,
        )

    def _pose(self) -> list[Question]:
        """Answer what needs no measuring, and return the other questions."""
        old, new = (self.bench.engines[name] for name in self._matchup.pair)
        live = []
        for question in questions(self._suite, self._system, self._clips):
            known = unanswerable(question, old, new)
            self._answers[question] = known or question.check("inconclusive", reason="not measured")
            live += [] if known else [question]
        self._refuse_vacuous()
        return live

    def _answer(self, judge: Judge, live: Sequence[Question]) -> None:
        for question in self._answers:
            if question in live:
                self._answers[question] = judge.check(question)
            elif question.family in RATES and not question.clips and judge.fell_silent(question):
                reason = "the candidate returns no text"
                self._answers[question] = question.check("regression", reason=reason)
        self._refuse_vacuous()

    def _open(self, live: Sequence[Question]) -> list[Question]:
        statuses = {check.status for check in self.checks}
        if "regression" in statuses or ("missing" in statuses and not self.blocks):
            return []
        return [question for question in live if self._answers[question].status == "inconclusive"]

    def _refuse_vacuous(self) -> None:
        """Refuse to pass a gate that compares nothing, or leaves out what the suite names."""
        name, gate = self._system.name, self._suite.gate
        applies = {q.metric for q, check in self._answers.items() if check.status != "skipped"}
        why = {
            q.metric: check.reason for q, check in self._answers.items() if q.metric not in applies
        }
        if named := [metric for metric in why if metric in gate.metrics]:
            raise InputError(
                *(f"gate.metrics names {m}, which {name} lacks: {why[m]}" for m in named)
            )
        if not applies:
            reasons = (f"  {metric}: {reason}" for metric, reason in why.items())
            raise InputError(f"the gate has no metric that applies to {name}", *reasons)

    def _inspect(self, name: str) -> None:
        if not self.blocks:
            self._code[name] = sides.inspect(self._matchup, self.bench, name)
