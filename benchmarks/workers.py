"""Does a forked worker read as a new interpreter does?

Usage: python benchmarks/workers.py [PART...] [--system elastic] [--data data/LibriSpeech]

  memory  peak memory at each batch size: in a fork (within 2%), and at rising sizes in one worker
  spread  how far speed differs between forks of one template, and between templates

Each takes about a minute for the elastic model, on one thread.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mean, median

import numpy as np
from cost_sweep import SYSTEMS, write_clips, write_suite
from measured import show
from scipy.stats import f_oneway

from asrbench.measure.batch import batch_clips
from asrbench.results.records import Loaded
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.provenance import new_log
from asrbench.runner.tasks import Task
from asrbench.suite.measures import BatchSpec

TOLERANCE = 0.02
TEMPLATES, FORKS, ROUNDS = 6, 3, 40


@contextmanager
def bench_of(job: Job) -> Iterator[Bench]:
    with Bench(job, new_log(job)) as bench:
        bench.load()
        yield bench


def memory(job: Job, name: str, options: argparse.Namespace) -> bool:
    """Means of several workers, since the allocator's luck moves one worker's peak."""
    keys = batch_clips(job.clips, BatchSpec(sizes=options.sizes))
    mib: dict[tuple[str, int], list[float]] = defaultdict(list)
    waits: dict[str, list[float]] = defaultdict(list)

    def read(way: str, size: int) -> None:
        worker = bench.worker(name, independent=False)
        bench.caller.call(name, worker, Task("memory", (*keys[-size:],), 1), "check")
        mib[way, size].append(worker.ask("memory")["peak_rss_bytes"] / 2**20)
        waits[way].append(bench.log.all(Loaded)[-1].waited_s)

    with bench_of(job) as bench:
        for _ in range(options.repeats):
            for size in options.sizes:
                bench.retire()
                bench.load(together=True)  # which never forks
                read("new", size)
                bench.retire()
                read("fork", size)
            bench.retire()
            for size in options.sizes * (len(options.sizes) > 1):
                read("rising", size)
    met = True
    for size in options.sizes:
        new = mean(mib["new", size])
        figure = "; ".join(
            f"{way} {min(own):.0f} to {max(own):.0f} MiB ({mean(own) / new - 1:+.1%})"
            for (way, at), own in mib.items()
            if at == size
        )
        met &= show(f"batch {size}", figure, abs(mean(mib["fork", size]) / new - 1) <= TOLERANCE)
    print(
        f"       seconds to start: new {median(waits['new']):.2f}, fork {median(waits['fork']):.2f}"
    )
    return met


def spread(job: Job, name: str, options: argparse.Namespace) -> bool:
    """All workers are alive at once and take one clip in turn, so the machine's drift cancels."""
    task = Task("offline", (min(job.clips, key=lambda key: job.clips[key].duration_s),), 1)
    with ExitStack() as stack:
        benches = [stack.enter_context(bench_of(job)) for _ in range(TEMPLATES)]
        lanes = [
            lane
            for bench in benches
            for lane in (bench, *(stack.enter_context(bench.sibling()) for _ in range(FORKS - 1)))
        ]
        logs = np.zeros((ROUNDS, len(lanes)))
        for row, order in zip(logs, _orders(len(lanes)), strict=True):
            for at in order:
                lane = lanes[at]
                row[at] = np.log(lane.caller.call(name, lane.worker(name), task, "check").seconds)
    steady = logs[3:] - np.median(logs[3:], axis=1, keepdims=True)
    workers = np.median(steady, axis=0).reshape(TEMPLATES, FORKS)
    within = workers.var(axis=1, ddof=1).mean()
    between = max(workers.mean(axis=1).var(ddof=1) - within / FORKS, 0)
    print(f"       deviation between forks of a template: {np.sqrt(within):.2%}")
    print(f"       and besides that, between templates: {np.sqrt(between):.2%}", end=" ")
    print(f"(p = {f_oneway(*workers).pvalue:.2g})")
    return True


def _orders(count: int) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [rng.permutation(count) for _ in range(ROUNDS)]


def main() -> int:
    parts, systems = {"memory": memory, "spread": spread}, {s["name"]: s for s in SYSTEMS}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--system", choices=systems, default="elastic")
    parser.add_argument("--sizes", type=int, nargs="+", default=BatchSpec().sizes)
    parser.add_argument("--repeats", type=int, default=3, help="workers for each memory figure")
    parser.add_argument("--data", type=Path, default=Path("data/LibriSpeech"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        write_clips(options.data, Path(folder, "clips.jsonl"), slice(40))
        system = {**systems[options.system], "threads": 1}
        job = Job.read(write_suite(Path(folder, "suite.yaml"), [system]))
        met = [parts[part](job, options.system, options) for part in options.parts or parts]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
