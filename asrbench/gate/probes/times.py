"""The probe of times that are paired call by call: RTF, batch throughput and streaming compute."""

import math
from collections import Counter
from functools import cached_property
from statistics import fmean, median

import numpy as np
from msgspec.structs import replace

from asrbench.gate.block import Block
from asrbench.gate.order import Order
from asrbench.gate.probes.base import ROUND_CLIPS, Context, Probe, hold
from asrbench.gate.questions import Question, Setting, percentile
from asrbench.gate.sequential import MIN_BLOCKS, MIN_CALLS, Estimate, ratio_bounds
from asrbench.gate.stalls import Clips, Stalls, Timing
from asrbench.gate.verdict import Check
from asrbench.results.records import Call, StageTimes, Stream
from asrbench.stages import UNMARKED

TIMES = ("rtf", "audio_s_per_s", "compute_rtf")
#: A median or a p95 needs this many calls in each block.
POINT_CALLS = 20
#: A block is noisy until its calls give the change within this share of the margin.
BLOCK_ERROR = 1 / 3
#: It takes this many pairs to tell how noisy they are.
NOISE_PAIRS = 8


class PairedProbe(Probe):
    """A probe of milliseconds that both sides spend on the same audio, where either may stall."""

    relative: bool

    def __init__(self, question: Question, context: Context) -> None:
        super().__init__(question, context)
        self.point = percentile(question.metric)
        self.timings: list[Timing] = []
        self._stalls: tuple[int, Stalls] | None = None

    @property
    def stalls(self) -> Stalls:
        if not self._stalls or self._stalls[0] != len(self.timings):
            self._stalls = len(self.timings), Stalls(self.timings, self.relative)
        return self._stalls[1]

    @property
    def blocks(self) -> int:
        return len({timing.block for timing in self.timings if not timing.rerun})

    @property
    def coverage(self) -> Order | None:
        return None if self.context.is_paced(self.question.setting) else self.order

    def reruns(self) -> list[Clips]:
        return self.stalls.to_run_again()[: 2 * ROUND_CLIPS] if self.blocks else []

    def mean_change(self) -> Estimate:
        """The change over the whole of the clips, which those heard stand for."""
        clips, order, sampled = self.context.clips, self.order, bool(self.coverage)

        def chance(keys: Clips) -> float:
            return order.chance(keys[0]) if sampled and len(keys) == 1 else 1

        return self.stalls.change(
            lambda keys: clips[keys[0]].weight if len(keys) == 1 else 1,
            chance,
            self.context.look,
        )

    def points(self) -> np.ndarray:
        """Each block's median or p95, as (baseline, candidate)."""
        assert self.point
        return np.array([np.percentile(own, self.point, axis=0) for own in self.stalls.by_block()])


class TimeProbe(PairedProbe):
    relative = True

    def __init__(self, question: Question, context: Context) -> None:
        super().__init__(question, context)
        self._calls: list[tuple[Call, Call]] = []
        self._background = [False, False]

    @property
    def coverage(self) -> Order | None:
        return self._dataset if self.question.table == "rtf" else super().coverage

    @cached_property
    def _dataset(self) -> Order:
        name, clips = self.question.selection["dataset"], self.context.clips
        return self.context.order(
            Setting("offline"), (k for k in clips if clips[k].dataset == name)
        )

    @property
    def _all_calls(self) -> int:
        return self.context.heard[self.question.setting].total()

    def wants_rounds(self, calls: Counter[str]) -> bool:
        # Once a pass has its calls, another block tells more than a longer one.
        enough = self.blocks >= MIN_BLOCKS and self._all_calls >= MIN_CALLS
        few = self.question.table == "rtf" and calls.total() < ROUND_CLIPS and not enough
        return self._own(calls) < POINT_CALLS if self.point else few

    def is_noisy(self, calls: Counter[str]) -> bool:
        own = self._own(calls)
        if len(self.timings) < NOISE_PAIRS:
            return len(self.timings) + own < NOISE_PAIRS
        return self.stalls.deviation > BLOCK_ERROR * self.margin * math.sqrt(own)

    def _own(self, calls: Counter[str]) -> int:
        return sum(count for key, count in calls.items() if key in self.order.sizes)

    def add(self, block: Block) -> None:
        for old, new in self.pairs(block):
            if isinstance(old, Stream):
                self._background[0] |= old.asynchronous
                self._background[1] |= new.asynchronous
                times = [s.busy_s * s.audio_s[0] / max(s.due, default=1) for s in (old, new)]
            else:
                old, new = without_queueing(old, new)
                self._calls.append((old, new))
                times = [old.seconds, new.seconds]
            before, after = (1000 * s / (old.audio_s[0] if self.point else 1) for s in times)
            self.timings.append(Timing(block.number, (*old.clips,), [before], [after], block.rerun))

    def check(self) -> Check:
        if any(self._background):
            return self.question.check("skipped", reason="an engine works in the background")
        if not self.blocks:
            return self.unmeasured()
        audio_s = fmean(self.context.job.audio_s(timing.clips) for timing in self.timings)
        if self.point:
            points = self.points()
            bounds, rtf = ratio_bounds(points, self.context.look), points[:, 0].mean() / 1000
        else:
            bounds, rtf = self.mean_change().bounds, self._baseline_rtf()
        allowed = 100 * max(self.margin, self.floor / max(1000 * rtf * audio_s, 1e-9))
        power = -1 if self.question.metric.better == "higher" else 1
        before, after = (max(x, 1e-9) ** power for x in (rtf, rtf * (1 + bounds.value / 100)))
        check = self.decided(bounds, allowed, self.blocks, baseline=before, candidate=after)
        if check.status == "regression" and self._calls:
            check.stage, check.stage_ms = self._blame()
        if check.status == "regression":
            check.slow_clips = self.stalls.slower()
        calls = self._all_calls
        if self.question.table == "rtf" and calls < MIN_CALLS and self.blocks >= MIN_BLOCKS:
            hold(check, f"a pass needs {MIN_CALLS} calls, not {calls}")
        return check

    def _baseline_rtf(self) -> float:
        """Each clip counts once, at its median time."""
        runs: dict[Clips, list[float]] = {}
        for timing in self.timings:
            runs.setdefault(timing.clips, []).extend(timing.old)
        job = self.context.job
        weights = np.array([job.clips[keys[0]].weight for keys in runs])
        seconds = weights @ [median(own) / 1000 for own in runs.values()]
        return float(seconds / (weights @ [*map(job.audio_s, runs)]))

    def _blame(self) -> tuple[str, float]:
        grown: Counter[str] = Counter()
        calls = [c for c, t in zip(self._calls, self.timings, strict=True) if not t.rerun]
        for old, new in calls:
            grown.update(new.stages.spent())
            grown.subtract(old.stages.spent())
        stage = max((*self.context.job.suite.stages, UNMARKED), key=grown.__getitem__)
        return stage, 1000 * grown[stage] / len(calls)


def without_queueing(old: Call, new: Call) -> tuple[Call, Call]:
    """Leave out the waits for a CPU that other programs held, if both sides' waits are known."""
    if old.queued_s is None or new.queued_s is None:
        return old, new

    def net(call: Call) -> Call:
        share = max(1 - (call.queued_s or 0) / max(call.stages.total, 1e-9), 0)
        stages = {stage: seconds * share for stage, seconds in call.stages.spent().items()}
        return replace(call, seconds=call.seconds * share, stages=StageTimes(**stages))

    return net(old), net(new)
