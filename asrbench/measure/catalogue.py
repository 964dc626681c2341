"""What a measurement is, and the list of them in the order that a run makes them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

from asrbench.analysis import accuracy, beam, drift, rtf
from asrbench.measure import (
    batch,
    batch_rows,
    load,
    load_rows,
    memory,
    offline,
    streaming,
    streaming_rows,
    throughput,
    throughput_rows,
    turns,
    word_times,
)
from asrbench.results.records import Abilities
from asrbench.results.samples import Samples
from asrbench.runner.bench import Bench
from asrbench.runner.executor import Executor, Plan
from asrbench.runner.job import Job
from asrbench.runner.ration import breakable
from asrbench.suite.model import Suite, System

Rows = Callable[[Samples, System], Iterable[Any]]


@dataclass(frozen=True, eq=False)
class Measurement:
    """One way of putting a system to work: the calls that it makes, and the rows that they give."""

    #: As `Covered` names it.
    name: str
    #: The keys of `measure` that ask for it. With none, every run makes it.
    keys: tuple[str, ...]
    #: Its tables in a report, each with the function that gives a system's rows from samples.
    tables: dict[str, Rows]
    #: Adds to the log whatever the suite asks for and it lacks. It blocks until done.
    collect: Callable[[Executor], None]
    #: The calls that it would make one at a time, for the estimates of time and uploads.
    calls: Plan = lambda *_: []
    #: The seconds of audio that it would send besides those calls.
    audio_sent_s: Callable[[Job, System, Abilities], float] = lambda *_: 0.0
    #: How long that takes, where the engine's speed does not decide it.
    waits_s: Callable[[Job, System, Abilities], float] | None = None
    #: `collect` for some systems and datasets alone, given as `focus`.
    refine: Callable[..., None] | None = None
    #: The name of the measurement whose samples tell it what to do.
    follows: str | None = None

    def is_asked(self, suite: Suite) -> bool:
        wanted = map(suite.measures, suite.systems)
        return not self.keys or any(getattr(own, key) for own in wanted for key in self.keys)

    def rows(self, samples: Samples, system: System) -> dict[str, list[Any]]:
        return {table: list(make(samples, system)) for table, make in self.tables.items()}


def _on_one_bench(label: str, *steps: Callable[[Bench], None]) -> Callable[[Executor], None]:
    """Collecting that cannot be divided among machines."""
    return lambda executor: executor.on_one_bench(partial(_in_turn, steps), label)


def _summing_up(rows: Rows, summary: Callable[[Samples, System, list[Any]], Iterable[Any]]) -> Rows:
    return lambda samples, system: summary(samples, system, list(rows(samples, system)))


def _in_turn(steps: tuple[Callable[[Bench], None], ...], bench: Bench) -> None:
    """Under a time limit, each has an equal share of what is left."""
    deadline = bench.deadline
    for place, step in enumerate(steps):
        left = len(steps) - place
        with (
            deadline.within(deadline.left_s() / left, deadline.capped(inf) / left),
            breakable(bench),
        ):
            step(bench)


FIRST_PASS = Measurement(
    "accuracy",
    ("accuracy", "rtf", "beam"),
    {
        "accuracy": accuracy.rows,
        "slices": accuracy.slice_rows,
        "rtf": rtf.rows,
        "beam": beam.rows,
        "drift": drift.rows,
    },
    offline.collect,
    offline.plan,
    refine=offline.collect,
)
LATER_PASSES = Measurement(
    "rtf", ("rtf", "beam"), {}, offline.collect_later, offline.plan_later, follows="accuracy"
)
WORD_TIMES = Measurement("word_times", ("streaming",), {}, word_times.collect, follows="streaming")
#: The batch curve follows the passes, since they give its batch of one.
MEASUREMENTS = [
    FIRST_PASS,
    LATER_PASSES,
    Measurement(
        "batch",
        ("batch",),
        {"batch": batch_rows.rows, "batch_curves": _summing_up(batch_rows.rows, batch_rows.curve)},
        _on_one_bench("memory and batch curve", memory.collect, batch.collect),
        batch.plan,
    ),
    Measurement(
        "streaming",
        ("streaming",),
        {"streaming": streaming_rows.rows},
        streaming.collect,
        streaming.plan,
        refine=streaming.collect,
    ),
    Measurement("turns", ("turns",), {"turns": turns.rows}, turns.collect, turns.plan),
    Measurement(
        "load",
        ("load",),
        {"load": load_rows.rows, "load_limits": _summing_up(load_rows.rows, load_rows.limits)},
        _on_one_bench("load", load.collect),
        audio_sent_s=load.audio_sent_s,
        waits_s=lambda *own: sum(level.ends_s for level in load.plan(*own)),
    ),
    Measurement(
        "throughput",
        ("throughput",),
        {"throughput": throughput_rows.rows},
        _on_one_bench("throughput", throughput.collect),
        audio_sent_s=throughput.audio_sent_s,
    ),
    Measurement("memory", (), {}, memory.collect_missing),
    WORD_TIMES,
]
