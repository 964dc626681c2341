"""Answering each question from the blocks so far."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from asrbench.data.clip import Clip
from asrbench.gate.accuracy import Tally, transcribed
from asrbench.gate.block import Block
from asrbench.gate.paired import Estimate, absolute_change, relative_change
from asrbench.gate.questions import DELAYS, MEMORY, RATES, Question, one_sided
from asrbench.gate.readings import Reading, read
from asrbench.gate.sequential import MIN_BLOCKS, MIN_SAMPLES, Bounds
from asrbench.gate.verdict import Check
from asrbench.results.records import Call
from asrbench.stages import UNMARKED
from asrbench.suite.model import Suite


class Judge:
    def __init__(
        self,
        suite: Suite,
        clips: Mapping[str, Clip],
        questions: Sequence[Question],
        chunk_ms: int,
        systems: int,
    ) -> None:
        """The error rate is shared among these questions, and as many for each of `systems`."""
        self._suite, self._clips, self._chunk_ms = suite, clips, chunk_ms
        self._metrics = len(questions) * systems
        self._tallies = {
            q: Tally(q, clips, suite.normalizer) for q in questions if q.family in RATES
        }
        self._readings: dict[Question, list[Reading]] = {q: [] for q in questions}
        self._blocks: list[Block] = []

    def add(self, block: Block) -> None:
        self._blocks.append(block)
        for tally in self._tallies.values():
            tally.add(block)
        for question in block.asked:
            if question.family not in RATES:
                self._readings[question].append(read(block, question, self._clips))

    def check(self, question: Question) -> Check:
        if question.family in RATES:
            return self._error_rate(question)
        readings = self._readings[question]
        if absent := self._absent(question, readings):
            return absent
        tail = question.metric.endswith(".p95")
        readings = [r for r in readings if r.pairs or (r.unanchored and not tail)]
        if not readings:
            return question.check("inconclusive", reason="nothing to compare has been measured")
        if question.family in DELAYS:
            return self._delay(question, readings, tail)
        if question.family in MEMORY:
            estimate = relative_change([r.pairs for r in readings], self._metrics)
            return self._relative(question, estimate, estimate.baseline, len(readings))
        return self._time(question, readings, tail)

    def fell_silent(self, question: Question) -> bool:
        """Whether the candidate has returned no text at all, while the baseline has."""
        samples = [both for block in self._blocks for both in transcribed(block, question)]
        old, new = (any(both[side].texts[0].strip() for both in samples) for side in (0, 1))
        return len(self._blocks) >= MIN_BLOCKS and old and not new

    def _absent(self, question: Question, readings: list[Reading]) -> Check | None:
        """The result where the blocks show that a side lacks the metric."""
        if len(readings) < (1 if question.family in MEMORY else MIN_BLOCKS):
            return None
        old, new = any(r.baseline for r in readings), any(r.candidate for r in readings)
        if question.streams and old and not new:
            if self.fell_silent(question):
                return question.check("regression", reason="the candidate streams no text")
            if any(after.stopped for block in self._blocks for _, after in block.streams):
                return question.check("regression", reason="the candidate cannot keep up")
        lack = {
            "first_token_ms": "gives no token that can be traced to a chunk",
            "word_delay_ms": "streams no text",
            "final_delay_ms": "cannot keep up with real time",
        }.get(question.family, "has no such figure")
        if question.metric == "word_delay_ms.p95" and not any(r.pairs for r in readings):
            return question.check("skipped", reason="no word matches one with a known time")
        return one_sided(question, None if old else lack, None if new else lack)

    def _time(self, question: Question, readings: list[Reading], tail: bool) -> Check:
        calls = [both for reading in readings for both in reading.calls]
        call_ms = 1000 * fmean(old.seconds for old, _ in calls)
        if tail:
            rtfs = (
                [[c.seconds / c.audio_s[0] for c in both] for both in r.calls] for r in readings
            )
            estimate = relative_change([*map(_p95, rtfs)], self._metrics)
        else:
            bounds, *times_ms = relative_change([r.pairs for r in readings], self._metrics)
            audio_ms = 1000 * fmean(sum(old.audio_s) for old, _ in calls)
            power = 1 if question.family == "rtf" else -1
            estimate = Estimate(bounds, *((ms / audio_ms) ** power for ms in times_ms))
        check = self._relative(question, estimate, call_ms, len(readings))
        if check.status == "regression":
            check.stage, check.stage_ms = self._blame(calls)
        timed = sum(len(block.calls) for block in self._blocks)
        return (
            _unless_too_few(check, timed, MIN_SAMPLES, "calls")
            if question.family == "rtf"
            else check
        )

    def _delay(self, question: Question, readings: list[Reading], tail: bool) -> Check:
        blocks = [_p95(r.pairs) if tail else r.pairs + r.unanchored for r in readings]
        bounds, baseline, candidate = absolute_change(blocks, self._metrics)
        scale, levels = baseline, {"baseline": baseline, "candidate": candidate}
        if not tail and any(r.unanchored for r in readings):
            known = [old for r in readings for old, _ in r.pairs]
            scale = fmean(known) if known else self._chunk_ms
            levels = {"baseline": scale, "candidate": scale + candidate - baseline} if known else {}
        margin, floor = self._suite.gate.tolerance(question.metric)
        allowed = max(margin * abs(scale), floor)
        return _decided(question, bounds, allowed, scale="ms", blocks=len(readings), **levels)

    def _error_rate(self, question: Question) -> Check:
        tally = self._tallies[question]
        estimate = tally.estimate(self._metrics)
        if estimate is None:
            if tally.heard == len(question.clips):
                return question.check("skipped", reason="the references hold no words")
            return question.check("inconclusive", reason="no clip has been scored")
        bounds, baseline, candidate = estimate
        margin, floor = self._suite.gate.tolerance(question.metric)
        check = _decided(
            question,
            bounds,
            max(margin * baseline, floor),
            metric=question.metric.replace("wer", tally.rate),
            scale="points",
            blocks=tally.blocks,
            baseline=baseline,
            candidate=candidate,
        )
        return _unless_too_few(check, tally.heard, min(len(question.clips), MIN_SAMPLES), "clips")

    def _relative(self, question: Question, estimate: Estimate, size: float, blocks: int) -> Check:
        """`size` is the baseline's amount in the unit of the metric's floor."""
        margin, floor = self._suite.gate.tolerance(question.metric)
        bounds, baseline, candidate = estimate
        allowed = 100 * max(margin, floor / max(size, 1e-9))
        return _decided(
            question, bounds, allowed, blocks=blocks, baseline=baseline, candidate=candidate
        )

    def _blame(self, calls: list[tuple[Call, Call]]) -> tuple[str, float]:
        grown: Counter[str] = Counter()
        for old, new in calls:
            grown.update(new.stages.spent())
            grown.subtract(old.stages.spent())
        stage = max((*self._suite.stages, UNMARKED), key=grown.__getitem__)
        return stage, 1000 * grown[stage] / len(calls)


def _p95(pairs: Sequence[Sequence[float]]) -> np.ndarray:
    return np.percentile(pairs, [95], axis=0)


def _decided(question: Question, bounds: Bounds, allowed: float, **found: Any) -> Check:
    if math.isfinite(bounds.low):
        resolvable = allowed + bounds.value - bounds.low
        found.update(low=bounds.low, high=bounds.high, resolvable=resolvable)
    return question.check(bounds.decide(allowed), change=bounds.value, allowed=allowed, **found)


def _unless_too_few(check: Check, have: int, need: int, noun: str) -> Check:
    if check.status == "pass" and have < need:
        check.status, check.reason = "inconclusive", f"a pass needs {need} {noun}, not {have}"
    return check
