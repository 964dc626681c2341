"""Choosing the calls and streams of a block, for the questions that are still open."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from statistics import median

from asrbench.gate.block import Block, Step, unfit
from asrbench.gate.probes.base import ROUND_S, Context, Probe
from asrbench.gate.questions import Setting
from asrbench.gate.rows import APART
from asrbench.gate.sequential import MIN_BLOCKS
from asrbench.gate.stalls import Clips
from asrbench.measure.batch import buckets
from asrbench.runner.tasks import Task

#: A block repeats its work for this share of the time that its workers took to load, and for at
#: least REPEAT_S: a block that costs more to start has to be worth more.
REPEAT_SHARE, REPEAT_S = 0.5, 0.2
#: Where calls are noisy it goes on for up to this many times as long, within a tenth of the limit.
NOISY_TIMES = 6
#: What takes less than this is cheap. If it is, a worker makes CHEAP_CALLS calls, so that a stall
#: every few dozen shows.
CHEAP_S, CHEAP_CALLS = 3, 100
#: The shares of the time limit that a block may spend on new clips: at first, and later.
FIRST_SHARE, LATER_SHARE = 0.1, 0.25

OFFLINE = Setting("offline")


class Planner:
    """Turns what the probes ask for into steps, and keeps count of the time that they take."""

    def __init__(self, context: Context, load_s: float, limit_s: float) -> None:
        self._context, self.load_s, self._limit_s = context, load_s, limit_s
        self._repeat_s = max(REPEAT_SHARE * load_s, REPEAT_S)
        self._repeats = count()
        #: For each setting, each step's seconds for a second of audio.
        self._costs: dict[Setting, list[float]] = defaultdict(list)
        #: How long each setting's rounds took, in the last block that had any.
        self._rounds_s: dict[Setting, float] = {}
        #: How long the last block spent on its steps, and on those for new clips alone.
        self.steps_s = self._coverage_s = 0.0
        #: Whether time ran out before the last block had all of its rounds.
        self.cut = False

    def steps(
        self, probes: Sequence[Probe], number: int, plain: Setting, until: float
    ) -> Iterator[Step]:
        """The steps of block `number`. Each is chosen once the one before it has been done.

        Memory at batch 1 is read after some work at the `plain` setting. No step but the first
        begins after `until`.
        """
        self.steps_s, self._coverage_s, self.cut = 0, 0, False
        rounds_s: dict[Setting, float] = defaultdict(float)
        for done, (step, is_round) in enumerate(self._plan(probes, number, plain)):
            if done and time.monotonic() >= until:
                self.cut = True
                return
            started, setting, wanted = time.monotonic(), step.setting, len(step.tasks)
            yield step._replace(until=until)
            seconds = time.monotonic() - started
            self.steps_s += seconds
            if setting.measure != "memory":
                self._context.heard[setting].update(k for task in step.tasks for k in task.clips)
            if is_round:
                rounds_s[setting] += seconds
                self._rounds_s[setting] = rounds_s[setting]
                self.cut = len(step.tasks) < wanted
            else:
                self._coverage_s += seconds

    def reruns(self, probes: Sequence[Probe], until: float) -> Iterator[Step]:
        for setting, own in _by_setting(probes).items():
            calls = dict.fromkeys(clips for probe in own for clips in probe.reruns())
            if calls and time.monotonic() < until:
                yield Step(
                    setting, self._tasks(setting, calls), self._spare(own[0], setting), until
                )

    def rounds_s(self, setting: Setting) -> float:
        """About how long a block spends on a setting. An untried one is taken to be middling."""
        if setting.measure in APART or setting in self._rounds_s:
            return self._rounds_s.get(setting, 0)
        timed = [s for own, s in self._rounds_s.items() if own.measure != "memory"]
        return 0 if setting.measure == "memory" else median(timed or [0])

    def learn(self, block: Block) -> None:
        for setting, seconds, audio_s in block.costs:
            self._costs[setting].append(seconds / max(audio_s, 1e-3))

    def time_for(self, clips: Iterable[tuple[Setting, str]]) -> float:
        """About how long both sides would take over these clips, each at its setting."""
        cost = {setting: median(own) for setting, own in self._costs.items()}
        untried, lengths = cost.get(OFFLINE, 0), self._context.clips
        return sum(cost.get(own, untried) * lengths[key].duration_s for own, key in set(clips))

    def _plan(
        self, probes: Sequence[Probe], number: int, plain: Setting
    ) -> Iterator[tuple[Step, bool]]:
        """Each step, and whether every block needs its like. The others are for new clips."""
        # A task's `repeat` says which side goes first, and the sides take turns to open a block.
        last = next(self._repeats)
        self._repeats = count(last + (last + number) % 2)
        groups = _by_setting(p for p in probes if p.question.setting.measure not in APART)
        due = [setting for setting, own in groups.items() if any(p.due(number) for p in own)]
        budget_s = self._limit_s * (FIRST_SHARE if number < MIN_BLOCKS else LATER_SHARE)
        for setting, own in groups.items():
            if setting.measure == "memory":
                yield from ((step, True) for step in self._memory(own[0], plain, groups))
                continue
            rounds = self._rounds(setting, own, 1 / len(groups), number)
            yield from ((step, True) for step in rounds)
            if setting in due:
                waiting = len(due) - due.index(setting)
                until = time.monotonic() + (budget_s - self._coverage_s) / waiting
                while time.monotonic() < until and (keys := self._due(own, number)):
                    yield self._step(own[0], setting, keys), False

    def _rounds(
        self, setting: Setting, probes: Sequence[Probe], share: float, number: int
    ) -> Iterator[Step]:
        """The first round has the warm-up in it. They come in twos, so that each side leads.

        What the first blocks left undecided is repeated for as long again as its warm-up took.
        `share` is this setting's, of the block's time for repeating.
        """
        started, calls, asking = time.monotonic(), Counter[str](), probes
        repeat_s = share * self._repeat_s
        noisy_s = share * min(NOISY_TIMES * self._repeat_s, self._limit_s / 10)
        for done in count(1):
            keys = [*dict.fromkeys(key for probe in asking for key in probe.next_round())]
            if not keys or any(unfit(self._context.log, self._context.pair, setting)):
                return
            calls.update(keys)
            yield self._step(probes[0], setting, keys)
            now = time.monotonic()
            if done == 1:
                warm = now
            elif done == 2 and number >= MIN_BLOCKS:
                repeat_s = max(repeat_s, (warm - started) - (now - warm))
            if self._context.is_paced(setting) or now - started > self._limit_s / (4 * MIN_BLOCKS):
                return
            cheap = setting == OFFLINE and calls.total() < CHEAP_CALLS and now - warm < CHEAP_S
            wanted = any(probe.wants_rounds(calls) for probe in probes)
            if not (cheap or wanted or done % 2 or now - warm < repeat_s):
                asking = [probe for probe in probes if probe.is_noisy(calls)]
                if now - started > noisy_s:
                    return

    def _due(self, probes: Sequence[Probe], number: int) -> list[str]:
        """The probes take turns, so that time cannot run out on one's clips alone."""
        orders = sorted((p for p in probes if p.coverage), key=lambda p: -p.blind_spot)
        keys = next(filter(None, (probe.due(number) for probe in orders)), [])
        paced = self._context.is_paced(probes[0].question.setting)
        return self._context.within(keys, ROUND_S * (1 if paced else 6))

    def _memory(self, probe: Probe, plain: Setting, done: Iterable[Setting]) -> Iterator[Step]:
        """A worker's peak so far. Batch sizes come in rising order, so it is the latest one's."""
        setting, clips = probe.question.setting, self._context.clips
        work = Setting("batch", setting.batch_size) if setting.batch_size > 1 else plain
        keys = self._context.order(work, probe.question.clips).least_heard(3)
        if work not in done:
            yield self._step(probe, work, keys[: None if work == OFFLINE else 1])
        call = [min(keys, key=lambda key: clips[key].duration_s)]
        if setting.batch_size > 1:
            call = [*probe.question.clips[-setting.batch_size :]]
        (task,) = self._tasks(work, [(*call,)])
        yield Step(setting, [task._replace(measure="memory")])

    def _step(self, probe: Probe, setting: Setting, keys: Sequence[str]) -> Step:
        """At a batch size, the first clip brings its whole batch."""
        calls: Iterable[Clips] = [(key,) for key in keys]
        if setting.measure == "batch":
            batches = buckets([*probe.question.clips], setting.batch_size)
            holding = {key: batch for batch in reversed(batches) for key in batch}
            calls = dict.fromkeys(holding[key] for key in keys)
        return Step(setting, self._tasks(setting, calls), self._spare(probe, setting))

    def _spare(self, probe: Probe, setting: Setting) -> Task | None:
        """The shortest clip. A step's own may all be long, and most of a block be thrown away."""
        if setting.batch_size > 1:
            return None
        clips = self._context.clips
        keys = clips if setting.measure == "offline" else probe.question.clips
        return self._task(setting, -1)._replace(
            clips=(min(keys, key=lambda key: clips[key].duration_s),)
        )

    def _tasks(self, setting: Setting, calls: Iterable[Clips]) -> list[Task]:
        task = self._task(setting, next(self._repeats))
        return [task._replace(clips=clips) for clips in calls]

    def _task(self, setting: Setting, repeat: int) -> Task:
        task = Task(setting.measure, (), setting.beam_size, repeat)
        if setting.chunk_ms:
            task = task._replace(
                chunk_ms=setting.chunk_ms,
                clock="paced" if self._context.is_paced(setting) else "replay",
                silence_s=setting.silence_s,
            )
        return task


def _by_setting(probes: Iterable[Probe]) -> dict[Setting, list[Probe]]:
    """In the order of running: what needs least memory first, and paced streams before replays."""
    groups = defaultdict(list)
    for probe in probes:
        groups[probe.question.setting].append(probe)

    def place(s: Setting) -> tuple[object, ...]:
        return s.beam_size, s.batch_size, s.measure == "memory", s.chunk_ms, s.clock, s

    return {setting: groups[setting] for setting in sorted(groups, key=place)}
