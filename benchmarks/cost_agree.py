"""The elastic model's medians, by asrbench and by `sweep_plain.py`, with calls interleaved."""

import json
import multiprocessing
import signal
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from os import getpid, kill
from pathlib import Path
from statistics import median

from cost_sweep import NOISE, SYSTEMS, Scope, write_clips, write_suite
from measured import show

from asrbench.data.bands import DEFAULT_EDGES, band_label, band_of, bands
from asrbench.measure import batch
from asrbench.results.records import Call
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.provenance import new_log
from asrbench.runner.tasks import Task, slots
from asrbench.suite.measures import BeamSpec

NAME, PASSES, SLOT = "elastic", 3, 4


@cache
def plain_model():
    import sweep_plain

    return sweep_plain.Elastic()


def plain_calls(batches: list[list[dict]], beam: int) -> list[float]:
    """In the script's own process, with its own timer."""
    import sweep_plain
    import torch

    with torch.inference_mode():
        return [sweep_plain.timed(plain_model(), clips, beam)[0] for clips in batches]


@contextmanager
def runnable(pid: int) -> Iterator[None]:
    """The idle threads of either side would slow the other."""
    kill(pid, signal.SIGCONT)
    try:
        yield
    finally:
        kill(pid, signal.SIGSTOP)


def one_pass(bench: Bench, rows: dict[str, dict], tasks: list[Task]) -> dict[Task, float]:
    """Time the tasks in a fresh process for each side, and return the script's times."""
    seconds: dict[Task, float] = {}
    warm = set()

    def ours(slot: list[Task]) -> None:
        worker = bench.worker(NAME)
        with runnable(worker.pid):
            bench.caller.call(NAME, worker, slot[0], "handover")
            bench.interleave({NAME: slot}, "")

    def theirs(slot: list[Task]) -> None:
        discarded = slot[:1] * (1 if slot[0].config in warm else 3)
        warm.add(slot[0].config)
        batches = [[rows[key] for key in task.clips] for task in discarded + slot]
        with runnable(pid):
            times = script.submit(plain_calls, batches, slot[0].beam_size).result()
        seconds.update(zip(slot, times[len(discarded) :], strict=True))

    bench.retire()
    bench.worker(NAME)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as script:
        script.submit(plain_calls, [], 1).result()
        pid = script.submit(getpid).result()
        try:
            for turn, (_, slot) in enumerate(slots({NAME: tasks}, bench.job.audio_s, 0, SLOT)):
                for beam in sorted({task.beam_size for task in slot}):
                    for side in (ours, theirs)[:: (-1) ** turn]:
                        side([task for task in slot if task.beam_size == beam])
        finally:
            kill(pid, signal.SIGCONT)
    return seconds


def labels(job: Job, task: Task) -> Iterator[str]:
    if task.measure == "batch":
        yield f"RTF at batch {len(task.clips)}"
        return
    yield f"RTF at beam {task.beam_size}"
    if task.beam_size == 1:
        band = bands(DEFAULT_EDGES)[band_of(job.audio_s(task.clips), DEFAULT_EDGES)]
        yield f"RTF of {band_label(band)} clips"


def measure(scope: Scope, folder: Path, clips: int) -> bool:
    manifest = folder / "clips.jsonl"
    write_clips(scope.corpus, manifest, scope.part(clips))
    rows = {f"clips/{row['id']}": row for row in map(json.loads, manifest.read_text().splitlines())}
    job = Job.read(write_suite(folder / "suite.yaml", SYSTEMS[:1]))
    theirs: dict[Task, float] = {}
    with Bench(job, new_log(job)) as bench:
        bench.load()
        curve = [task for task in bench.planned(batch.plan)[NAME] if len(task.clips) > 1]
        for repeat in range(PASSES):
            tasks = [Task("offline", (k,), beam, repeat) for k in rows for beam in BeamSpec().sizes]
            theirs |= one_pass(bench, rows, tasks + [t for t in curve if t.repeat == repeat])
    ours = {Task.behind(c): c.seconds for c in bench.log.all(Call) if c.role == "timed"}
    factors = defaultdict(list)
    for task in theirs:
        for label in labels(job, task):
            factors[label].append([side[task] / job.audio_s(task.clips) for side in (ours, theirs)])
    met = []
    for label, pairs in sorted(factors.items()):
        own, other = map(median, zip(*pairs, strict=True))
        figure = f"{own:.4g} against {other:.4g}, {own / other - 1:+.1%} over {len(pairs)} calls"
        met.append(show(f"{label} (within {NOISE:.0%})", figure, abs(own / other - 1) <= NOISE))
    return all(met)
