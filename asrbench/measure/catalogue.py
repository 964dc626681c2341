"""What a measurement is, and the list of them in the order that a run makes them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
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
from asrbench.suite.model import System

Rows = Callable[[Samples, System], Iterable[Any]]


@dataclass(frozen=True)
class Measurement:
    """One way of putting a system to work: the calls that it makes, and the rows that they give."""

    #: Its tables in a report, each with the function that gives a system's rows from samples.
    tables: dict[str, Rows]
    #: Adds to the log whatever the suite asks for and it lacks. It blocks until done.
    collect: Callable[[Executor], None]
    #: The calls that it would make one at a time, for the estimates of time and uploads.
    calls: Plan = lambda *_: []
    #: The seconds of audio that it would send besides those calls.
    audio_sent_s: Callable[[Job, System, Abilities], float] = lambda *_: 0.0

    def rows(self, samples: Samples, system: System) -> dict[str, list[Any]]:
        return {table: list(make(samples, system)) for table, make in self.tables.items()}


def _on_one_bench(
    key: str, label: str, *steps: Callable[[Bench], None]
) -> Callable[[Executor], None]:
    """Collecting that cannot be divided among machines, if any system's `measure` has `key`."""

    def collect(executor: Executor) -> None:
        suite = executor.job.suite
        if any(getattr(suite.measures(system), key) for system in suite.systems):
            executor.on_one_bench(partial(_in_turn, steps), label)

    return collect


def _summing_up(rows: Rows, summary: Callable[[Samples, System, list[Any]], Iterable[Any]]) -> Rows:
    return lambda samples, system: summary(samples, system, list(rows(samples, system)))


def _in_turn(steps: tuple[Callable[[Bench], None], ...], bench: Bench) -> None:
    for step in steps:
        step(bench)


#: The batch curve follows the passes over every clip, since they give its batch of one.
MEASUREMENTS = [
    Measurement(
        {
            "accuracy": accuracy.rows,
            "slices": accuracy.slice_rows,
            "rtf": rtf.rows,
            "beam": beam.rows,
            "drift": drift.rows,
        },
        offline.collect,
        offline.plan,
    ),
    Measurement(
        {"batch": batch_rows.rows, "batch_curves": _summing_up(batch_rows.rows, batch_rows.curve)},
        _on_one_bench("batch", "memory and batch curve", memory.collect, batch.collect),
        batch.plan,
    ),
    Measurement({"streaming": streaming_rows.rows}, streaming.collect, streaming.plan),
    Measurement({"turns": turns.rows}, turns.collect, turns.plan),
    Measurement(
        {"load": load_rows.rows, "load_limits": _summing_up(load_rows.rows, load_rows.limits)},
        _on_one_bench("load", "load", load.collect),
        audio_sent_s=load.audio_sent_s,
    ),
    Measurement(
        {"throughput": throughput_rows.rows},
        _on_one_bench("throughput", "throughput", throughput.collect),
        audio_sent_s=throughput.audio_sent_s,
    ),
    Measurement({}, memory.collect_missing),
    Measurement({}, word_times.collect),
]
