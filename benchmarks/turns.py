"""Whether a known cost behind a known wait comes back, for each kind of engine and protocol.

Usage: python benchmarks/turns.py

It runs on the real clock, so it needs a quiet machine. The local engines and the servers are
those of the tests. A server holds each answer for the cost, and jobs are polled every millisecond.
"""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from asrbench.measure import turns
from asrbench.results.samples import Samples
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.provenance import new_log

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.remote.services import ENVIRONMENT, JOBS, LIVE, SERVICES, server_for, system_for  # noqa: E402
from tests.remote.suites import write_suite  # noqa: E402

COST_MS, WAIT_MS, PAUSE_MS = 80, 100, 300
TOLERANCE_MS = 5
TEXTS = ["alpha", "bravo", "charlie"]
#: These servers end a turn themselves, after PAUSE_MS.
ENDPOINTING = {
    "deepgram": {"endpointing_ms": PAUSE_MS},
    "deepgram-flux": {"eot_timeout_ms": PAUSE_MS},
    "assemblyai": {"min_turn_silence_ms": PAUSE_MS},
    "speechmatics": {"endpointing_ms": PAUSE_MS},
}


def main() -> bool:
    spec = {"silence_ms": WAIT_MS, "max_wait_s": 0.45}
    options = {"cost_s": COST_MS / 1000, "pause_s": PAUSE_MS / 1000}
    systems = [
        {"name": name, "adapter": f"{ROOT}/tests/turns/engines.py:{name}", "options": options}
        for name in ("Files", "Streams", "Endpoints")
    ]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name, (adapter, *_) in SERVICES.items():
            server = stack.enter_context(server_for(name, delay_s=COST_MS / 1000))
            own = ENDPOINTING.get(name, {}) | ({"poll_ms": 1} if name in JOBS else {})
            brief = spec | ({} if name in ENDPOINTING else {"max_wait_s": 0.01})
            systems.append(system_for(name, server, own, measure={"turns": brief}))
            if name in LIVE and adapter.defines("transcribe"):
                files = {"turns": spec | {"mode": "file"}}
                systems.append(system_for(name, server, own, name=f"{name} files", measure=files))
        job = Job.read(write_suite(folder, systems, {"turns": spec}, TEXTS, warmup=1))
        with Bench(job, new_log(job)) as bench:
            bench.load(together=True)
            turns.collect(bench)
    samples, errors = Samples(bench.log), []
    for row in (row for system in job.suite.systems for row in turns.rows(samples, system)):
        own = row.silence_ms == "own"
        if not own or row.system in (*ENDPOINTING, "Endpoints"):
            true_ms, found_ms = COST_MS + (PAUSE_MS if own else WAIT_MS), row.final_ms.median or 0
            errors.append(abs(found_ms - true_ms))
            print(f"{row.system:26} {row.silence_ms:>4} {found_ms:6.1f} ms, truly {true_ms}")
    for failure in bench.log.failures:
        print(f"{failure.system} failed: {failure.message}")
    met = max(errors) <= TOLERANCE_MS and not bench.log.failures
    verdict = "met" if met else "MISSED"
    print(f"worst median error {max(errors):.1f} ms, target {TOLERANCE_MS}: {verdict}")
    return met


if __name__ == "__main__":
    os.environ.update(ENVIRONMENT, PYTHONPATH=str(ROOT))
    sys.exit(0 if main() else 1)
