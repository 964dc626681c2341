"""Spending a time limit: a rough figure for everything, then what is in doubt, then the rest."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from asrbench.analysis.doubt import PASSES, Question, open_questions
from asrbench.measure import offline
from asrbench.measure.catalogue import (
    FIRST_PASS,
    LATER_PASSES,
    MEASUREMENTS,
    WORD_TIMES,
    Measurement,
)
from asrbench.measure.summary import summarise
from asrbench.results.records import Covered, End
from asrbench.results.samples import Samples
from asrbench.runner.executor import Executor
from asrbench.runner.ration import breakable

#: This share of streaming's time is kept for aligning the words of what was streamed.
ALIGNING = 0.25
#: The rest of these are shares of the time that is left once the systems have loaded.
#: A measurement's rough figure gets this much, and all of them together at most that.
ROUGH, ALL_ROUGH = 0.15, 0.5
#: What is still open is worked out again after this much.
LOOK = 0.2
#: The most that is kept for the later passes, and if a question of speed is open.
LATER, LATER_IN_DOUBT = 0.25, 0.45
#: Less than this is not shared out again.
LEFT_OVER = 0.05
#: A call may run this far past its slice before it is broken off.
GRACE = 0.15
#: And past the time for measuring, by this share of the limit.
LAST_GRACE = 0.04
#: Time for the report, besides what grows with the run, and the most of the limit that it gets.
REPORT_S, REPORT_SHARE = 2.0, 0.25
#: This share of the limit is added to that, for a machine that is slow or busy.
SPARE = 0.03
#: If starting up has left less than this share of the limit, measuring gets that much anyway.
LEAST_SHARE = 0.2


def collect(executor: Executor) -> End:
    """Add to the log what there is time for, and say how much that was."""
    deadline = executor.deadline
    assert deadline.limit_s
    if (short_s := LEAST_SHARE * deadline.limit_s - deadline.to_limit_s()) > 0:
        deadline.began += short_s + _report_s(deadline.limit_s, 0)
    schedule = _Schedule(executor, deadline.limit_s)
    schedule.run()
    covered = schedule.covered()
    return End(out_of_time=bool(covered), covered=covered, late=short_s > 0)


def _report_s(limit_s: float, figures_s: float) -> float:
    return min(REPORT_S + SPARE * limit_s + 2 * figures_s, REPORT_SHARE * limit_s)


class _Schedule:
    def __init__(self, executor: Executor, limit_s: float) -> None:
        self.executor, self.deadline, self.limit_s = executor, executor.deadline, limit_s
        self.asked = [own for own in MEASUREMENTS if own.is_asked(executor.job.suite)]
        self.unfinished = list(self.asked)
        #: What the figures took to work out, at the last look.
        self.figures_s = 0.0
        self.whole_s = self._left_s()

    def run(self) -> None:
        self._rough()
        later_s = self._doubt() if self._others() else 0.0
        self._share(keep_s=later_s)
        if LATER_PASSES in self.unfinished:
            self._step(LATER_PASSES, self._left_s())
        while self._share(keep_s=0) and self._left_s() > LEFT_OVER * self.whole_s:
            pass
        # What no share had room for may fit in all that is left.
        for own in self._others():
            self._round([own], self._left_s())

    def covered(self) -> list[Covered]:
        return [row for own in self.unfinished for row in _covered(self.executor, own)]

    def _left_s(self) -> float:
        return self.deadline.to_limit_s() - _report_s(self.limit_s, self.figures_s)

    def _others(self) -> list[Measurement]:
        return [own for own in self.unfinished if own is not LATER_PASSES]

    def _rough(self) -> None:
        main = sum(bool(own.tables) for own in self.unfinished)
        seconds = self.whole_s * min(ROUGH, ALL_ROUGH / max(main, 1))
        for own in list(self.unfinished):
            if own is FIRST_PASS:  # which finds out what each system costs
                self._step(own, seconds, grace_s=self.whole_s * 0.6)
            elif own is not LATER_PASSES:
                self._step(own, seconds, grace_s=seconds)
            # They come last if the first pass is to go on, so that they sample all of it.
            elif FIRST_PASS not in self.unfinished and self._later_s(LATER) < LATER * self.whole_s:
                self._step(own, LATER * self.whole_s)

    def _doubt(self) -> float:
        """Work on open questions while any can be helped. Return the time to keep for passes."""
        later_s = self._later_s(LATER)
        while self._left_s() - later_s > 4 * self.figures_s:
            questions = self._look()
            speed = any(question.table in ("rtf", "beam", PASSES) for question in questions)
            later_s = self._later_s(LATER_IN_DOUBT if speed else LATER)
            seconds = min(LOOK * self.whole_s, self._left_s() - later_s)
            steps = [own for own in self._others() if self._focus(own, questions)]
            if not self._round(steps, seconds, questions) or seconds < LOOK * self.whole_s:
                break
        return later_s

    def _look(self) -> set[Question]:
        began, end = self.deadline.now(), End(out_of_time=True, covered=self.covered())
        report = summarise(Samples(self.executor.log), end)
        self.figures_s = self.deadline.now() - began
        return open_questions(report)

    def _later_s(self, most: float) -> float:
        """What to keep for the later passes: nothing, if they could not be of use in that time."""
        most_s = min(most * self.whole_s, self._left_s())
        if LATER_PASSES not in self.unfinished or offline.later_s(self.executor, 4) > most_s:
            return 0.0
        return min(1.5 * offline.later_s(self.executor), most_s)

    def _focus(self, own: Measurement, questions: Collection[Question]) -> set[tuple[str, str]]:
        datasets = {clip.dataset for clip in self.executor.job.clips.values()}
        return {
            (question.system, dataset)
            for question in questions
            if question.table in own.tables
            for dataset in ([question.dataset] if question.dataset else datasets)
        }

    def _share(self, keep_s: float) -> bool:
        """Divide what is left. The first pass comes last, since it can use up any remainder."""
        ordered = sorted(self._others(), key=lambda own: own is FIRST_PASS)
        return self._round(ordered, self._left_s() - keep_s)

    def _round(
        self,
        steps: Sequence[Measurement],
        seconds: float,
        questions: Collection[Question] | None = None,
    ) -> bool:
        """Give each an equal share, and pass on what it leaves. Say whether any sample came."""
        ends, before = self.deadline.now() + seconds, len(self.executor.done)
        for place, own in enumerate(steps):
            share_s = (ends - self.deadline.now()) / (len(steps) - place)
            if share_s > 0 and own in self.unfinished:
                focus = self._focus(own, questions) if questions else None
                aligns = own.name == WORD_TIMES.follows
                self._step(own, share_s * (1 - ALIGNING * aligns), focus=focus)
                if aligns and WORD_TIMES in self.unfinished:
                    self._step(WORD_TIMES, share_s * ALIGNING)
        return len(self.executor.done) > before

    def _step(
        self,
        own: Measurement,
        seconds: float,
        grace_s: float | None = None,
        focus: offline.Focus | None = None,
    ) -> None:
        deadline, left_s, refusals = self.deadline, self._left_s(), self.deadline.refusals
        done = len(self.executor.done)
        grace_s = GRACE * self.whole_s if grace_s is None else grace_s
        cutoff_s = min(seconds + grace_s, left_s + LAST_GRACE * self.limit_s)
        collect = partial(own.refine, focus=focus) if own.refine and focus else own.collect
        with deadline.within(min(seconds, left_s), cutoff_s), breakable(self.executor):
            collect(self.executor)
        if deadline.refusals == refusals and collect is own.collect:
            self.unfinished.remove(own)
        if len(self.executor.done) > done:
            self.unfinished = [
                other
                for other in self.asked
                if other in self.unfinished or other.follows == own.name
            ]


def _covered(executor: Executor, own: Measurement) -> Iterator[Covered]:
    """How far an unfinished measurement has got with each system that it has more to do for."""
    tasks = executor.planned(own.calls)
    # Memory goes with the batch curve, and is in no plan.
    if own.name == "batch" or not (any(tasks.values()) or own is LATER_PASSES):
        yield Covered(own.name, None, 0, 0)
    for name, planned in tasks.items():
        done = [task for task in planned if (name, task) in executor.done]
        if own is FIRST_PASS:
            sizes = Counter(task.beam_size for task in planned)
            heard = Counter(task.beam_size for task in done)
            beam_size = executor.job.launches[name].system.beam_size
            counts = heard[beam_size], sizes.pop(beam_size, 0)
            if sizes and (fewest := min(heard[size] for size in sizes)) < max(sizes.values()):
                yield Covered("beam", name, fewest, max(sizes.values()))
        elif own is LATER_PASSES:
            made = {t.repeat for n, t in executor.done if (n, t.measure) == (name, "offline")}
            counts = len(made), 1 + max((task.repeat for task in planned), default=-1)
        else:
            counts = len(done), len(planned)
        if own.name == "streaming":
            played, paced = (sum(t.clock == "paced" for t in part) for part in (done, planned))
            if played < paced:
                yield Covered("paced", name, played, paced)
        if counts[0] < counts[1]:
            yield Covered(own.name, name, *counts)
